"""Reports that are laid out for reading: headings, values printed only when they change, totals and rules."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noshow_batch.arrays import Mask
from noshow_batch.columns import NEEDED, STATUS_COLUMNS
from noshow_batch.exports import headings
from noshow_batch.exports.headers import Header

TELLING_COLUMNS = (*NEEDED, *STATUS_COLUMNS, "appointment_id", "time")
PRINTED_ONCE = ("starts_at", "specialty")
_FOOTER = r"(?i)^\W*(?:sub|gran |grand )?(?:total|suma|sum\b|p[aá]g(?:ina|e)?\b)"


def flatten(cells: pa.Table, header: Header) -> pa.Table:
    """Give every row its own values."""
    if header.headed:
        cells = _fill_from_headings(cells, header)
    sparse = [name for name in PRINTED_ONCE if name in header.positions and _is_often_blank(cells[name])]
    if sparse:
        cells = _without_layout(cells, header.names)
    filled = {name: pc.fill_null_forward(_blank_to_null(cells[name])) for name in sparse}
    for name in sparse:
        if _is_printed_once(cells[name], list(filled.values())):
            cells = _with(cells, name, filled[name])
    return cells


def is_layout(cells: pa.Table, headers: Mapping[str, str]) -> Mask:
    """Blank lines, rules, totals, footers and repeated headers."""
    filled, repeats, sums_up = np.zeros(len(cells)), np.zeros(len(cells)), np.zeros(len(cells), bool)
    for name in (name for name in TELLING_COLUMNS if name in cells.column_names):
        column = cells[name].fill_null("")
        filled += pc.match_substring_regex(column, r"[\pL\pN]").to_numpy()
        repeats += pc.equal(pc.utf8_trim_whitespace(column), headers.get(name)).fill_null(False).to_numpy()
        sums_up |= pc.match_substring_regex(column, _FOOTER).to_numpy()
    return np.asarray((filled <= 1) | sums_up | (repeats >= 2))


def _fill_from_headings(cells: pa.Table, header: Header) -> pa.Table:
    places = np.flatnonzero(pc.match_substring_regex(cells["text"], headings.MAY_BE_ONE).to_numpy())
    lines = zip(places.tolist(), cells["text"].take(places).to_pylist(), strict=True)
    found = {place: headings.read(line, header.headed) for place, line in lines}
    keep = _is_a_row(cells, header.names)
    keep[[place for place, values in found.items() if values]] = False
    for name, first in header.headed.items():
        if name in header.positions and not _is_often_blank(cells[name].filter(keep)):
            continue  # the rows have their own, so a blank is a mistake
        given = _given(name, found, keep)
        latest = np.searchsorted(list(given), np.arange(len(cells)))
        column = pa.array([first, *given.values()], pa.string()).take(latest)
        if name in header.positions:
            column = pc.coalesce(_blank_to_null(cells[name]), column)
        cells = _with(cells, name, column)
    return cells.drop_columns("text").filter(keep)


def _given(name: str, found: dict[int, dict[str, str]], is_a_row: Mask) -> dict[int, str]:
    """A column's values, by the line that gives them. A clinician or a room does not run on into the next specialty."""
    given: dict[int, str] = {}
    last, specialty = -1, None
    for place, values in found.items():
        is_another = values.get("specialty", specialty) != specialty
        specialty = values.get("specialty", specialty)
        if name in values:
            given[place], last = values[name], place
        elif is_another and name in ("clinician", "location") and is_a_row[last + 1 : place].any():
            given[place] = ""
    return given


def _without_layout(cells: pa.Table, headers: Mapping[str, str]) -> pa.Table:
    return cells.filter(_is_a_row(cells, headers))


def _is_a_row(cells: pa.Table, headers: Mapping[str, str]) -> Mask:
    """Before it is filled, a row may hold nothing but its patient."""
    rows = ~is_layout(cells, headers)
    if "patient_id" in cells.column_names:
        rows |= pc.match_substring_regex(cells["patient_id"], r"^\s*[\w-]*\d[\w-]*\s*$").to_numpy()
    return rows


def _is_often_blank(column: pa.ChunkedArray) -> bool:
    blanks = pc.sum(pc.equal(pc.utf8_trim_whitespace(column), "")).as_py() or 0
    return blanks > 0 and blanks >= len(column) / 4


def _is_printed_once(column: pa.ChunkedArray, groups: list[pa.ChunkedArray]) -> bool:
    """Within a group, a value hardly ever stands twice running, as it would if the blanks were mistakes."""
    values = _blank_to_null(column)
    if not _is_often_blank(column) or not values[0].is_valid:
        return False
    repeats = pc.equal(values[1:], values[:-1])
    for group in groups:
        repeats = pc.and_(repeats, pc.equal(group[1:], group[:-1]))
    return bool((pc.sum(repeats).as_py() or 0) <= values.null_count / 10)


def _blank_to_null(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)


def _with(cells: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    return pa.table(dict(zip(cells.column_names, cells.columns, strict=True)) | {name: column})
