"""What the model says of the window: each appointment's risk and reasons, its worth, and the threshold."""

import json
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.calls import selection, worth
from noshow_batch.model import reasons
from noshow_batch.model.fitting import Model
from noshow_batch.model.history import History
from noshow_batch.model.timeline import day_number, day_numbers
from noshow_batch.settings import Settings


class Assessment(NamedTuple):
    window: pd.DataFrame  # with `probability`, `reasons` and the fields of `worth.Worth`
    threshold: float | None


def by_model(settings: Settings, history: History, window: pd.DataFrame, run_date: date, model: Model) -> Assessment:
    rows = _rows_of(window, history)
    window = _with_risks(window, history, model, rows)
    threshold = threshold_for(settings, history, model, run_date, window.probability.to_numpy())
    return Assessment(window.assign(**_worth(settings, history, model, rows, run_date)._asdict()), threshold)


def without_a_model(settings: Settings, history: History, window: pd.DataFrame, at_rest: pd.Series) -> Assessment:
    rows = _rows_of(window, history)
    counted = worth.may_be_shown(history.timeline, rows, settings) & ~at_rest.to_numpy()
    values = worth.rule_of_thumb(history, rows, counted)
    return Assessment(window.assign(probability=np.nan, reasons="[]", **values._asdict()), None)


def threshold_for(settings: Settings, history: History, model: Model, run_date: date, fallback: Array) -> float:
    """`fallback` stands in for the risks of recent appointments when there were none."""
    if settings.calls.threshold is not None:
        return settings.calls.threshold
    timeline = history.timeline
    start, end = np.searchsorted(timeline.day, [day_number(run_date) - selection.THRESHOLD_DAYS, day_number(run_date)])
    recent = start + np.flatnonzero(
        timeline.examples[start:end] & selection.is_chosen(timeline.rows.specialty[start:end], settings.calls)
    )
    return selection.default_threshold(history.risks(model, recent) if len(recent) else fallback)


def _rows_of(window: pd.DataFrame, history: History) -> Array:
    timeline = history.timeline
    first = np.searchsorted(timeline.day, day_numbers(window.starts_at).min(initial=day_number(date.max)))
    return np.asarray(first + pd.Index(timeline.rows.id[first:]).get_indexer(window.id))


def _worth(settings: Settings, history: History, model: Model, rows: Array, run_date: date) -> worth.Worth:
    timeline = history.timeline
    days = [settings.workdays.window(run_date).last_day, worth.last_valued(settings, run_date)]
    later = np.arange(*np.searchsorted(timeline.day, list(map(day_number, days)), "right"))
    later = later[timeline.stood(later, day_number(run_date) + 1) & worth.may_be_shown(timeline, later, settings)]
    later = later[selection.is_chosen(timeline.rows.specialty.take(later), settings.calls)]
    both = np.append(rows, later)
    in_window = np.arange(len(both)) < len(rows)
    patients = timeline.rows.patient.to_numpy()[both]
    return worth.of_window(patients, history.risks(model, both), in_window, timeline.reached[both])


def _with_risks(window: pd.DataFrame, history: History, model: Model, rows: Array) -> pd.DataFrame:
    x = history.uncalled(model.recipe, rows)
    facts = history.facts_of(rows) | reasons.recent_outcomes(history.timeline, rows)
    return window.assign(
        probability=model.fit.probabilities(x), reasons=list(map(json.dumps, reasons.explain(model, x, facts)))
    )
