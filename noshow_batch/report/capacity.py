"""What the desk's calls would reach, from the lists of the last weeks replayed."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.calls.rehearsal import Reach, Rehearsal, with_capacity
from noshow_batch.model import backtest
from noshow_batch.model.history import History
from noshow_batch.model.recipes import Recipe
from noshow_batch.model.timeline import to_date
from noshow_batch.settings import Settings

CALLS_A_DAY = (10, 20, 40)
REPLAYED_DAYS, REFIT_DAYS = 56, 28


@dataclass(frozen=True)
class Option:
    calls_a_day: int
    lists: Reach
    at_random: Reach


@dataclass(frozen=True)
class Capacity:
    first: date
    last: date
    in_force: Reach
    options: list[Option]


def replay(
    history: History, recipe: Recipe, settings: Settings, outcome_rows: Array, threshold: float, patient_ids: pd.Series
) -> Capacity | None:
    """Over the last weeks of these outcomes, or their later half if that is less."""
    days = history.timeline.day[outcome_rows]
    start = to_date(max(days[-1] - REPLAYED_DAYS + 1, days[len(days) // 2]))
    refits = backtest.refit(history, recipe, start, REFIT_DAYS)
    if not refits.fits:
        return None
    rehearsal = Rehearsal(history, refits, settings, start, patient_ids)
    in_force = rehearsal.reach(rehearsal.lists(settings.calls, threshold))
    if not in_force.no_shows:
        return None
    options = []
    for calls in CALLS_A_DAY:
        rules = with_capacity(settings.calls, calls)
        options.append(Option(calls, rehearsal.reach(rehearsal.lists(rules, None)), rehearsal.at_random(rules)))
    return Capacity(to_date(rehearsal.seen.call_day.min()), to_date(rehearsal.seen.call_day.max()), in_force, options)
