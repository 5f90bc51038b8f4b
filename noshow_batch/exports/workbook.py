"""The visible sheets of an xlsx, xls or ods workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from noshow_batch.errors import Refused
from noshow_batch.exports.archives import ZIP, check_unpacked_size
from noshow_batch.exports.sheets import Merged, Sheet

SIGNATURES = (ZIP, b"\xd0\xcf\x11\xe0")
# The reader holds a sheet's whole rectangle in memory, at 32 bytes a cell, and aborts the process if it cannot.
# So a sheet may span only so many cells more than its own size suggests.
MAX_SHEET_CELLS, SPARE_CELLS = 100_000_000, 16_000_000
SMALL_SHEET_BYTES = 1 << 20
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class _Extent:
    rows: int = 0
    columns: int = 0
    merged: list[Merged] = field(default_factory=list)


def is_workbook(file: BinaryIO) -> bool:
    file.seek(0)
    if (start := file.read(4)) != ZIP:
        return start in SIGNATURES
    try:
        names = zipfile.ZipFile(file).namelist()
    except zipfile.BadZipFile:
        return False
    return any(name.startswith("xl/") or name == "content.xml" for name in names)


def sheets(content: bytes, *, hidden_too: bool = False) -> Iterator[Sheet]:
    try:
        ods = _check_size(zipfile.ZipFile(io.BytesIO(content))) if content.startswith(ZIP) else None
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in book.sheets_metadata:
            if hidden_too or sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=ods is None)
                if ods is None:
                    merged = [Merged(*first, *last) for first, last in cells.merged_cell_ranges]
                else:
                    merged = ods.get(sheet.name, _Extent()).merged
                yield _sheet(sheet.name, cells, merged)
    except (CalamineError, zipfile.BadZipFile, zlib.error, SyntaxError):
        raise Refused("the workbook is damaged, cut short or has a password. Save it again without one.") from None


def _sheet(name: str, cells: CalamineSheet, merged: list[Merged]) -> Sheet:
    """The reader leaves out the empty columns on the left, but not the empty rows on top."""
    if not cells.start or not cells.height:
        return Sheet(name, iter(()))
    rows: Any = cells.iter_rows(preserve_errors=True)
    shift = cells.start[1]
    return Sheet(name, rows, [span._replace(left=span.left - shift, right=span.right - shift) for span in merged])


def _check_size(archive: zipfile.ZipFile) -> dict[str, _Extent] | None:
    """Returns what it had to learn of an ods file's sheets, for which the reader gives no merged cells."""
    check_unpacked_size(sum(member.file_size for member in archive.infolist()))
    if "content.xml" in archive.namelist():
        extents = _ods_extents(archive)
        for extent in extents.values():
            _check_extent(extent, archive.getinfo("content.xml").file_size)
        return extents
    for member in archive.infolist():
        if "worksheets/" in member.filename and member.filename.endswith(".xml"):
            _check_extent(_xlsx_extent(archive, member), member.file_size)
    return None


def _check_extent(extent: _Extent, size: int) -> None:
    most = min(MAX_SHEET_CELLS, SPARE_CELLS + size // 4)
    if extent.rows * extent.columns > most:
        raise Refused(
            f"a sheet spans over {most // 10**6} million cells, to row {extent.rows:,} and column {extent.columns:,}. "
            "Delete its stray rows and columns."
        )


def _xlsx_extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> _Extent:
    """What a large sheet says of itself, if that is small. Otherwise, where its values are: formats do not count."""
    with archive.open(member) as xml:
        text = xml.read(SMALL_SHEET_BYTES)
        stated = _corner(re.findall(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"', text[:4096]))
        if member.file_size > SMALL_SHEET_BYTES and 0 < stated.rows * stated.columns <= member.file_size:
            return stated
        extent = _Extent()
        while text:
            found = _corner(re.findall(rb"""[<:]c [^>]*?\br=["']([A-Z]+)(\d+)["'][^>/]*>(?!</)""", text))
            extent = _Extent(max(extent.rows, found.rows), max(extent.columns, found.columns))
            more = xml.read(SMALL_SHEET_BYTES)
            text = more and text[-200:] + more
        return extent


def _corner(cells: list[tuple[bytes, bytes]]) -> _Extent:
    letters = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters), default=b"")
    columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return _Extent(max((int(row) for _, row in cells), default=0), columns)


def _ods_extents(archive: zipfile.ZipFile) -> dict[str, _Extent]:
    from lxml import etree  # only some formats need it

    extents: dict[str, _Extent] = {}
    row = 0
    with archive.open("content.xml") as xml:
        tags = (f"{_ODS_TABLE}table", f"{_ODS_TABLE}table-row")
        for event, element in etree.iterparse(xml, events=("start", "end"), tag=tags, resolve_entities=False):
            if event == "start" and element.tag == tags[0]:
                extent, row = extents.setdefault(element.get(f"{_ODS_TABLE}name"), _Extent()), 0
            elif event == "end" and element.tag == tags[1]:
                row += _ods_row(element, row, extent)
                element.clear()
    return extents


def _ods_row(element: Any, row: int, extent: _Extent) -> int:
    """Adds the row to `extent`, and returns how many times it stands."""

    def count(of: Any, name: str) -> int:
        return int(of.get(f"{_ODS_TABLE}number-{name}", 1))

    height, column = count(element, "rows-repeated"), 0
    for cell in element:
        down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
        if down > 1 or across > 1:
            extent.merged.append(Merged(row, column, row + down - 1, column + across - 1))
        column += count(cell, "columns-repeated")
        if len(cell) or any(name.endswith("value-type") for name in cell.attrib):
            extent.rows, extent.columns = row + height, max(extent.columns, column)
    return height
