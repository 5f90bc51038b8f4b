"""Replaying the nights on stored history, with the job's own features and training."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.model import fitting
from noshow_batch.model.history import History
from noshow_batch.model.logistic import Fit, newton
from noshow_batch.model.recipes import Recipe
from noshow_batch.model.timeline import Timeline, day_number


@dataclass(frozen=True)
class Refits:
    recipe: Recipe
    fits: dict[int, Fit]  # by the first call day of each, in order

    def risks(self, history: History, rows: Array) -> Array:
        """By the fit of each row's call day. Before the first, they are missing."""
        latest = np.searchsorted(list(self.fits), history.timeline.call_day[rows], "right") - 1
        x, risks = history.uncalled(self.recipe, rows), np.full(len(rows), np.nan)
        for number, fit in enumerate(self.fits.values()):
            risks[latest == number] = fit.probabilities(x[:, latest == number])
        return risks


def tested_rows(timeline: Timeline, start: date) -> Array:
    """Every outcome from `start` on that could be phoned."""
    could_be_phoned = timeline.examples & (timeline.booked_day <= timeline.call_day)
    return np.flatnonzero(could_be_phoned & (timeline.day >= day_number(start)))


def refit(history: History, recipe: Recipe, start: date, refit_days: int) -> Refits:
    call_days = history.timeline.call_day[tested_rows(history.timeline, start)]
    _, firsts = np.unique((call_days - call_days[:1]) // refit_days, return_index=True)
    examples, fits = history.examples(recipe), {}
    current: fitting.Model | None = None
    fit: Fit | None = None
    for day in call_days[firsts].tolist():
        known = examples[: examples.before(day)]
        if not known.enough:
            continue
        if recipe.judged:
            candidate = fitting.train(recipe, known, current)
            if not candidate.rejection:
                current, fit = candidate, candidate.fit
        else:  # nothing need be held out, so its variables are seen at their best: every row, to the optimum
            fit = newton(recipe.objective(known, recipe.l2_choices[0]), fit)
        if fit:
            fits[day] = fit
    return Refits(recipe, fits)


def outlook(history: History, refits: Refits, last_days: dict[int, int]) -> pd.DataFrame:
    """What each call day saw ahead: the timeline `row`, `call_day`, `risk` and `in_window` of each booking.

    `last_days` has the call days in order, each with the last day that it looks ahead to.
    """
    timeline = history.timeline
    days, reach = np.array(list(last_days)), np.array(list(last_days.values()))
    own = np.searchsorted(days, timeline.call_day)  # past the end for later appointments
    parts = []
    for lists_before in range(len(days) + 1):
        place = own - lists_before
        call_day = days[place.clip(0, len(days) - 1)]
        is_seen = (place >= 0) & (place < len(days)) & (call_day <= timeline.call_day)
        rows = np.flatnonzero(is_seen & (timeline.day <= reach[place.clip(0, len(days) - 1)]))
        rows = rows[timeline.stood(rows, call_day[rows])]
        if lists_before and not len(rows):
            break
        seen_then = History(timeline.asked_on(call_day).asked_about(rows)) if lists_before else history
        part = {"row": rows, "call_day": call_day[rows], "risk": refits.risks(seen_then, rows)}
        parts.append(pd.DataFrame(part).assign(in_window=lists_before == 0))
    return pd.concat(parts).dropna()
