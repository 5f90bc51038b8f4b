"""The record of runs."""

from datetime import date, datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from noshow_batch.db.schema import Run

INTERRUPTED = "The run was interrupted before it could record why."


def start(db: Session, run_date: date, now: datetime) -> Run:
    """The caller holds the lock, so any run still marked as running is dead."""
    db.execute(update(Run).filter_by(outcome="running").values(outcome="failed", message=INTERRUPTED))
    db.add(run := Run(run_date=run_date, started_at=now, outcome="running", stages={}, counts={}))
    db.commit()
    return run


def since(db: Session, due: datetime, until: date) -> list[Run]:
    """Runs of the date of `due` or later that started no earlier than it, oldest first."""
    query = select(Run).where(Run.run_date.between(due.date(), until), Run.started_at >= due)
    return list(db.scalars(query.order_by(Run.id)))


def latest(db: Session, first: date = date.min, last: date = date.max) -> Run | None:
    return db.scalar(select(Run).where(Run.run_date.between(first, last)).order_by(Run.id.desc()).limit(1))
