"""The backtest: how well each recipe would have ranked the stored history, and what its lists would have reached."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pandas as pd

from noshow_batch import files
from noshow_batch.arrays import Array
from noshow_batch.calls.rehearsal import Reach, Rehearsal, with_capacity
from noshow_batch.db import appointments, exports, patients
from noshow_batch.db.connection import open_database
from noshow_batch.errors import NoshowError
from noshow_batch.model import backtest, metrics, train
from noshow_batch.model.recipes import RECIPES
from noshow_batch.settings import Settings


@dataclass(frozen=True)
class Accuracy:
    recipe: str
    auc: float | None
    interval: metrics.Interval | None
    log_loss: float | None
    predicted_over_observed: float | None
    caught_in_top_fifth: float | None


@dataclass(frozen=True)
class Request:
    start: date
    refit_days: int
    predictions: Path | None = None
    calls_per_day: int | None = None
    lists: Path | None = None


@dataclass(frozen=True)
class Backtest:
    synthetic: bool
    predicted: int
    no_shows: int
    left_out: int  # from before there was a model
    recipes: list[Accuracy]
    recipe: str  # the configured one, of which the rest speaks
    calibration: pd.DataFrame  # from metrics.calibration
    reach: dict[str, Reach]  # of the lists and of chance, if asked for


def run_backtest(settings: Settings, request: Request) -> Backtest:
    with open_database(settings, writes=False) as db:  # the lock is held only while loading
        history = train.load_history(db, settings)
        synthetic = exports.is_synthetic(db)
        patient_ids = patients.ids(db) if request.calls_per_day else None
        names = appointments.load(db, ["id", "appointment_id"]).set_index("id").appointment_id
    timeline, own = history.timeline, str(settings.model.recipe)
    rows = backtest.tested_rows(timeline, request.start)
    refits = {
        str(name): backtest.refit(history, recipe, request.start, request.refit_days)
        for name, recipe in RECIPES.items()
    }
    tested = timeline.rows[["id", "patient"]].take(rows)
    tested = tested.assign(call_day=timeline.call_day[rows], missed=timeline.missed[rows])
    scored = tested.assign(**{name: fits.risks(history, rows) for name, fits in refits.items()}).dropna()
    if scored.empty:
        raise NoshowError(
            f"Nothing to predict from {request.start}: that needs outcomes from that day on, and enough before them. "
            "Take them in with `noshow ingest`, or change --from."
        )
    if request.predictions:
        table = {"appointment_id": _as_text(names[scored.id]).to_numpy(), "probability": scored[own].to_numpy()}
        _write(request.predictions, table, settings)
    reach = {}
    if request.calls_per_day:
        rehearsal = Rehearsal(history, refits[own], settings, request.start, patient_ids)
        rules = with_capacity(settings.calls, request.calls_per_day)
        calls = rehearsal.lists(
            rules.model_copy(update={"threshold": settings.calls.threshold}), settings.calls.threshold
        )
        reach = {"the lists": rehearsal.reach(calls), "at random": rehearsal.at_random(rules)}
        days = calls.call_day.to_numpy().astype("datetime64[D]").astype(str)
        _write(request.lists, {"run_date": days, "patient_id": _as_text(calls.patient_id).to_numpy()}, settings)
    return Backtest(
        synthetic=synthetic,
        predicted=len(scored),
        no_shows=int(scored.missed.sum()),
        left_out=len(tested) - len(scored),
        recipes=[_accuracy(recipe, scored) for recipe in refits],
        recipe=own,
        calibration=metrics.calibration(scored.missed.to_numpy(), scored[own].to_numpy()),
        reach=reach,
    )


def _write(path: Path | None, columns: dict[str, Array], settings: Settings) -> None:
    if path:
        files.write(path, pd.DataFrame(columns).to_csv(index=False).encode(), settings.privacy.group)


def _accuracy(recipe: str, scored: pd.DataFrame) -> Accuracy:
    y, p = scored.missed.to_numpy(), scored[recipe].to_numpy()
    return Accuracy(
        recipe=recipe,
        auc=metrics.auc(y, p),
        interval=metrics.auc_interval(y, p, scored.patient.to_numpy()),
        log_loss=metrics.log_loss(y, p),
        predicted_over_observed=metrics.share(p.sum(), y.sum()),
        caught_in_top_fifth=metrics.caught_in_top_fifth(y, p, scored.call_day.to_numpy()),
    )


def _as_text(cells: pd.Series) -> pd.Series:
    """So that a spreadsheet does not run one as a formula."""
    return cells.mask(cells.str.match(r"[=+@-].*[^\w.+-]|[=@]"), "'" + cells)
