"""What remains of erased patients: keyed hashes, a date and their marks."""

import hmac
import secrets
from collections.abc import Collection
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from noshow_batch.columns import MARKS
from noshow_batch.db.schema import Appointment, Forgotten, HashKey, Patient


def get(db: Session, patient_id: str) -> Forgotten | None:
    return among(db, [patient_id]).get(patient_id)


def among(db: Session, patient_ids: Collection[str]) -> dict[str, Forgotten]:
    records = {record.patient_hash: record for record in db.scalars(select(Forgotten))}
    hashes = zip(patient_ids, _hashes(db, patient_ids), strict=True) if records else ()
    return {patient_id: records[digest] for patient_id, digest in hashes if digest in records}


def covers(db: Session, record: Forgotten, patient_id: str, day: date) -> bool:
    """Whether an appointment on this day is one of the old ones."""
    return day <= record.forgotten_on or _hashes(db, [f"{patient_id} {day}"])[0] in record.coming_days


def add(db: Session, patient: Patient, today: date) -> None:
    starts = db.scalars(select(Appointment.starts_at).filter_by(patient=patient.id))
    coming = sorted({f"{patient.patient_id} {start.date()}" for start in starts if start.date() > today})
    digest, *days = _hashes(db, [patient.patient_id, *coming])
    days += earlier.coming_days if (earlier := db.get(Forgotten, digest)) else []
    marks = {mark: getattr(patient, mark) for mark in MARKS}
    db.merge(Forgotten(patient_hash=digest, forgotten_on=today, coming_days=days, **marks))


def _hashes(db: Session, texts: Collection[str]) -> list[str]:
    if not (secret := db.scalar(select(HashKey.secret))):
        db.add(HashKey(secret=(secret := secrets.token_hex(32))))
    return [hmac.digest(secret.encode(), text.encode(), "sha256").hex() for text in texts]
