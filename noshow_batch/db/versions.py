"""Model versions."""

from datetime import date
from typing import Any

import numpy as np
from sqlalchemy import func, or_, select, update
from sqlalchemy.orm import Session

from noshow_batch.db.schema import ModelVersion, ModelWeight
from noshow_batch.model.features import RECIPES
from noshow_batch.model.logistic import Fit, Scaler
from noshow_batch.model.training import Model


def add(db: Session, model: Model, **details: Any) -> ModelVersion:
    fit = model.fit
    version = ModelVersion(
        id=(db.scalar(select(func.max(ModelVersion.id))) or 0) + 1,
        recipe=model.recipe,
        solver=model.solver,
        rejection=model.rejection,
        row_count=model.row_count,
        trained_from=model.trained_from,
        trained_to=model.trained_to,
        bias=fit.bias,
        l2=model.l2,
        metrics=model.metrics,
        losses=list(fit.losses),
        **details,
    )
    db.add(version)
    db.flush()
    numbers = zip(
        RECIPES[model.recipe], fit.weights.tolist(), fit.scaler.mean.tolist(), fit.scaler.std.tolist(), strict=True
    )
    db.add_all(
        ModelWeight(
            model_version=version.id,
            position=position,
            feature=feature,
            weight=weight,
            odds_ratio=float(np.exp(min(weight, 700))),
            mean=mean,
            std=std,
        )
        for position, (feature, weight, mean, std) in enumerate(numbers, 1)
    )
    return version


def model(db: Session, version: ModelVersion) -> Model:
    numbers = select(ModelWeight.weight, ModelWeight.mean, ModelWeight.std).filter_by(model_version=version.id)
    weights, mean, std = np.array(db.execute(numbers.order_by(ModelWeight.position)).all()).T
    fit = Fit(Scaler(mean, std), weights, version.bias, tuple(version.losses))
    return Model(
        version.recipe,
        version.solver,
        fit,
        version.l2,
        version.row_count,
        version.trained_from,
        version.trained_to,
        version.metrics,
        version.rejection,
    )


def get(db: Session, number: int) -> ModelVersion | None:
    return db.get(ModelVersion, number)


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


def is_pinned(db: Session) -> bool:
    return db.scalar(select(ModelVersion.id).where(ModelVersion.pinned)) is not None


def activate(db: Session, version: ModelVersion | None, *, pin: bool = False) -> None:
    db.execute(update(ModelVersion).where(ModelVersion.active).values(active=False, pinned=False))
    if version:
        version.active, version.pinned = True, pin
