"""Patients, and those who were forgotten."""

import hmac
import secrets
from collections.abc import Sequence
from datetime import date

import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from noshow_batch.db import bulk
from noshow_batch.db.schema import Forgotten, HashKey, Patient


def get(db: Session, patient_id: str) -> Patient | None:
    return db.scalar(select(Patient).filter_by(patient_id=patient_id))


def load(db: Session, patient_ids: Sequence[str]) -> pd.DataFrame:
    return bulk.read(db, select(Patient.__table__).where(bulk.among(db, Patient.patient_id, patient_ids)))


def next_id(db: Session) -> int:
    return (db.scalar(select(func.max(Patient.id))) or 0) + 1


def save(db: Session, changed: pd.DataFrame) -> None:
    new = changed.id >= next_id(db)
    bulk.update(db, Patient.__table__, changed[~new])
    bulk.insert(db, Patient.__table__, changed[new])


def forgotten(db: Session, patient_ids: pd.Series) -> pd.DataFrame | None:
    """The record of each of these patients who was forgotten, aligned with them; None if nobody ever was."""
    records = bulk.read(db, select(Forgotten.__table__))
    if records.empty:
        return None
    return records.set_index("patient_hash").reindex(_hashes(db, patient_ids.tolist())).set_axis(patient_ids.index)


def forgotten_record(db: Session, patient_id: str) -> Forgotten | None:
    return db.get(Forgotten, _hashes(db, [patient_id])[0])


def record_forgotten(db: Session, patient_id: str, today: date, through: date) -> None:
    patient, earlier = get(db, patient_id), forgotten_record(db, patient_id)
    marks = {
        mark: any(getattr(holder, mark, False) for holder in (patient, earlier)) for mark in ("do_not_call", "deceased")
    }
    through = max(through, earlier.through) if earlier else through
    db.merge(Forgotten(patient_hash=_hashes(db, [patient_id])[0], forgotten_on=today, through=through, **marks))


def _hashes(db: Session, patient_ids: list[str]) -> list[str]:
    if not (secret := db.scalar(select(HashKey.secret))):
        db.add(HashKey(secret=(secret := secrets.token_hex(32))))
    return [hmac.digest(secret.encode(), patient_id.encode(), "sha256").hex() for patient_id in patient_ids]
