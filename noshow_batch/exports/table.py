"""What every reader hands to validation: cells as text, under our column names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa
from python_calamine import CellError

from noshow_batch.exports import statements
from noshow_batch.exports.ending import Ending
from noshow_batch.exports.headers import Header

MAX_CELL_BYTES = 10_000


@dataclass(frozen=True)
class RawTable:
    """`cells` also has `line`, and the header's suspects and searched columns, the latter sifted.

    It may have `sheet`, and `overflow` for rows too wide.
    """

    headers: dict[str, str]  # our name -> theirs
    cells: pa.Table
    unused: list[str] = field(default_factory=list)  # their other headers
    notes: list[str] = field(default_factory=list)
    ending: Ending = field(default_factory=Ending)
    is_guessed_text: bool = False  # its encoding was guessed, and is not UTF-8

    def named(self, sheet: str) -> "RawTable":
        if "sheet" in self.cells.column_names:
            return self
        return replace(self, cells=self.cells.append_column("sheet", pa.repeat(sheet, len(self.cells))))


def together(parts: Sequence[RawTable], notes: list[str]) -> RawTable:
    """A workbook's sheets, or an archive's files, as one export."""
    return RawTable(
        headers={name: header for part in reversed(parts) for name, header in part.headers.items()},
        cells=pa.concat_tables([part.cells for part in parts], promote_options="default"),
        unused=list(dict.fromkeys(header for part in parts for header in part.unused)),
        notes=[*(note for part in parts for note in part.notes), *notes],
        ending=parts[-1].ending,
        is_guessed_text=any(part.is_guessed_text for part in parts),
    )


def from_rows(header: Header, rows: Sequence[Sequence[object]], first_line: int) -> pa.Table:
    """Typed rows, from a workbook or a query, as the text that a clean CSV file would hold."""
    places = header.positions | header.suspects
    columns = {name: _texts([row[place] for row in rows]) for name, place in places.items()}
    for name, place in header.searched.items():
        texts = [row[place] if type(row[place]) is str else None for row in rows]
        columns[name] = statements.sift(pa.array(texts, pa.string()))
    if header.headed:
        columns["text"] = _texts(["\t".join(map(cell_text, row)) for row in rows])
    return pa.table(columns | {"line": pa.array(range(first_line, first_line + len(rows)), pa.int32())})


def cell_text(value: object) -> str:
    match value:
        case None:
            return ""
        case float():  # past 15 digits a spreadsheet has lost the rest; written as it shows them, such ids are refused
            return f"{value:.15G}" if abs(value) >= 1e15 or not value.is_integer() else str(int(value))
        case Decimal():
            return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
        case timedelta() if value.days:
            return str(value.total_seconds() / 86400)
        case bytes() | bytearray() | memoryview():
            return _bytes_text(bytes(value))
        case CellError():
            return value.value
    return str(value)


def _bytes_text(value: bytes) -> str:
    """A bit, text that is kept as bytes, or else an id in hexadecimal."""
    if value in (b"\x00", b"\x01"):
        return str(value[0])
    text = value.rstrip(b"\x00").decode(errors="replace")
    return text if text.isprintable() and "\ufffd" not in text and (text or not value) else value.hex()


def _texts(values: list[object]) -> pa.Array:
    return pa.array([value if type(value) is str else cell_text(value) for value in values], pa.string())
