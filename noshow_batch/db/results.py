"""The results of calls."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from noshow_batch.columns import MARKS
from noshow_batch.db import bulk
from noshow_batch.db.schema import Appointment, CallAttempt, CallResult
from noshow_batch.moments import midnight
from noshow_batch.vocabulary import BOOKED, FREEING, REACHED

# Of a result beside its appointment. A move books a slot anew, unless the whole treatment was given up.
STILL_FREED = (
    CallResult.result.in_(FREEING)
    & (CallResult.patient == Appointment.patient)
    & ((CallResult.starts_at == Appointment.starts_at) | (CallResult.result == "stops_treatment"))
)


class Slot(NamedTuple):
    appointment: int
    starts_at: datetime  # as it was listed


class FreedSlot(NamedTuple):
    starts_at: datetime
    specialty: str


def attempts(db: Session, run_date: date, patient: int) -> list[CallAttempt]:
    """Oldest first."""
    own = select(CallAttempt).filter_by(run_date=run_date, patient=patient)
    return list(db.scalars(own.order_by(CallAttempt.attempted_at, CallAttempt.id)))


def settle(db: Session, run_date: date, patient: int, result: str, covered: dict[Slot, bool], last_export: int) -> None:
    """`covered` tells whether each slot is after the window. An earlier attempt keeps only slots that have moved."""
    for stored in db.scalars(select(CallResult).filter_by(run_date=run_date, patient=patient, later=True)):
        if Slot(stored.appointment, stored.starts_at) not in covered:
            db.delete(stored)
    for slot, later in covered.items():
        stored = _row(db, run_date, patient, slot, last_export)
        stored.result, stored.later = result, later


def resume_treatments(db: Session, patient: int) -> None:
    """A confirmation on a later list takes back the stop of that specialty's treatment, from that day on."""
    own = select(CallResult, Appointment.specialty).join(Appointment).where(CallResult.patient == patient)
    rows = db.execute(own.where(CallResult.result.in_(("confirmed", "stops_treatment"))).order_by(CallResult.run_date))
    stopped = defaultdict(list)
    for row, specialty in rows.all():
        if row.result == "stops_treatment":
            stopped[specialty].append(row)
            continue
        for session in stopped[specialty]:
            if session.run_date < row.run_date <= session.starts_at.date():
                db.delete(session)


def keep_note(db: Session, run_date: date, patient: int, note: str, slots: Sequence[Slot], last_export: int) -> bool:
    """Whether it is new."""
    rows = [_row(db, run_date, patient, slot, last_export) for slot in slots]
    changed = any(row.note != note for row in rows)
    for row in rows:
        row.note = note
    return changed


def _row(db: Session, run_date: date, patient: int, slot: Slot, last_export: int) -> CallResult:
    key = {"run_date": run_date, "patient": patient, **slot._asdict()}
    row = db.get(CallResult, key) or CallResult(**key, last_export=last_export)
    db.add(row)
    db.flush()
    return row


def own_slots(db: Session, patient: int, slots: Sequence[Slot]) -> list[Slot]:
    """Those of a workbook's slots that are this patient's. Another database has other numbers for the same times."""
    own = dict(db.execute(select(Appointment.id, Appointment.starts_at).filter_by(patient=patient)).all())
    by_start = {start: number for number, start in own.items()}
    found = []
    for slot in slots:
        if own.get(slot.appointment) != slot.starts_at and slot.starts_at in by_start:
            found.append(slot._replace(appointment=by_start[slot.starts_at]))
        elif slot.appointment in own:
            found.append(slot)
    return found


def remaining_sessions(db: Session, patient: int, slots: Sequence[Slot], after: date) -> list[Slot]:
    """These slots and the patient's bookings after that day, in whichever of their specialties has the most."""
    own = Appointment.id.in_([slot.appointment for slot in slots])
    is_coming = (Appointment.status == BOOKED) & (Appointment.starts_at > datetime.combine(after, time.max))
    query = select(Appointment.id, Appointment.starts_at, Appointment.specialty).filter_by(patient=patient)
    query = query.where(Appointment.specialty.in_(select(Appointment.specialty).where(own)), own | is_coming)
    courses = defaultdict(list)
    for number, start, specialty in db.execute(query.order_by(Appointment.starts_at)):
        courses[specialty].append(Slot(number, start))
    return max(courses.values(), key=len, default=[])


def standing_attempts(db: Session, patients: Sequence[int] | None, since: date, until: date) -> pd.DataFrame:
    """One for each list and patient, oldest first."""
    query = select(CallAttempt.run_date, CallAttempt.patient, CallAttempt.result, CallAttempt.phone)
    query = query.where(CallAttempt.stands, CallAttempt.run_date.between(since, until))
    if patients is not None:
        query = query.where(bulk.among(db, CallAttempt.patient, patients))
    return bulk.read(db, query.order_by(CallAttempt.run_date, CallAttempt.id))


def phoned(db: Session, run_date: date) -> set[int]:
    return set(db.scalars(select(CallAttempt.patient).filter_by(run_date=run_date)))


def marked_by_hand(db: Session, run_date: date) -> set[int]:
    marks = select(CallAttempt.patient).filter_by(run_date=run_date, by_hand=True).where(CallAttempt.result.in_(MARKS))
    return set(db.scalars(marks))


def given_up(db: Session, appointments: Sequence[int], before: date) -> set[int]:
    """Those that an earlier list's call freed."""
    query = select(CallResult.appointment).join(Appointment).where(STILL_FREED, CallResult.run_date < before)
    return set(db.scalars(query.where(bulk.among(db, CallResult.appointment, appointments))))


def reached(db: Session, before: date = date.max) -> pd.DataFrame:
    query = select(CallResult.appointment, CallResult.starts_at, CallResult.result).join(Appointment)
    query = query.where(CallResult.patient == Appointment.patient)
    return bulk.read(db, query.where(CallResult.result.in_(REACHED), CallResult.run_date < before))


def of_patients(db: Session, patients: Sequence[int], since: date, until: date) -> pd.DataFrame:
    """On their lists' own windows, oldest first."""
    query = select(
        CallResult.run_date,
        CallResult.appointment,
        CallResult.starts_at,
        CallResult.result,
        CallResult.last_export,
        CallResult.patient,
        Appointment.specialty,
    ).join(Appointment)
    query = query.where(
        bulk.among(db, CallResult.patient, patients),
        CallResult.run_date.between(since, until),
        CallResult.result.is_not(None),
        CallResult.later.is_not(True),
    )
    return bulk.read(db, query.order_by(CallResult.run_date, CallResult.starts_at))


def appointments_since(db: Session, patients: Sequence[int], since: date) -> pd.DataFrame:
    query = select(
        Appointment.id,
        Appointment.patient,
        Appointment.starts_at,
        Appointment.specialty,
        Appointment.status,
        Appointment.moved_in,
    )
    return bulk.read(
        db, query.where(bulk.among(db, Appointment.patient, patients), Appointment.starts_at >= midnight(since))
    )


def freed_slots(db: Session, run_date: date) -> list[FreedSlot]:
    """The slots that calls have freed, and that are still to come."""
    query = select(CallResult.starts_at, Appointment.specialty, Appointment.id).join(Appointment).distinct()
    query = query.where(
        CallResult.result.in_(FREEING),
        CallResult.run_date.between(run_date - timedelta(days=90), run_date),
        CallResult.starts_at >= midnight(run_date),
    )
    return sorted(FreedSlot(row.starts_at, row.specialty) for row in db.execute(query))
