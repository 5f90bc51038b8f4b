"""What a call is worth: the missed slots that it can be expected to cover."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.calls import selection
from noshow_batch.model.history import History
from noshow_batch.model.timeline import Timeline
from noshow_batch.settings import Settings

LONGEST_WAIT_DAYS = 365
WEEK = 7
LATER_WEIGHT = 0.75  # a reminder fades, and a later session can still get a call of its own


class Worth(NamedTuple):
    """Of each appointment in the window, with its share of its patient's later sessions."""

    worth: Array  # less what an earlier call has covered
    full_worth: Array


def last_covered(settings: Settings, run_date: date) -> date:
    """The last day whose sessions a confirmation would silence."""
    return settings.workdays.window(run_date + timedelta(days=settings.calls.quiet_days)).last_day


def last_valued(settings: Settings, run_date: date) -> date:
    """Of the sessions that a call covers, a week's count."""
    first_day, last_day = settings.workdays.window(run_date)
    return max(last_day, min(last_covered(settings, run_date), first_day + timedelta(days=WEEK - 1)))


def may_be_shown(timeline: Timeline, rows: Array, settings: Settings) -> Array:
    types = timeline.rows.visit_type.take(rows)
    return np.asarray(~selection.has_excluded_type(types, settings.calls.exclude_visit_types))


def of_window(patients: Array, risks: Array, in_window: Array, covered: Array) -> Worth:
    """The arguments describe the window's appointments and the later sessions together."""
    codes = pd.factorize(patients)[0]
    sharers = np.bincount(codes, in_window)[codes[in_window]]

    def with_later(values: Array) -> Array:
        later = np.bincount(codes, values * ~in_window)[codes[in_window]]
        return np.asarray(values[in_window] + LATER_WEIGHT * later / sharers)

    return Worth(with_later(risks * ~covered), with_later(risks))


def rule_of_thumb(history: History, rows: Array, counted: Array) -> Worth:
    """With no model: earlier no-shows, and then the longer wait. A patient with several appointments counts once."""
    facts = history.facts_of(rows)
    misses, wait = (np.nan_to_num(facts[name]) for name in ("previous_no_shows", "lead_days"))
    points = pd.Series(1 + misses + wait.clip(max=LONGEST_WAIT_DAYS) / (LONGEST_WAIT_DAYS + 1), dtype=float) * counted
    is_first = points.groupby(history.timeline.rows.patient.to_numpy()[rows]).rank("first", ascending=False) == 1
    return Worth(*[points.where(is_first, 0).to_numpy()] * 2)
