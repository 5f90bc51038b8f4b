"""Finding a source's files, and reading a file of any format, or a query, as cells. validate.py comes next."""

import io
import stat
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from noshow_batch import files
from noshow_batch.columns import NEEDED
from noshow_batch.db.source import stream
from noshow_batch.errors import Refused
from noshow_batch.exports import archives, decoding, delimited, markup, sheets, workbook
from noshow_batch.exports.headers import NoHeader, find_header
from noshow_batch.exports.table import RawTable, from_rows, together
from noshow_batch.progress import progress
from noshow_batch.settings import Settings, Source

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".html", ".htm", ".xml", ".zip", ".gz")
MAX_FILE_BYTES = 2 << 30
MAX_QUERY_ROWS = 20_000_000
NOT_TEXT = (
    "it is neither a workbook nor text that we can read, or is cut short. "
    "Save it as CSV or xlsx, or set source.encoding."
)


def find(paths: Sequence[Path]) -> list[Path]:
    """The files named and the exports in the folders named, oldest first."""
    found: set[Path] = set()
    for path in paths:
        if stat.S_ISDIR(path.stat().st_mode):  # unlike is_dir, it fails for a path that is missing
            found.update(file for file in _visible(path) if file.suffix.lower() in SUFFIXES)
        else:
            found.add(path)
    return files.oldest_first(file.absolute() for file in found)


def passed_over(paths: Sequence[Path], exports: Sequence[Path]) -> list[Path]:
    """The files of these folders that we do not read, and that are newer than every export."""
    others = {file for path in paths if path.is_dir() for file in _visible(path) if file.suffix.lower() not in SUFFIXES}
    newest_first = reversed(files.oldest_first([*others, *exports]))
    return sorted(takewhile(lambda file: file in others, newest_first))


def read_file(path: Path, source: Source, needed: Sequence[str] = NEEDED) -> RawTable:
    """By its content: many an .xls is really text."""
    check_size(path)
    with path.open("rb") as file:
        is_packed = file.read(4).startswith((archives.ZIP, archives.GZIP))
        if is_packed and not workbook.is_workbook(file):
            return _read_archive(path.read_bytes(), source, needed)
        return _read(file, source, needed)


def _read(file: BinaryIO, source: Source, needed: Sequence[str]) -> RawTable:
    if workbook.is_workbook(file):
        file.seek(0)
        return sheets.read(workbook.sheets(file.read()), source, needed)
    encoding = source.encoding or decoding.guess_encoding(file)
    if not encoding:
        raise NoHeader(NOT_TEXT)
    pieces = decoding.pieces(file, encoding, "replace" if source.encoding else "strict")
    head = next(pieces, b"")
    if b"\0" in head[:4096]:
        raise NoHeader(NOT_TEXT)
    if markup.START.match(head):
        raw = sheets.read(markup.sheets(b"".join([head, *pieces])), source, needed)
    else:
        raw = delimited.read(head, pieces, source, needed)
    return replace(raw, is_guessed_text=not source.encoding and encoding != "utf_8")


def _read_archive(content: bytes, source: Source, needed: Sequence[str]) -> RawTable:
    """Its files are one export, as a workbook's sheets are."""
    parts, notes, refusal = [], [], NoHeader("it holds no file.")
    for name, member in archives.members(content):
        try:
            raw = _read(io.BytesIO(member), source, needed)
            parts.append(raw.named(name) if name else raw)
        except Refused as error:
            if not isinstance(error, NoHeader) or error.holds_appointments:
                raise Refused(f'in its file "{name}", {error}' if name else str(error)) from None
            notes.append(f'its file "{name}" has no appointment headers, and was left out')
            refusal = error
    if not parts:
        raise refusal
    return together(parts, notes)


def read_query(settings: Settings) -> RawTable:
    source = settings.source
    assert source.url and source.query
    header, parts, count = None, [], 0
    for batch in stream(settings.url(source.url), source.query, source.timeout_seconds):
        header = header or find_header([batch.names], source, NEEDED)
        parts.append(from_rows(header, batch.rows, count + 1))
        count += len(batch.rows)
        progress(f"Reading the query: {count:,} rows")
        if count > MAX_QUERY_ROWS:
            raise Refused(f"it gives over {MAX_QUERY_ROWS:,} rows. Limit it to recent years.")
    assert header
    return RawTable(header.names, pa.concat_tables(parts), header.unused)


def may_be_cut(path: Path) -> bool:
    """Whether it is empty, an archive without its end, or text without a last line break."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(4).startswith(workbook.SIGNATURES):
            return not zipfile.is_zipfile(file)
        file.seek(max(path.stat().st_size - 2, 0))
        return not file.read().rstrip(b"\0").endswith(b"\n")
    return False


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refused(f"it is larger than {MAX_FILE_BYTES >> 30} GB. Split it, for example by year.")


def _visible(folder: Path) -> list[Path]:
    """Not hidden files, nor those that Office and Windows leave about."""
    ours = (file for file in folder.iterdir() if not file.name.startswith((".", "~$")) and file.is_file())
    return [file for file in ours if file.name.lower() not in ("thumbs.db", "desktop.ini")]
