"""Storing a workbook's row: which of its cells are new attempts, and when each was made.

Every cell that was read points to its attempt. So a cell is news when it changes, and a copy of it is not.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy.orm import Session

from noshow_batch.calls import attempts
from noshow_batch.calls.attempts import Subject
from noshow_batch.calls.workbook import Entry, Typed
from noshow_batch.columns import MARKS
from noshow_batch.db import results, workbooks
from noshow_batch.db.schema import CallAttempt, WorkbookCell
from noshow_batch.vocabulary import REACHED

SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Origin:
    """The file that an entry is in."""

    name: str
    saved_at: datetime
    former_names: set[str]  # that it may have been renamed from


@dataclass(frozen=True)
class Known:
    """What is stored about a row."""

    held: dict[int, CallAttempt]  # by this file's cells, when it was last read
    cells: list[WorkbookCell]  # of every file, at any time
    shown: CallAttempt | None  # that we wrote into this file
    unseen: CallAttempt | None  # a word with the patient that `calls record` has stored since


def store(db: Session, subject: Subject, entry: Entry, origin: Origin) -> bool:
    """Whether anything is new."""
    is_new = False
    for typed in reversed(entry.attempts):  # the second first, as the first must come before it
        is_new |= _store_cell(db, subject, entry, typed, origin)
    if entry.note in {attempt.note for attempt in results.attempts(db, subject.run_date, subject.patient.id)}:
        return is_new  # a copy's older note does not come back
    if entry.attempts and entry.note:
        _known(db, subject, entry, origin).held[entry.attempts[-1].cell].note = entry.note
    return attempts.keep_note(db, subject, entry.note) or is_new


def same_attempt(typed: Typed, known: Known) -> CallAttempt | None:
    """The stored attempt that a cell repeats. One that was never read may be a copy's, or may hold what we wrote."""
    if held := known.held.get(typed.cell):
        return held if held.result == typed.result else None
    copied = [cell.holds for cell in known.cells if cell.number == typed.cell]
    by_same_clerk = [other for other in copied if not (typed.clerk and other.clerk) or typed.clerk == other.clerk]
    return next((other for other in (*by_same_clerk, known.shown) if other and other.result == typed.result), None)


def time_of(typed: Typed, known: Known, run_date: date, saved_at: datetime) -> datetime:
    """As the clerk typed it, or else when the file was saved; but in the order that the row itself shows."""
    moment = datetime.combine(run_date, typed.at) if typed.at else None
    replaced = known.held.get(typed.cell)
    after = [attempt for cell, attempt in known.held.items() if cell <= typed.cell]
    before = [attempt for cell, attempt in known.held.items() if cell > typed.cell]
    if not moment or (replaced and moment <= replaced.attempted_at):  # that time was the replaced attempt's
        moment = saved_at
        (before if typed.was_there else after).extend(filter(None, [known.shown]))
        before += filter(None, [known.unseen])
    moment = max([moment, *(attempt.attempted_at for attempt in after)])
    return min([moment, *(attempt.attempted_at - SECOND for attempt in before)])


def _store_cell(db: Session, subject: Subject, entry: Entry, typed: Typed, origin: Origin) -> bool:
    known = _known(db, subject, entry, origin)
    attempt = same = same_attempt(typed, known)
    if not attempt:
        typed_over_ours = typed.cell == 1 and not (typed.at or typed.was_there)
        replaced = known.held.get(typed.cell) or (known.shown if typed_over_ours else None)
        if replaced and typed.result not in MARKS:
            replaced.corrected = True
        moment = time_of(typed, known, subject.run_date, origin.saved_at)
        attempt = CallAttempt(attempted_at=moment, result=typed.result, phone=entry.phone or subject.patient.phone)
        attempts.add(db, subject, attempt)
    attempt.clerk = attempt.clerk or typed.clerk
    workbooks.hold(db, origin.name, typed.cell, attempt)
    return same is None


def _known(db: Session, subject: Subject, entry: Entry, origin: Origin) -> Known:
    stored = results.attempts(db, subject.run_date, subject.patient.id)
    cells = workbooks.cells(db, stored)
    held = {cell.number: cell.holds for cell in cells if cell.workbook in {origin.name, *origin.former_names}}
    shown = [attempt for attempt in stored if attempt.result == entry.shown]
    unseen = [a for a in stored if a.stands and a.by_hand and a.result in REACHED and a.result != entry.shown]
    return Known(held, cells, shown[-1] if shown else None, unseen[-1] if unseen else None)
