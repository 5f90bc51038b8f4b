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
from noshow_batch.vocabulary import FREEING, REACHED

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

    stored: list[CallAttempt]
    held: dict[int, CallAttempt]  # by this file's cells, when it was last read
    cells: list[WorkbookCell]  # of every file, at any time
    shown: CallAttempt | None  # that we wrote into this file
    unseen: CallAttempt | None  # a word with the patient that `calls record` has stored since


def store(db: Session, subject: Subject, entry: Entry, origin: Origin) -> bool:
    """Whether anything is new."""
    is_new = False
    # One whose time is known goes first, so that the other can be placed by it.
    for typed in sorted(entry.attempts, key=lambda typed: not (typed.at or typed.result == entry.shown)):
        is_new |= _store_cell(db, subject, entry, typed, origin)
    if entry.note in {attempt.note for attempt in results.attempts(db, subject.run_date, subject.patient.id)}:
        return is_new  # a copy's older note does not come back
    if entry.attempts and entry.note:
        _known(db, subject, entry, origin).held[entry.attempts[-1].cell].note = entry.note
    return attempts.keep_note(db, subject, entry.note) or is_new


def same_attempt(typed: Typed, known: Known) -> CallAttempt | None:
    """The stored attempt that a cell repeats. One that was never read may be a copy's, or may hold what we wrote."""
    if held := known.held.get(typed.cell):
        candidates = [held]
    else:
        candidates = [cell.holds for cell in known.cells if _may_be_a_copy(typed, cell)]
        candidates += [known.shown] if known.shown and typed.cell == 1 else []
    return next((attempt for attempt in candidates if attempt.result == typed.result), None)


def time_of(typed: Typed, known: Known, run_date: date, saved_at: datetime) -> datetime:
    """As the clerk typed it, if that can be right. Or else when the file was saved, in the order that the row shows."""
    earlier = [attempt.attempted_at for cell, attempt in known.held.items() if cell <= typed.cell]
    later = [attempt.attempted_at for cell, attempt in known.held.items() if cell > typed.cell]
    moment = datetime.fromisoformat(f"{run_date} {typed.at}") if typed.at else None
    if not moment or not _can_be_right(moment, earlier, saved_at):
        if known.shown and typed.was_there:
            later.append(known.shown.attempted_at)
        elif known.shown:
            earlier.append(known.shown.attempted_at)
        if known.unseen:
            later.append(known.unseen.attempted_at)
        moment = max([saved_at, *earlier])
    return min([moment, *(other - SECOND for other in later)])


def is_disputed(typed: Typed, known: Known) -> bool:
    """Whether one call kept the slot and another gave it up, with nothing to show that the clerk knew of both."""
    seen = [*known.held.values(), known.shown]
    unseen = [attempt.result for attempt in known.stored if attempt not in seen and not attempt.corrected]
    is_opposed = any(result in REACHED and (result in FREEING) != (typed.result in FREEING) for result in unseen)
    return typed.result in REACHED and is_opposed and not typed.was_there


def _can_be_right(typed: datetime, earlier: list[datetime], saved_at: datetime) -> bool:
    was_still_to_come = typed.date() == saved_at.date() and typed > saved_at
    return not was_still_to_come and all(typed > other for other in earlier)


def _may_be_a_copy(typed: Typed, cell: WorkbookCell) -> bool:
    pairs = ((typed.clerk, cell.holds.clerk), (typed.at, cell.typed_at))
    return cell.number == typed.cell and all(own == other for own, other in pairs if own and other)


def _store_cell(db: Session, subject: Subject, entry: Entry, typed: Typed, origin: Origin) -> bool:
    known = _known(db, subject, entry, origin)
    attempt = same = same_attempt(typed, known)
    if not attempt:
        typed_over_ours = typed.cell == 1 and not (typed.at or typed.was_there)
        replaced = known.held.get(typed.cell) or (known.shown if typed_over_ours else None)
        if replaced and typed.result not in MARKS:
            replaced.corrected = True
        attempt = CallAttempt(
            attempted_at=time_of(typed, known, subject.run_date, origin.saved_at),
            result=typed.result,
            phone=entry.phone or subject.patient.phone,
            disputed=is_disputed(typed, known),
        )
        attempts.add(db, subject, attempt)
    attempt.clerk = attempt.clerk or typed.clerk
    workbooks.hold(db, origin.name, typed.cell, typed.at, attempt)
    return same is None


def _known(db: Session, subject: Subject, entry: Entry, origin: Origin) -> Known:
    stored = results.attempts(db, subject.run_date, subject.patient.id)
    cells = workbooks.cells(db, stored)
    held = {cell.number: cell.holds for cell in cells if cell.workbook in {origin.name, *origin.former_names}}
    shown = [attempt for attempt in stored if attempt.result == entry.shown]
    unseen = [a for a in stored if a.stands and a.by_hand and a.result in REACHED and a.result != entry.shown]
    return Known(stored, held, cells, shown[-1] if shown else None, unseen[-1] if unseen else None)
