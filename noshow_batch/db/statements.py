"""Deaths and refusals of calls that exports have stated, and that are no marks yet."""

from collections.abc import Sequence

import pandas as pd
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from noshow_batch.db import bulk
from noshow_batch.db.schema import Export, Patient, Statement

KEY = ["patient_id", "header", "digest"]


def add(db: Session, export: Export, stated: pd.DataFrame) -> None:
    """`stated` has the KEY columns. One that is known already stays as it is, so that it stays dismissed."""
    query = select(Patient.id.label("patient"), Patient.patient_id, Statement.header, Statement.digest)
    theirs = bulk.among(db, Patient.patient_id, stated.patient_id.unique().tolist())
    known = bulk.read(db, query.outerjoin(Statement).where(theirs))
    stated = stated[KEY].drop_duplicates().merge(known[["patient", "patient_id"]].drop_duplicates())
    new = stated[~pd.MultiIndex.from_frame(stated[KEY]).isin(pd.MultiIndex.from_frame(known[KEY]))]
    bulk.insert(db, Statement.__table__, new.drop(columns="patient_id").assign(export=export.id, dismissed=False))


def standing(db: Session, patients: Sequence[int]) -> pd.DataFrame:
    query = select(Statement.patient, Statement.header)
    return bulk.read(db, query.where(bulk.among(db, Statement.patient, patients), ~Statement.dismissed))


def dismiss(db: Session, patient: Patient) -> None:
    db.execute(update(Statement).filter_by(patient=patient.id).values(dismissed=True))
