"""Storing one call: the attempt, the marks that it sets, and the result of each appointment that it covers."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy.orm import Session

from noshow_batch.columns import MARKS
from noshow_batch.db import exports, lists, patients, results
from noshow_batch.db.results import Slot
from noshow_batch.db.schema import CallAttempt, Patient
from noshow_batch.vocabulary import FREEING, REACHED


@dataclass(frozen=True)
class Subject:
    """What a call from one list was about."""

    run_date: date
    patient: Patient
    slots: list[Slot]  # in the window
    later: list[Slot]  # the sessions after it that the row showed


def add(db: Session, subject: Subject, attempt: CallAttempt) -> None:
    """A mark counts from any attempt. Everything else follows the one that stands."""
    attempt.run_date, attempt.patient = subject.run_date, subject.patient.id
    if attempt.result != "wrong_number":
        attempt.phone = None
    db.add(attempt)
    if attempt.result in MARKS:
        patients.set_mark(subject.patient, attempt.result)
    stored = results.attempts(db, subject.run_date, subject.patient.id)
    winner = standing(stored)
    is_a_change = not winner.stands
    for other in stored:
        other.stands = other is winner
        if other is not attempt and attempt.result in REACHED:  # a later word with the patient ends a dispute
            other.disputed = False
    if is_a_change:
        covered = _covered(db, subject, winner.result)
        results.settle(db, subject.run_date, subject.patient.id, winner.result, covered, _last_export(db, subject))
        results.resume_treatments(db, subject.patient.id)


def standing(stored: list[CallAttempt]) -> CallAttempt:
    """The last one. But only the patient, a correction or `calls record` takes back a slot that was given up."""
    valid = [attempt for attempt in stored if not attempt.corrected]
    decisive = [a for a in valid if a.result in REACHED or (a.by_hand and a.result not in MARKS)]
    return decisive[-1] if decisive and decisive[-1].result in FREEING else valid[-1]


def keep_note(db: Session, subject: Subject, note: str | None) -> bool:
    """A blank never erases what was recorded."""
    if not note:
        return False
    return results.keep_note(db, subject.run_date, subject.patient.id, note, subject.slots, _last_export(db, subject))


def slots_on_list(db: Session, run_date: date, patient: Patient) -> list[Slot]:
    """The appointments in a patient's row; all that were scored, if they were phoned without being listed."""
    scores = lists.scores_of(db, run_date, patient.id)
    return [Slot(score.appointment, score.starts_at) for score in [s for s in scores if s.listed] or scores]


def _covered(db: Session, subject: Subject, result: str) -> dict[Slot, bool]:
    """The slots that a result speaks for, and whether each is after the window."""
    if result == "stops_treatment":
        course = results.remaining_sessions(db, subject.patient.id, subject.slots, subject.run_date)
        in_window = {slot.appointment for slot in subject.slots}
        return {slot: slot.appointment not in in_window for slot in course}
    return dict.fromkeys(subject.later if result == "confirmed" else [], True) | dict.fromkeys(subject.slots, False)


def _last_export(db: Session, subject: Subject) -> int:
    call_list = lists.get(db, subject.run_date)
    return call_list.last_export if call_list else exports.last_id(db)
