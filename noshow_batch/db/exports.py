"""The record of what was taken in."""

from datetime import date, datetime, time

import pandas as pd
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from noshow_batch.db import bulk
from noshow_batch.db.schema import Export, Json, RejectedRow

SYNTHETIC, QUERY = "synthetic", "query"
MOST_REJECTED_ROWS = 10_000  # kept for each export; all are counted


def latest(db: Session) -> dict[tuple[str, str], Export]:
    """The latest taking or refusal of each file, by folder and name."""
    newest = select(func.max(Export.id)).group_by(Export.source, Export.name)
    return {(export.source, export.name): export for export in db.scalars(select(Export).where(Export.id.in_(newest)))}


def spans_after(db: Session, day: date) -> list[Json]:
    later = db.scalars(select(Export.spans).where(Export.saved_at > datetime.combine(day, time.max)))
    return list({str(spans): spans for spans in later if spans}.values())


def add(db: Session, export: Export) -> None:
    """It replaces the refusals and rejected rows of earlier exports of the same name."""
    earlier = select(Export.id).filter_by(source=export.source, name=export.name)
    db.execute(delete(RejectedRow).where(RejectedRow.export.in_(earlier)))
    db.execute(delete(Export).where(Export.id.in_(earlier), Export.refusal.is_not(None)))
    db.add(export)
    db.flush()


def add_rejected(db: Session, export: Export, rejected: pd.DataFrame) -> None:
    rows = rejected.filter(["sheet", "line", "column_name", "reason"]).head(MOST_REJECTED_ROWS)
    bulk.insert(db, RejectedRow.__table__, rows.assign(export=export.id))


def proved_date_order(db: Session, source: str) -> str | None:
    proofs = select(Export.date_order).where(Export.source == source, Export.date_order.is_not(None))
    return db.scalar(proofs.order_by(Export.id.desc()).limit(1))


def last_id(db: Session) -> int:
    return db.scalar(select(func.max(Export.id)).filter_by(refusal=None)) or 0


def data_as_of(db: Session) -> datetime | None:
    """When the newest export that brought something new was saved."""
    return db.scalar(select(func.max(Export.saved_at)).where(Export.changed_rows > 0))


def first_synthetic(db: Session) -> Export | None:
    return db.scalar(select(Export).filter_by(source=SYNTHETIC).order_by(Export.id).limit(1))


def is_synthetic(db: Session) -> bool:
    return first_synthetic(db) is not None
