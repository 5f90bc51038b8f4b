"""Replaying the nights on stored history, with the job's own features and training."""

from datetime import date

import numpy as np
import pandas as pd

from noshow_batch.model import features, training
from noshow_batch.model.history import History
from noshow_batch.model.logistic import Array, Fit, Objective, newton
from noshow_batch.model.timeline import day_number


def replay(history: History, start: date, refit_days: int) -> pd.DataFrame:
    """By timeline row, the risk that each recipe would have given every outcome that could be phoned.

    Until there is enough history to learn from, the risk is missing.
    """
    timeline, rows = history.timeline, history.example_rows()
    call_day = timeline.call_day[rows]
    tested = np.flatnonzero((timeline.day[rows] >= day_number(start)) & (timeline.booked_day[rows] <= call_day))
    period = (call_day[tested] - call_day[tested[:1]]) // refit_days
    parts = [part for part in np.split(tested, np.flatnonzero(np.diff(period)) + 1) if len(part)]
    risks = {
        recipe: _replay(recipe, history.examples(recipe), parts, call_day)[tested] for recipe in ("history", "pilot")
    }
    return pd.DataFrame(risks, index=rows[tested])


def _replay(recipe: str, examples: training.Examples, parts: list[Array], call_day: Array) -> Array:
    risks = np.full(len(examples), np.nan)
    current: training.Model | None = None
    fit: Fit | None = None
    for part in parts:
        known = examples[: examples.before(call_day[part[0]])]
        if not known.enough:
            continue
        if recipe == "pilot":  # its variables at their best: every row, to the optimum
            fit = newton(Objective(known.x, known.y), fit)
        elif not (candidate := training.train(recipe, None, known, current)).rejection:
            current, fit = candidate, candidate.fit
        if fit:
            risks[part] = fit.probabilities(features.uncalled(recipe, examples.x[:, part]))
    return risks
