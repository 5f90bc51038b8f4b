"""The desk's commands: reprinting a list, recording a call and lifting a mark."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.calls import attempts, collection, delivery, desk, handover, logbook, score, workbook
from noshow_batch.calls.desk import Written
from noshow_batch.calls.entries import SECOND
from noshow_batch.calls.logbook import Recorded
from noshow_batch.columns import MARKS
from noshow_batch.db import exports, forgotten, lists, patients, results, statements
from noshow_batch.db.results import Slot
from noshow_batch.db.schema import CallList, Patient
from noshow_batch.errors import Fault, NoshowError, UsageError
from noshow_batch.moments import has_time, midnight
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import FREEING, RESULTS, fold

UNKNOWN_PATIENT = "No patient has that id. Give it as the export does, with any leading zeros."
NEXT_SESSION_DAYS = 31


@dataclass(frozen=True)
class Call:
    patient_id: str
    result: str  # as it was typed
    note: str | None = None
    clerk: str | None = None


class Receipt(NamedTuple):
    written: Written
    starts: list[datetime]  # of the appointments that the call was about


def reprint(db: Session, settings: Settings, call_list: CallList, now: datetime) -> Written:
    collected = collection.collect(db, settings)
    faults = score.catch_up(db, settings, call_list, now.date())
    written = desk.write(db, settings, call_list, now)
    written.faults += collected.faults + faults
    return written


def record(db: Session, settings: Settings, call: Call, run_date: date | None, now: datetime) -> Receipt:
    """Record one call, after any earlier entry in the workbooks, and bring its list and the handover up to date."""
    result = workbook.result_words(Words.every(settings)).get(fold(call.result))
    if not result:
        raise UsageError(f"RESULT comes after the patient's id, and is one of: {', '.join(RESULTS)}.")
    collection.collect(db, settings)
    patient = patients.get(db, call.patient_id)
    listed_on, slots = _call_back(db, patient, result, now) if patient and not run_date else (run_date, [])
    call_list = desk.stored_list(db, listed_on, now.date())
    if not patient or not (result in MARKS or call_list.run_date in lists.dates_with(db, patient.id)):
        raise UsageError(
            f"That patient has no appointment on the list of {call_list.run_date}. Check the id, or give --date."
        )
    earlier = results.attempts(db, call_list.run_date, patient.id)
    recorded = Recorded(
        run_date=call_list.run_date,
        patient_id=patient.patient_id,
        attempted_at=max([now, *(attempt.attempted_at + SECOND for attempt in earlier)]),
        result=result,
        clerk=call.clerk,
        note=call.note,
        slots=slots or attempts.slots_on_list(db, call_list.run_date, patient),
        later=_slots(desk.later_sessions(db, settings, call_list, [patient.id])),
    )
    logbook.append(settings, recorded)
    written = reprint(db, settings, call_list, now)  # which collects it
    written.add_messages(handover.hand_over(db, settings, now, deliver=True))
    try:
        written.notes += delivery.if_revised(db, settings, written, now.date())
    except NoshowError as error:  # the call is stored, and must not be given again
        written.faults.append(Fault("delivery", str(error)))
    covered = recorded.slots + (recorded.later if result == "confirmed" else [])
    return Receipt(written, [slot.starts_at for slot in covered])


def allow(db: Session, settings: Settings, patient_id: str) -> bool:
    """Lift their marks or, if they have none, dismiss what exports have stated. Returns whether it did the latter."""
    collection.collect(db, settings)  # or an entry not yet read would bring the mark back
    patient, remains = patients.get(db, patient_id), forgotten.get(db, patient_id)
    if not (patient or remains):
        raise UsageError(UNKNOWN_PATIENT)
    dismissed = 0
    if patient:
        if not (patient.deceased or patient.do_not_call):
            dismissed = statements.dismiss(db, patient)
        patients.lift_marks(patient, exports.last_id(db))
    if remains:
        remains.do_not_call = remains.deceased = False
    db.commit()
    return dismissed > 0


def _call_back(db: Session, patient: Patient, result: str, now: datetime) -> tuple[date | None, list[Slot]]:
    """The list and slots that a call is about: their latest row, while any of it is to come.

    After that it goes on the latest list that scored them, and a slot that they give up is their next session.
    """
    latest, scored = lists.latest(db, now.date()), lists.dates_with(db, patient.id)
    if not latest or not scored:
        return None, []
    scored = [day for day in scored if day <= latest.run_date] or scored[:1]  # one tried out ahead comes last
    printed = [listing.run_date for listing in lists.listings_of(db, [patient.id]) if listing.run_date in scored]
    present = now if latest.run_date == now.date() else midnight(latest.run_date)
    row = attempts.slots_on_list(db, printed[0], patient) if printed else []
    if any(_is_to_come(slot, present) for slot in row):
        return printed[0], row
    if result not in FREEING:
        return scored[-1], []
    scores = lists.scores(db, scored[-1])
    sessions = lists.sessions(db, [patient.id], present.date(), present.date() + timedelta(days=NEXT_SESSION_DAYS))
    sessions = sessions[sessions.specialty.isin(scores.specialty[scores.patient == patient.id])]
    return scored[-1], [slot for slot in _slots(sessions) if _is_to_come(slot, present)][:1]


def _is_to_come(slot: Slot, present: datetime) -> bool:
    return slot.starts_at > present if has_time(slot.starts_at) else slot.starts_at.date() >= present.date()


def _slots(sessions: pd.DataFrame) -> list[Slot]:
    return [Slot(int(row.id), row.starts_at.to_pydatetime()) for row in sessions.itertuples()]
