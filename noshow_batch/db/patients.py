"""Patients."""

from collections.abc import Sequence

import pandas as pd
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from noshow_batch.columns import MARKS
from noshow_batch.db import bulk
from noshow_batch.db.schema import NEVER_SHOWN, Patient

_LAST_ID = select(func.max(Patient.__table__.c.id))


def get(db: Session, patient_id: str) -> Patient | None:
    return db.scalar(select(Patient).filter_by(patient_id=patient_id))


def load(db: Session, patient_ids: Sequence[str]) -> pd.DataFrame:
    return bulk.read(db, select(Patient.__table__).where(bulk.among(db, Patient.patient_id, patient_ids)))


def load_by_key(db: Session, keys: Sequence[int]) -> pd.DataFrame:
    return bulk.read(db, select(Patient.__table__).where(bulk.among(db, Patient.id, keys)))


def ids(db: Session) -> pd.Series:
    """Every record number, by key."""
    return bulk.read(db, select(Patient.id, Patient.patient_id)).set_index("id").patient_id


def next_id(db: Session) -> int:
    return (db.connection().scalar(_LAST_ID) or 0) + 1


def add(db: Session, patient_id: str) -> Patient:
    """One that no export has brought yet."""
    patient = Patient(id=next_id(db), patient_id=patient_id, do_not_call=False, deceased=False, exported_at=NEVER_SHOWN)
    db.add(patient)
    db.flush()
    return patient


def save(db: Session, changed: pd.DataFrame) -> None:
    new = changed.id.to_numpy() >= next_id(db)
    if not new.all():
        bulk.update(db, Patient.__table__, changed[~new])
    bulk.insert(db, Patient.__table__, changed if new.all() else changed[new])


def set_mark(patient: Patient, mark: str) -> None:
    setattr(patient, mark, True)
    setattr(patient, f"{mark}_by_hand", True)


def lift_marks(patient: Patient, last_export: int) -> None:
    for mark in MARKS:
        setattr(patient, mark, False)
        setattr(patient, f"{mark}_by_hand", None)
    patient.lifted_after = last_export


def ids_with_leading_zeros(db: Session) -> pd.Series:
    return bulk.read(db, select(Patient.patient_id).where(Patient.patient_id.like("0%"))).patient_id
