"""A file for each list with the calls that `calls record` took, so that a restored database gets them back."""

from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError, field_validator
from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import attempts
from noshow_batch.calls.attempts import Subject
from noshow_batch.db import results
from noshow_batch.db.results import Slot
from noshow_batch.db.schema import CallAttempt
from noshow_batch.errors import Refused
from noshow_batch.pages import folder
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import RESULTS


class Recorded(BaseModel, defer_build=True):
    run_date: date
    patient_id: str
    attempted_at: datetime  # with the two above, it tells one call from another
    result: str
    clerk: str | None
    note: str | None
    slots: list[Slot]
    later: list[Slot]

    @field_validator("result")
    @classmethod
    def _known(cls, result: str) -> str:
        if result not in RESULTS:
            raise ValueError("unknown result")
        return result


def read(path: Path) -> list[Recorded]:
    try:
        return TypeAdapter(list[Recorded]).validate_json(path.read_bytes())
    except ValidationError:
        raise Refused("it has been changed or damaged. Move it away; the calls that were stored stay.") from None


def append(settings: Settings, call: Recorded) -> None:
    path = folder.logbook(settings, call.run_date)
    try:
        _write(settings, path, [*(read(path) if path.exists() else []), call])
    except Refused as error:
        raise Refused(f"Nothing was recorded in {path.name}: {error}") from None


def remove_patient(settings: Settings, path: Path, patient_id: str, reword: Callable[[str], str]) -> None:
    """`reword` takes them out of a note on someone else."""
    calls = read(path)
    others = [call for call in calls if call.patient_id != patient_id]
    kept = [call.model_copy(update={"note": call.note and reword(call.note)}) for call in others]
    if kept != calls:
        _write(settings, path, kept)


def store(db: Session, subject: Subject, call: Recorded) -> bool:
    """Whether it is new."""
    stored = results.attempts(db, subject.run_date, subject.patient.id)
    if any(other.by_hand and other.attempted_at == call.attempted_at for other in stored):
        return False
    fields = call.model_dump(include={"attempted_at", "result", "clerk", "note"})
    attempts.add(db, subject, CallAttempt(**fields, phone=subject.patient.phone, by_hand=True))
    attempts.keep_note(db, subject, call.note)
    return True


def _write(settings: Settings, path: Path, calls: list[Recorded]) -> None:
    files.write(path, TypeAdapter(list[Recorded]).dump_json(calls, indent=1), settings.privacy.group)
