"""Deaths and refusals of calls that exports have stated, and that are no marks yet."""

from collections.abc import Sequence

import pandas as pd
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from noshow_batch.db import bulk, forgotten, patients
from noshow_batch.db.schema import Export, Patient, Statement

KEY = ["patient", "header", "digest"]


def add(db: Session, export: Export, stated: pd.DataFrame) -> None:
    """`stated` has patient_id, header and digest. A patient whose only row was rejected is stored for it."""
    names = stated.patient_id.unique().tolist()
    keys = patients.load(db, names).set_index("patient_id").id.to_dict()
    for name in names:
        if name not in keys and not forgotten.get(db, name):
            keys[name] = patients.add(db, name).id
    stated = stated[stated.patient_id.isin(keys)]
    _add_new(db, export, stated.assign(patient=stated.patient_id.map(keys).astype(int)))


def pass_on(db: Session, export: Export, renumbered: pd.DataFrame) -> None:
    """From each `patient` to their `new_patient`, as marks pass."""
    theirs = standing(db, renumbered.patient.unique().tolist()).merge(renumbered)
    _add_new(db, export, theirs.assign(patient=theirs.new_patient))


def standing(db: Session, keys: Sequence[int]) -> pd.DataFrame:
    """Those patients', less the dismissed."""
    every = _load(db, keys)
    return every[~every.dismissed]


def dismiss(db: Session, patient: Patient) -> int:
    change = update(Statement).filter_by(patient=patient.id, dismissed=False).values(dismissed=True)
    return db.connection().execute(change).rowcount


def _load(db: Session, keys: Sequence[int]) -> pd.DataFrame:
    return bulk.read(db, select(Statement.__table__).where(bulk.among(db, Statement.patient, keys)))


def _add_new(db: Session, export: Export, stated: pd.DataFrame) -> None:
    """One that is known stays as it is, and so stays dismissed."""
    stated, known = stated[KEY].drop_duplicates(), _load(db, stated.patient.unique().tolist())[KEY]
    new = stated[~pd.MultiIndex.from_frame(stated).isin(pd.MultiIndex.from_frame(known))]
    bulk.insert(db, Statement.__table__, new.assign(export=export.id, dismissed=False))
