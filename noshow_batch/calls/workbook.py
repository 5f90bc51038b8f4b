"""The workbook in which the clerk enters results: its columns, a row's cells, and reading them back."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import pandas as pd

from noshow_batch.calls.sheet import Row
from noshow_batch.db.results import Slot
from noshow_batch.errors import Refused
from noshow_batch.exports import dates
from noshow_batch.exports.headers import HEADER_WITHIN_LINES
from noshow_batch.exports.table import cell_text
from noshow_batch.exports.workbook import sheets
from noshow_batch.pages.words import Words
from noshow_batch.vocabulary import RESULTS, fold

WIDTHS = {
    "position": 6,
    "name": 28,
    "record": 12,
    "age": 9,
    "phone": 19,
    "appointment": 40,
    "result": 18,
    "clerk": 10,
    "time": 8,
    "note": 30,
    "result2": 18,
    "clerk2": 11,
    "time2": 8,
    "reference": 0,  # hidden, and among the others so that sorting carries it along
    "warning": 26,
    "specialty": 16,
    "remarks": 28,
    "last_call": 20,
    "risk": 8,
    "reasons": 60,
}
CLERKS_OWN = ("result", "clerk", "time", "note", "result2", "clerk2", "time2")
REVISABLE = ("phone", "appointment")  # we may write these again, unless the clerk has typed in them
_MOMENT = r"(\d{1,9})%s(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)"


class NotOurs(Refused):
    """It has no record number and result columns."""


class Typed(NamedTuple):
    """An attempt, as a row has it."""

    cell: int  # 1 or 2
    result: str
    clerk: str | None
    at: str | None  # a time of day, in ISO form
    was_there: bool  # when we last revised this file


@dataclass(frozen=True)
class Entry:
    row: int
    position: int | None
    patient_id: str
    phone: str  # as we printed it; blank if the clerk has typed in it
    run_date: date | None
    slots: list[Slot]  # the appointments as they were listed in this very file
    later: list[Slot]
    shown: str  # the result that this file was last written with
    attempts: list[Typed]
    note: str | None


@dataclass(frozen=True)
class Filled:
    entries: list[Entry]
    problems: list[str]  # what could not be understood


def cells(row: Row, run_date: date, words: Words) -> dict[str, object]:
    """A dead or opted-out patient's row keeps only its number."""
    if row.change == "barred":
        return {"position": row.position, "warning": words("change.barred")}
    visits = [" · ".join(filter(None, (words.moment(visit.starts_at), visit.place))) for visit in row.visits]
    if row.later:
        visits.append(f"{words('sheet.later')} {row.later_in_words}")
    doubts = dict.fromkeys(
        f"{words('sheet.doubt_title').upper()}: {visit.doubt}" for visit in row.visits if visit.doubt
    )
    own: dict[str, object] = {
        "position": row.position,
        "name": row.name,
        "record": row.patient_id,
        "age": f"{row.age} {words('sheet.minor')}" if row.minor else row.age,
        "phone": "" if row.is_struck else "\n".join(row.phones) or words("sheet.no_phone"),
        "appointment": "\n".join([*visits, *doubts]),
        "warning": words(f"change.{row.change}") if row.change else "",
        "specialty": "\n".join(dict.fromkeys(visit.specialty for visit in row.visits)),
        "remarks": "\n".join(row.remarks),
        "risk": row.risk,
        "reasons": "; ".join(row.reasons),
        "last_call": row.last_call,
        "result": row.result and words(f"result.{row.result}"),
        "note": row.note,
    }
    reference = [
        f"D{run_date}",
        *(seal(name, own[name]) for name in REVISABLE),
        *(f"{visit.appointment}@{visit.starts_at.isoformat()}" for visit in row.visits),
        *(f"{slot.appointment}+{slot.starts_at.isoformat()}" for slot in row.later),
    ]
    return own | {"reference": f"{' '.join(reference)}={row.result or ''}"}


def seal(column: str, value: object) -> str:
    """Kept in the row's reference, it tells whether a cell has been typed in since."""
    return f"{column}:{zlib.crc32(''.join(cell_text(value).split()).encode()):08x}"


def read(content: bytes, languages: list[Words]) -> Filled:
    meanings = result_words(languages)
    filled = Filled([], [])
    for line, row in _rows(content, languages):
        attempts = []
        for cell, suffix in ((1, ""), (2, "2")):
            typed = row.get(f"result{suffix}", "")
            if result := meanings.get(fold(typed)):
                clerk, at = row.get(f"clerk{suffix}") or None, _time(row.get(f"time{suffix}", ""))
                was_there = seal(f"result{suffix}", typed) in row.get("reference", "")
                attempts.append(Typed(cell, result, clerk, at, was_there))
            elif typed:
                filled.problems.append(
                    f"row {line} has a result that is not in the drop-down. Choose one, and use the notes."
                )
        if row["record"] or attempts or row.get("note") or row.get("position"):
            filled.entries.append(_entry(line, row, attempts))
    return filled


def column_names(header: Iterable[object], languages: list[Words]) -> list[str] | None:
    """Our name for each cell of a row, if it is the header. The clerk may have moved the columns."""
    ours = {fold(words(f"column.{name}")): name for words in languages for name in WIDTHS}
    names: list[str] = []
    for cell in header:
        name = ours.get(fold(cell_text(cell)), "")
        names.append("" if name in names else name)  # a second `Notas` is the clerk's own
    return names if {"record", "result"} <= set(names) else None


def result_words(languages: list[Words]) -> dict[str, str]:
    """What each result is called, folded, in any language and in our own terms."""
    translated = {fold(words(f"result.{name}")): name for words in languages for name in RESULTS}
    return translated | {fold(name): name for name in RESULTS}


def is_ours(content: bytes, languages: list[Words]) -> bool:
    try:
        next(_rows(content, languages), None)
    except Refused:
        return False
    return True


def has_other_sheets(content: bytes) -> bool:
    """With something on them: we write only one."""
    try:
        return sum(any(map(any, sheet.rows)) for sheet in sheets(content, hidden_too=True)) > 1
    except Refused:
        return False


def searchable_text(content: bytes, languages: list[Words]) -> str:
    """Of any workbook. Of our table, only record numbers and the clerk's words: an age could pass for a number."""
    cells: list[object] = []
    for sheet in sheets(content, hidden_too=True):
        for names, row in with_names(sheet.rows, languages):
            if names:
                named = zip(names, row, strict=True)
                cells += (
                    cell for name, cell in named if name == "record" or (name in ("note", "") and type(cell) is str)
                )
            else:
                cells += row
    return "\n".join(map(cell_text, cells))


def with_names(
    rows: Iterable[Sequence[object]], languages: list[Words]
) -> Iterator[tuple[list[str] | None, Sequence[object]]]:
    """A sheet's rows, each with our names for its cells from our header on. The header comes as a blank row."""
    names = None
    for line, row in enumerate(rows, 1):
        if names or line > HEADER_WITHIN_LINES:
            yield names, row
        else:
            names = column_names(row, languages)
            yield names, [None] * len(row) if names else row


def _entry(line: int, row: dict[str, str], attempts: list[Typed]) -> Entry:
    reference, _, shown = row.get("reference", "").partition("=")
    day, position = re.match(r"D(\d{4}-\d\d-\d\d)", reference), row.get("position", "")
    phone = row.get("phone", "")
    return Entry(
        row=line,
        position=int(position) if position.isdecimal() and len(position) < 6 else None,
        patient_id=row["record"],
        phone=phone if seal("phone", phone) in reference and re.search(r"\d", phone) else "",
        run_date=date.fromisoformat(day[1]) if day else None,
        slots=_slots(reference, "@"),
        later=_slots(reference, r"\+"),
        shown=shown,
        attempts=attempts,
        note=row.get("note") or None,
    )


def _slots(reference: str, sign: str) -> list[Slot]:
    return [Slot(int(number), datetime.fromisoformat(start)) for number, start in re.findall(_MOMENT % sign, reference)]


def _time(typed: str) -> str | None:
    """One that cannot be read counts as not given."""
    try:
        [seconds] = dates.read_times(pd.Categorical([typed])).seconds if typed else [0]
    except Refused:
        return None
    return (datetime.min + timedelta(seconds=int(seconds))).time().isoformat() if seconds > 0 else None


def _rows(content: bytes, languages: list[Words]) -> Iterator[tuple[int, dict[str, str]]]:
    found = False
    for sheet in sheets(content):
        for line, (names, row) in enumerate(with_names(sheet.rows, languages), 1):
            if names:
                found = True
                yield line, dict(zip(names, (cell_text(cell).replace("\0", "").strip() for cell in row), strict=True))
    if not found:
        raise NotOurs("its record number or result column is gone. Put the headers back, or remove the file.")
