"""Reading CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from noshow_batch.arrays import Array
from noshow_batch.errors import Refused
from noshow_batch.exports import ending, statements
from noshow_batch.exports.headers import HEAD_LINES, Header, complete, likeliest
from noshow_batch.exports.layout import flatten
from noshow_batch.exports.table import MAX_CELL_BYTES, RawTable
from noshow_batch.settings import Source

SEPARATORS = ",;\t|"
HEAD_BYTES, TAIL_BYTES = 1 << 20, 1 << 16
BATCHES_A_CHUNK = 32
TOO_LONG = f"a quote is never closed, or a cell has over {MAX_CELL_BYTES:,} bytes. Fix it and save again."


class Layout(NamedTuple):
    separator: str
    header: Header
    lines_above: int  # how many precede the first row
    width: int  # of most rows, and at least the header's


class _Body(io.RawIOBase):
    """The rows' text, which notes what it must as it is read."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, io.BytesIO()
        self.tail, self.is_longer, self.has_quotes = b"", False, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._piece.readinto(buffer)) and (piece := next(self._pieces, None)) is not None:
            self._piece = io.BytesIO(piece)
            self.is_longer |= len(self.tail) + len(piece) > TAIL_BYTES
            self.tail = (self.tail + piece[-TAIL_BYTES:])[-TAIL_BYTES:]
            self.has_quotes |= b'"' in piece
        return count


def read(start: bytes, rest: Iterator[bytes], source: Source, needed: Sequence[str]) -> RawTable:
    """The text is UTF-8, and its `start` holds the header."""
    head = start[:HEAD_BYTES].splitlines(keepends=True)[:HEAD_LINES]
    try:
        layout = _layout([line.decode(errors="ignore") for line in head], source, needed)
        body = _Body(chain([start[sum(map(len, head[: layout.lines_above])) :]], rest))
        table = _parse(io.BufferedReader(body), layout.separator, layout.width)
    except (csv.Error, pa.ArrowInvalid):
        raise Refused(TOO_LONG) from None

    header = layout.header
    lines = np.arange(len(table), dtype=np.int32) + layout.lines_above + 1
    if body.has_quotes:
        lines += _line_breaks_above(table, layout.separator, lines)
    cells = {name: table.column(place) for name, place in (header.positions | header.suspects).items()}
    for name, place in header.searched.items():
        cells[name] = statements.sift(table.column(place).combine_chunks())
    if header.headed:
        cells["text"] = pc.binary_join_element_wise(*table.columns, "\t")
    cells |= {"line": lines, "overflow": _overflows(table, header)}
    return RawTable(header.names, flatten(pa.table(cells), header), header.unused, ending=_ending(body, layout))


def _ending(body: _Body, layout: Layout) -> ending.Ending:
    tail = body.tail.decode(errors="ignore")
    if not tail or tail.rstrip(" \x1a").endswith(("\n", "\r")):
        return ending.Ending(is_a_break=True)
    rows = list(csv.reader(io.StringIO(tail, newline=""), delimiter=layout.separator, skipinitialspace=True))
    return ending.without_a_break(layout.header, rows[1:] if body.is_longer else rows)


def _layout(head: list[str], source: Source, needed: Sequence[str]) -> Layout:
    """The line that holds our column names gives both the header and the separator."""
    text = "".join(head)
    present = [separator for separator in SEPARATORS if separator in text] or SEPARATORS[:1]
    readings = {separator: _records(head, separator) for separator in present}
    found = {separator: likeliest(list(rows.values()), source) for separator, rows in readings.items()}
    separator = max(found, key=lambda separator: found[separator].merit)
    rows = list(readings[separator].values())
    if len(found[separator].positions) < 2:
        _refuse_fixed_width(head, source)
    header = complete(found[separator], rows, source, needed)
    widths = [len(row) for row in rows[header.index + 1 :] if row]
    lines_above = list(readings[separator])[header.index]
    return Layout(separator, header, lines_above, max(mode(widths or [0]), len(header.cells)))


def _records(lines: list[str], separator: str) -> dict[int, list[str]]:
    """By the number of each one's last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = {}
    for row in reader:
        records[reader.line_num] = row
    return records


def _refuse_fixed_width(head: list[str], source: Source) -> None:
    for gap in (r" {2,}", r" +"):
        if len(likeliest([re.split(gap, line.strip()) for line in head], source).positions) >= 4:
            raise Refused(
                "it is fixed-width text, with spaces between its columns. Export it as CSV, or open it in Excel "
                "as fixed-width and save it as xlsx."
            )


def _overflows(table: pa.Table, header: Header) -> Array:
    """The rows that have more cells than the header."""
    last_header = max(place for place, cell in enumerate(header.cells) if cell.strip())
    overflow = np.zeros(len(table), bool)
    for spare in table.columns[len(header.cells) :]:
        overflow |= pc.not_equal(pc.utf8_trim_whitespace(spare), "").to_numpy()
    for spare in table.columns[last_header + 1 : len(header.cells)]:  # under a trailing separator
        filled = pc.not_equal(spare, "").to_numpy()
        if filled.sum() < len(filled) / 2:  # or it is a column without a header
            overflow |= filled
    return overflow


def _parse(body: io.BufferedReader, separator: str, width: int) -> pa.Table:
    """One row per record, blank ones too. A last, extra column holds what overflows a row."""
    names = [str(place) for place in range(width + 1)]
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    if not body.peek(1):
        return schema.empty_table()
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    batches = pyarrow.csv.open_csv(
        body,
        pyarrow.csv.ReadOptions(column_names=names[:-1], use_threads=False, block_size=1 << 20),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
    )
    # Each batch leaves gaps in memory, which the next can use only once it has been copied out.
    chunks = [schema.empty_table().select(names[:-1])]
    while some := list(islice(batches, BATCHES_A_CHUNK)):
        chunks.append(pa.Table.from_batches(some).combine_chunks())
    table = pa.concat_tables(chunks)
    table = table.append_column(names[-1], pa.repeat("", len(table)))
    if not ragged:
        return table
    rows = [
        next(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), [])
        for text in ragged.values()
    ]
    padded = [[*(row + [""] * width)[:width], "".join(row[width:])] for row in rows]
    evened = pa.table([pa.array(column, pa.string()) for column in zip(*padded, strict=True)], schema=schema)
    pieces, taken = [], 0
    for number, place in enumerate(ragged):
        pieces += [table.slice(taken, place - number - taken), evened.slice(number, 1)]
        taken = place - number
    whole = pa.concat_tables([*pieces, table.slice(taken)])
    return whole.combine_chunks() if len(ragged) > 100 else whole


def _line_breaks_above(table: pa.Table, separator: str, lines: Array) -> Array:
    """Breaks inside quoted cells push later rows down. A cell that has swallowed whole rows is an open quote."""
    breaks = np.zeros(len(table), np.int32)
    swallowed = np.zeros(len(table), bool)
    for column in table.columns:
        inside = pc.count_substring(column, "\n").to_numpy()
        if inside.any():
            separators = pc.count_substring(column, separator).to_numpy()
            swallowed |= (inside > 0) & (separators >= np.maximum(inside - 1, 1) * (table.num_columns - 2))
            breaks += inside
    above = np.cumsum(breaks, dtype=np.int32) - breaks
    if swallowed.any():
        line = (lines + above)[swallowed.argmax()]
        raise Refused(f"a quote on line {line} is never closed, so the rows below run together. Remove it.")
    return above
