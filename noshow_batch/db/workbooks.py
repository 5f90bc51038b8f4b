"""The files in the output folder that were written or read, and what their cells held."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from noshow_batch.db import bulk
from noshow_batch.db.schema import CallAttempt, Workbook, WorkbookCell


def every(db: Session) -> dict[str, Workbook]:
    return {workbook.name: workbook for workbook in db.scalars(select(Workbook))}


def seen(db: Session, name: str, stamp: str, run_date: date | None, *, untouched: bool) -> None:
    db.merge(Workbook(name=name, stamp=stamp, run_date=run_date, untouched=untouched, behind=False))
    if untouched:
        db.execute(update(WorkbookCell).filter_by(workbook=name).values(workbook=None))


def keep_only(db: Session, names: set[str]) -> None:
    db.execute(delete(Workbook).where(~bulk.among(db, Workbook.name, list(names))))


def cells(db: Session, attempts: Sequence[CallAttempt]) -> list[WorkbookCell]:
    """Every cell that has held one of them, in the order in which they were read."""
    own = WorkbookCell.attempt.in_([attempt.id for attempt in attempts])
    return list(db.scalars(select(WorkbookCell).where(own).order_by(WorkbookCell.id)))


def hold(db: Session, workbook: str, number: int, typed_at: str | None, attempt: CallAttempt) -> None:
    """An attempt that a cell no longer holds never comes back to it, so a pair is stored once."""
    cell = {"workbook": workbook, "number": number, "attempt": attempt.id}
    if not db.scalar(select(WorkbookCell.id).filter_by(**cell)):
        db.add(WorkbookCell(**cell, typed_at=typed_at))
