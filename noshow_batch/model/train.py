"""Training a model version, and choosing the one that scores."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import xxhash
from sqlalchemy.orm import Session

from noshow_batch.db import appointments, distances, exports, results, versions
from noshow_batch.db.failures import is_database_error
from noshow_batch.db.schema import ModelVersion
from noshow_batch.errors import Fault, Messages, NoshowError, UsageError, describe
from noshow_batch.model import cancellations, facts, fitting, stored, timeline
from noshow_batch.model.examples import MIN_OF_EACH, MIN_OUTCOMES, Examples
from noshow_batch.model.history import History
from noshow_batch.model.recipes import RECIPES, Recipe
from noshow_batch.settings import Settings


class TooLittleHistory(NoshowError):
    pass


@dataclass
class Choice(Messages):
    """The version that scores tonight. With none, the list is unranked."""

    version: ModelVersion | None


def load_history(db: Session, settings: Settings, run_date: date = date.max) -> History:
    """Every appointment after `run_date` is described as it was known on that day."""
    source, km = settings.source, distances.every(db)
    extra = ["area"] * bool(km) + ["cancel_reason"] * bool(source.late_cancel_hours)
    rows = timeline.in_order_of_days(appointments.load(db, [*timeline.COLUMNS, *extra]))
    if km:
        rows = rows.assign(distance_km=rows.distance_km.fillna(rows.area.map(km).astype(float)))
    late = None
    if source.late_cancel_hours:
        late = cancellations.are_late(rows, source.late_cancel_hours, source.hospital_cancellations)
    whole = timeline.Timeline.build(rows, results.reached(db, run_date), settings.workdays, late)
    return History(whole.asked_on(timeline.day_number(run_date)))


def nightly(db: Session, settings: Settings, history: History, run_date: date) -> Choice:
    """Whatever goes wrong with training, the night goes on with the last good version."""
    notes, faults, fresh = [], [], None
    try:
        fresh = on_history(db, settings, history, run_date, RECIPES[settings.model.recipe])
    except TooLittleHistory as why:
        notes.append(str(why))
    except Exception as error:
        if is_database_error(error):
            raise
        db.rollback()
        faults.append(Fault("training", f"Training failed. {describe(error)}"))
    if fresh and fresh.rejection:
        faults.append(Fault("training", f"Model {fresh.id} was rejected: {fresh.rejection}."))
    current = versions.current(db, run_date)
    use_fresh = fresh and not fresh.rejection and not (current and current.pinned)
    return Choice(fresh if use_fresh else current, notes=notes, faults=faults)


def on_history(db: Session, settings: Settings, history: History, run_date: date, recipe: Recipe) -> ModelVersion:
    definition = {
        "rates": facts.RATES,
        "memory_days": recipe.memory_days,
        "calendar": asdict(settings.workdays),
        "late_cancel_hours": settings.source.late_cancel_hours,
    }
    examples = history.examples(recipe, run_date)
    return on_examples(db, examples, run_date, recipe, definition, synthetic=exports.is_synthetic(db))


def on_examples(
    db: Session, examples: Examples, run_date: date, recipe: Recipe, definition: dict[str, Any], *, synthetic: bool
) -> ModelVersion:
    """The stored version for these examples and this method, trained now if there is none."""
    if not examples.enough:
        raise TooLittleHistory(
            f"Too little history to learn from: {len(examples):,} outcomes, {examples.y.sum():,} of them no-shows. "
            f"A model needs {MIN_OUTCOMES}, with {MIN_OF_EACH} no-shows and as many attended."
        )
    written = json.dumps(definition, default=str)
    fingerprint = _fingerprint(f"{recipe.name} {recipe.solver} {written}", examples)
    version = versions.with_fingerprint(db, fingerprint)
    is_replay = examples.days is not None and versions.any_trained_since(db, run_date)
    if not version:
        current = versions.current(db, run_date, recipe=recipe.name.value)
        model = fitting.train(recipe, examples, stored.load(db, current) if current else None)
        version = stored.save(
            db,
            model,
            run_date=run_date,
            status="rejected" if model.rejection else "replay" if is_replay else "accepted",
            synthetic=synthetic,
            last_export=None if examples.days is None else exports.last_id(db),
            fingerprint=fingerprint,
            definition=json.loads(written),
        )
    if version.status == "accepted" and not is_replay and not versions.is_pinned(db):
        versions.activate(db, version)
    db.commit()
    return version


def pin(db: Session, number: int | None) -> ModelVersion | None:
    """Pin a version or, with None, go back to the newest accepted one. Returns the one now in use."""
    version = None if number is None else versions.get(db, number)
    if number is not None and not version:
        raise UsageError(f"There is no model version {number}. `noshow models` lists them.")
    versions.activate(db, None)
    version = version or versions.current(db)
    versions.activate(db, version, pin=number is not None)
    db.commit()
    return version


def _fingerprint(method: str, examples: Examples) -> str:
    digest = xxhash.xxh3_128(method.encode())
    for numbers in (examples.x, examples.y, examples.days):
        if numbers is not None:
            digest.update(numbers.data)
    return digest.hexdigest()
