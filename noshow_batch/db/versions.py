"""Model versions."""

from datetime import date

from sqlalchemy import func, or_, select, update
from sqlalchemy.orm import Session

from noshow_batch.db.schema import CallList, ModelVersion, ModelWeight


def add(db: Session, version: ModelVersion, weights: list[ModelWeight]) -> None:
    version.id = (db.scalar(select(func.max(ModelVersion.id))) or 0) + 1
    db.add(version)
    db.flush()
    for position, weight in enumerate(weights, 1):
        weight.model_version, weight.position = version.id, position
        db.add(weight)


def weights(db: Session, version: ModelVersion) -> list[ModelWeight]:
    return list(db.scalars(select(ModelWeight).filter_by(model_version=version.id).order_by(ModelWeight.position)))


def get(db: Session, number: int) -> ModelVersion | None:
    return db.get(ModelVersion, number)


def of_list(db: Session, call_list: CallList) -> ModelVersion | None:
    return get(db, call_list.model_version) if call_list.model_version else None


def with_fingerprint(db: Session, fingerprint: str) -> ModelVersion | None:
    return db.scalar(select(ModelVersion).filter_by(fingerprint=fingerprint))


def newest(db: Session, limit: int | None) -> list[ModelVersion]:
    return list(db.scalars(select(ModelVersion).order_by(ModelVersion.id.desc()).limit(limit)))


def current(db: Session, run_date: date = date.max, *, recipe: str | None = None) -> ModelVersion | None:
    """The pinned or newest good version that knows no outcome from `run_date` on.

    Asked for a recipe, it is the newest accepted one of that recipe, whatever is pinned.
    """
    usable = select(ModelVersion).where(or_(ModelVersion.trained_to < run_date, ModelVersion.trained_to.is_(None)))
    if recipe:
        usable = usable.filter_by(recipe=recipe, status="accepted")
    else:
        usable = usable.where(ModelVersion.active | (ModelVersion.status == "accepted")).order_by(
            ModelVersion.active.desc()
        )
    return db.scalar(usable.order_by(ModelVersion.id.desc()).limit(1))


def any_trained_since(db: Session, run_date: date) -> bool:
    later = select(ModelVersion.id).where(ModelVersion.status == "accepted", ModelVersion.trained_to >= run_date)
    return db.scalar(later.limit(1)) is not None


def disown(db: Session, since_export: int, reason: str) -> list[ModelVersion]:
    """Reject the versions that could learn from that export. Their data may come again, as a new version."""
    trained = select(ModelVersion).where(ModelVersion.last_export >= since_export, ModelVersion.status != "rejected")
    found = list(db.scalars(trained))
    for version in found:
        version.status, version.rejection, version.active, version.pinned = "rejected", reason, False, False
        version.fingerprint += f" {version.id}"
    db.flush()
    return found


def is_pinned(db: Session) -> bool:
    return db.scalar(select(ModelVersion.id).where(ModelVersion.pinned)) is not None


def activate(db: Session, version: ModelVersion | None, *, pin: bool = False) -> None:
    db.execute(update(ModelVersion).where(ModelVersion.active).values(active=False, pinned=False))
    if version:
        version.active, version.pinned = True, pin
