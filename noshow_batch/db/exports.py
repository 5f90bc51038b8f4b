"""The record of what was taken in."""

from datetime import date, datetime

import pandas as pd
from sqlalchemy import delete, func, or_, select
from sqlalchemy.orm import Session

from noshow_batch.db import bulk
from noshow_batch.db.schema import Export, RejectedRow
from noshow_batch.vocabulary import Standing

SYNTHETIC, QUERY = "synthetic", "query"
MOST_REJECTED_ROWS = 10_000  # kept for each export; all are counted


def every(db: Session) -> list[Export]:
    return list(db.scalars(select(Export).order_by(Export.id)))


def next_id(db: Session) -> int:
    return (db.scalar(select(func.max(Export.id))) or 0) + 1


def add(db: Session, export: Export) -> None:
    """It replaces the refusals of earlier exports of the same name."""
    refusals = delete(Export).filter_by(source=export.source, name=export.name).where(Export.refusal.is_not(None))
    db.execute(refusals, execution_options={"synchronize_session": "fetch"})  # or each export in memory is tested
    db.add(export)
    db.flush()


def add_rejected(db: Session, export: Export, rejected: pd.DataFrame) -> None:
    if rejected.empty:
        return
    if len(rejected) > MOST_REJECTED_ROWS:
        rejected = rejected.sort_values(["may_be_booked", "day"], ascending=False).head(MOST_REJECTED_ROWS)
    rows = rejected.filter(RejectedRow.__table__.c.keys()).assign(export=export.id)
    bulk.insert(db, RejectedRow.__table__, rows)


def rejected_bookings(db: Session, first_day: date, last_day: date) -> list[RejectedRow]:
    """Rejected rows that may be bookings on these days."""
    on_those_days = or_(RejectedRow.day.between(first_day, last_day), RejectedRow.day.is_(None))
    return list(
        db.scalars(
            select(RejectedRow).where(RejectedRow.may_be_booked.is_(True), on_those_days).order_by(RejectedRow.id)
        )
    )


def last_id(db: Session) -> int:
    return db.scalar(select(func.max(Export.id)).filter_by(refusal=None)) or 0


def data_as_of(db: Session) -> datetime | None:
    """When the newest export was saved, leaving out those that say nothing new."""
    counts = Export.standing.not_in([Standing.old.value, Standing.copy.value]) & ~Export.undone
    return db.scalar(select(func.max(Export.saved_at)).where(counts))


def any_changed_rows(db: Session) -> bool:
    return db.scalar(select(Export.id).where(Export.changed_rows > 0).limit(1)) is not None


def first_synthetic(db: Session) -> Export | None:
    return db.scalar(select(Export).filter_by(source=SYNTHETIC).order_by(Export.id).limit(1))


def is_synthetic(db: Session) -> bool:
    return first_synthetic(db) is not None
