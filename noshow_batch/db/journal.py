"""Rows as they were before each export changed them, and putting them back."""

import io
from collections.abc import Sequence
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.json
from sqlalchemy import ColumnElement, String, cast, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from noshow_batch import stored_ids
from noshow_batch.columns import APPOINTMENT_COLUMNS, MARKS, NEEDED, PATIENT_DETAILS
from noshow_batch.db import blocks, bulk
from noshow_batch.db.schema import (
    APPOINTMENTS,
    NEVER_SHOWN,
    Appointment,
    CallAttempt,
    CallResult,
    EarlierRow,
    Export,
    Patient,
    RejectedRow,
    RiskScore,
    Statement,
)
from noshow_batch.vocabulary import WITHDRAWN

KEPT_DAYS = 30
_APPOINTMENT = pa.schema(
    {field.name: pa.string() if field.type == blocks.WORD else field.type for field in blocks.SCHEMA}
)
_AS_PANDAS_WRITES_THEM = {"birth_date": pa.timestamp("s"), "lifted_after": pa.float64()}
_PATIENT = pa.schema(
    {column.name: bulk.arrow_type(column) for column in Patient.__table__.columns} | _AS_PANDAS_WRITES_THEM
)


def keep_appointments(db: Session, export: Export, rows: pd.DataFrame) -> None:
    _keep(db, export, rows, patient=rows.patient, appointment=rows.id)


def keep_patients(db: Session, export: Export, rows: pd.DataFrame) -> None:
    _keep(db, export, rows, patient=rows.id)


def go_back(db: Session, exports: Sequence[Export]) -> None:
    """To before these exports, which are the last ones taken.

    What they added goes, unless it was scored or phoned: that is emptied, for them to fill when they are taken again.
    """
    first = min(export.id for export in exports)
    last_appointment = min(export.last_appointment or 0 for export in exports)
    last_patient = min(export.last_patient or 0 for export in exports)
    _take_back_appointments(db, last_appointment)
    _restore_appointments(db, _earliest(db, first, of_appointments=True), last_appointment)
    _take_back_patients(db, last_patient)
    _restore_patients(db, _earliest(db, first, of_appointments=False), last_patient)
    db.execute(delete(EarlierRow).where(EarlierRow.export >= first))
    db.execute(delete(RejectedRow).where(RejectedRow.export >= first))
    db.execute(delete(Statement).where(Statement.export >= first, ~Statement.dismissed))
    db.expire_all()
    blocks.repair(db)


def drop_never_shown(db: Session) -> list[RiskScore]:
    """Delete the emptied rows that no export has filled again, unless they were phoned. Returns the scores lost."""
    unwanted = (Appointment.exported_at == NEVER_SHOWN) & ~exists().where(CallResult.appointment == Appointment.id)
    scores = list(db.scalars(select(RiskScore).join(Appointment).where(unwanted)))
    db.connection().execute(delete(Appointment).where(unwanted))
    db.connection().execute(delete(Patient).where(Patient.exported_at == NEVER_SHOWN, ~_is_needed()))
    blocks.repair(db)
    return scores


def expire(db: Session, before: datetime) -> None:
    """Exports taken before then can no longer be undone, so what was kept for that goes."""
    expired = select(Export.id).where(Export.taken_at < before, Export.last_appointment.is_not(None))
    db.execute(delete(EarlierRow).where(EarlierRow.export.in_(expired)))
    db.execute(update(Export).where(Export.id.in_(expired)).values(last_appointment=None, last_patient=None))
    later = aliased(Export)
    replaced = select(Export.id).join(later, (later.source == Export.source) & (later.name == Export.name))
    replaced = replaced.where(later.id > Export.id, later.taken_at < before, ~later.undone)
    still_to_come = (
        RejectedRow.may_be_booked.is_(True) & RejectedRow.day.is_not(None) & (RejectedRow.day >= before.date())
    )
    with_rows = replaced.where(Export.id.in_(select(RejectedRow.export)))
    db.execute(delete(RejectedRow).where(RejectedRow.export.in_(with_rows), ~still_to_come))


def _keep(db: Session, export: Export, rows: pd.DataFrame, **keys: pd.Series) -> None:
    if len(rows):
        content = rows.to_json(orient="records", lines=True, date_format="iso", date_unit="s", double_precision=15)
        kept = pd.DataFrame(keys).assign(export=export.id, content=content.rstrip("\n").split("\n"))
        bulk.insert(db, EarlierRow.__table__, kept)


def _earliest(db: Session, first_export: int, *, of_appointments: bool) -> pd.DataFrame:
    kind = EarlierRow.appointment.is_not(None) if of_appointments else EarlierRow.appointment.is_(None)
    firsts = select(func.min(EarlierRow.id)).where(EarlierRow.export >= first_export, kind)
    firsts = firsts.group_by(EarlierRow.patient, EarlierRow.appointment)
    lines = "\n".join(db.scalars(select(EarlierRow.content).where(EarlierRow.id.in_(firsts))))
    schema = _APPOINTMENT if of_appointments else _PATIENT
    if not lines:
        return schema.empty_table().to_pandas()
    options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    return pyarrow.json.read_json(io.BytesIO(lines.encode()), parse_options=options).to_pandas()


def _take_back_appointments(db: Session, last_id: int) -> None:
    added = Appointment.id > last_id
    used = or_(*(exists().where(table.appointment == Appointment.id) for table in (RiskScore, CallResult)))
    db.connection().execute(delete(Appointment).where(added, ~used))
    optional = [name for name in APPOINTMENT_COLUMNS if name not in (*NEEDED, "appointment_id")]
    emptied = dict.fromkeys([*optional, "moved_in", "feed", "doubt", "missing_in"])
    db.connection().execute(
        update(Appointment).where(added).values(status=WITHDRAWN, exported_at=NEVER_SHOWN, **emptied)
    )
    # Their ids may be needed again by rows that had given them up.
    name, ending = Appointment.appointment_id, stored_ids.NUMBER + cast(Appointment.id, String)
    holds_it = added & ~name.endswith(ending) & ~name.contains(stored_ids.START)
    db.connection().execute(update(Appointment).where(holds_it).values(appointment_id=name + ending))


def _restore_appointments(db: Session, earlier: pd.DataFrame, last_id: int) -> None:
    earlier = earlier[earlier.id <= last_id]
    # Two rows may be about to swap ids, which must be unique at every step.
    bulk.update(db, APPOINTMENTS, earlier[["id"]].assign(appointment_id=" " + earlier.id.astype("str")))
    bulk.update(db, APPOINTMENTS, earlier)


def _take_back_patients(db: Session, last_id: int) -> None:
    added = Patient.id > last_id
    db.connection().execute(delete(Patient).where(added, ~_is_needed()))
    marks = {mark: getattr(Patient, f"{mark}_by_hand").is_(True) for mark in MARKS}
    emptied = dict.fromkeys([*PATIENT_DETAILS, "phone_removed"])
    db.connection().execute(update(Patient).where(added).values(exported_at=NEVER_SHOWN, **emptied, **marks))


def _restore_patients(db: Session, earlier: pd.DataFrame, last_id: int) -> None:
    """Exports only ever set marks, so going back only ever lifts them, and never one that was set by hand."""
    earlier = earlier[earlier.id <= last_id]
    bulk.update(db, Patient.__table__, earlier[["id", *PATIENT_DETAILS, "phone_removed", "exported_at"]])
    for mark in MARKS:
        unmarked = bulk.among(db, Patient.id, earlier.id[~earlier[mark].astype(bool)].tolist())
        by_hand = getattr(Patient, f"{mark}_by_hand").is_(True)
        db.connection().execute(update(Patient).where(unmarked).values({mark: by_hand}))


def _is_needed() -> ColumnElement[bool]:
    """Of a patient: they have an appointment, a result or a statement, or a mark that was set or lifted by hand."""
    by_hand = [getattr(Patient, f"{mark}_by_hand").is_not(None) for mark in MARKS]
    by_hand.append(Patient.lifted_after.is_not(None))
    return or_(
        *(exists().where(table.patient == Patient.id) for table in (Appointment, CallAttempt, CallResult, Statement)),
        *by_hand,
    )
