"""Deleting: the synthetic clinic, one patient, and what is past its retention."""

from collections.abc import Callable
from datetime import date
from typing import Any

from sqlalchemy import delete, exists, inspect, or_, select, update
from sqlalchemy.orm import Session

from noshow_batch.columns import PATIENT_DETAILS
from noshow_batch.db import blocks
from noshow_batch.db.exports import SYNTHETIC
from noshow_batch.db.schema import (
    Appointment,
    CallAttempt,
    CallList,
    CallResult,
    EarlierRow,
    Export,
    ModelVersion,
    Patient,
    WorkbookCell,
)
from noshow_batch.errors import PassingError
from noshow_batch.moments import midnight


def synthetic(db: Session) -> list[date]:
    """Returns the dates of the lists that went with it."""
    dates = list(db.scalars(select(CallList.run_date)))
    for statement in (
        delete(CallList),
        delete(ModelVersion).where(ModelVersion.synthetic),
        delete(Patient),
        delete(Export).filter_by(source=SYNTHETIC),
    ):
        db.execute(statement)
    return dates


def patient(db: Session, patient_id: str) -> None:
    """Their appointments, scores, results and blocks go by cascade and trigger, in any release's schema."""
    db.execute(delete(Patient).filter_by(patient_id=patient_id))


def reword_notes(db: Session, reword: Callable[[str], str]) -> None:
    """In any release's schema."""
    connection = db.connection()
    for table in (CallResult, CallAttempt):
        if inspect(connection).has_table(table.__tablename__):
            for note in filter(None, connection.scalars(select(table.note).distinct()).all()):
                if reword(note) != note:
                    connection.execute(update(table).filter_by(note=note).values(note=reword(note)))
    db.expire_all()


def scrub(db: Session) -> None:
    """Commit, and leave no deleted bytes in SQLite's files, nor deleted values in PostgreSQL's statistics."""
    connection = db.connection()
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(
            "ANALYZE patients, appointments, call_results, call_attempts, listings, earlier_rows, runs, exports"
        )
    db.commit()
    if connection.dialect.name == "sqlite":
        driver.execute("VACUUM")
        if driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise PassingError(
                "The rows are deleted, but an open query keeps their bytes in the file. Close it and run this again."
            )


def contacts_before(db: Session, day: date) -> int:
    """Clear the details of patients with no appointment on or after `day`."""
    still_seen = exists().where(Appointment.patient == Patient.id, Appointment.starts_at >= midnight(day))
    unseen = select(Patient.id).where(Patient.id == EarlierRow.patient, ~still_seen).exists()
    db.connection().execute(delete(EarlierRow).where(EarlierRow.appointment.is_(None), unseen))
    theirs = select(Patient.id).where(Patient.id == CallAttempt.patient, ~still_seen).exists()
    db.connection().execute(update(CallAttempt).where(CallAttempt.phone.is_not(None), theirs).values(phone=None))
    has_details = or_(*(Patient.__table__.c[name].is_not(None) for name in PATIENT_DETAILS))
    cleared = update(Patient).where(has_details, ~still_seen).values(dict.fromkeys(PATIENT_DETAILS))
    return db.connection().execute(cleared).rowcount


def remarks_before(db: Session, day: date) -> None:
    old = (Appointment.starts_at < midnight(day)) & Appointment.remarks.is_not(None)
    db.connection().execute(delete(EarlierRow).where(EarlierRow.appointment.in_(select(Appointment.id).where(old))))
    if db.connection().execute(update(Appointment).where(old).values(remarks=None)).rowcount:
        blocks.repair(db)


def lists_before(db: Session, day: date) -> int:
    db.execute(update(CallResult).where(CallResult.run_date < day, CallResult.note.is_not(None)).values(note=None))
    personal = CallAttempt.note.is_not(None) | CallAttempt.clerk.is_not(None)
    db.execute(update(CallAttempt).where(CallAttempt.run_date < day, personal).values(note=None, clerk=None))
    old = WorkbookCell.attempt.in_(select(CallAttempt.id).where(CallAttempt.run_date < day))
    db.execute(update(WorkbookCell).where(old, WorkbookCell.workbook.is_not(None)).values(workbook=None))
    return db.connection().execute(delete(CallList).where(CallList.run_date < day)).rowcount
