"""The lists that past mornings would have had, if every call had been answered, and the no-shows that they reach."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.calls import selection, worth
from noshow_batch.model import backtest
from noshow_batch.model.history import History
from noshow_batch.model.timeline import NEVER, day_number, to_date
from noshow_batch.settings import Calls, Settings
from noshow_batch.vocabulary import BOOKED

MOST_DRAWS, ENOUGH_CALLS = 3, 3000
NOBODY = selection.Earlier(set(), set())


class Reach(NamedTuple):
    days: int
    calls: int
    in_window: int  # no-shows of those who were called, in their list's window
    in_week: int  # and in the seven days after the call, once each
    no_shows: int  # of everyone, in those lists' windows
    covered: int  # those of them that a call had come before

    def per_100_calls(self, no_shows: int) -> float | None:
        return 100 * no_shows / self.calls if self.calls else None


class Morning(NamedTuple):
    day: int
    seen: pd.DataFrame  # the window's appointments and the later sessions, as they were known then
    window: pd.DataFrame


class Rehearsal:
    def __init__(
        self, history: History, refits: backtest.Refits, settings: Settings, start: date, patient_ids: pd.Series
    ) -> None:
        """`patient_ids` are by key. Marks are left out, as it is not known when they were set."""
        timeline = self.timeline = history.timeline
        call_days = timeline.call_day[backtest.tested_rows(timeline, start)]
        days = settings.workdays.between(to_date(call_days[0]), to_date(call_days[-1])).tolist()
        self.last_covered = {day_number(day): day_number(worth.last_covered(settings, day)) for day in days}
        self.last_valued = {day_number(day): day_number(worth.last_valued(settings, day)) for day in days}
        last_seen = {day: max(last, day + worth.WEEK) for day, last in self.last_covered.items()}
        seen = backtest.outlook(history, refits, last_seen)
        rows = seen.row.to_numpy()
        is_ours = selection.is_chosen(timeline.rows.specialty.take(rows), settings.calls).to_numpy()
        seen = seen[is_ours & worth.may_be_shown(timeline, rows, settings)]
        own = timeline.rows[["id", "patient", "starts_at"]].take(seen.row).reset_index(drop=True)
        self.seen = pd.concat([seen.reset_index(drop=True), own], axis="columns").assign(
            patient_id=lambda seen: seen.patient.map(patient_ids), deceased=False, do_not_call=False, visit_type=None
        )
        self._mornings = [
            Morning(int(seen.call_day.iloc[0]), seen, seen[seen.in_window].rename(columns={"risk": "probability"}))
            for _, seen in self.seen.groupby("call_day")
        ]

    def lists(self, rules: Calls, threshold: float | None, chance: np.random.Generator | None = None) -> pd.DataFrame:
        """The `call_day`, `patient` and `patient_id` of each call. By `chance`, appointments are drawn at random."""
        timeline = self.timeline
        covered = np.zeros(len(timeline.day), bool)
        called_on = np.full(timeline.course.max(initial=0) + 1, NEVER, np.int64)
        calls = [np.zeros(0, int)]
        for day, seen, window in self._mornings:
            rows, in_window, patients = seen.row.to_numpy(), seen.in_window.to_numpy(), seen.patient.to_numpy()
            risks = seen.risk.to_numpy() * (timeline.day[rows] <= self.last_valued[day])
            values = worth.of_window(patients, risks, in_window, covered[rows]).worth
            if chance:
                values = _drawn(patients[in_window], chance)
            resting = self._resting(window, called_on[timeline.course[rows[in_window]]], day, rules.quiet_days)
            choice = selection.choose(window.assign(worth=values), threshold, rules, resting, NOBODY)
            listed = choice.window.row.to_numpy()[choice.listed]
            called_on[timeline.course[listed]] = day
            is_called = np.isin(patients, choice.window.patient.to_numpy()[choice.leads])
            covered[rows[is_called & (timeline.day[rows] <= self.last_covered[day])]] = True
            calls.append(choice.window.index.to_numpy()[choice.leads])
        return self.seen.loc[np.concatenate(calls), ["call_day", "patient", "patient_id"]]

    def reach(self, calls: pd.DataFrame) -> Reach:
        """A list whose appointments mostly have no outcome is left out, as nobody knows what it reached."""
        timeline, rows = self.timeline, self.seen.row.to_numpy()
        seen = self.seen.assign(day=timeline.day[rows], is_open=timeline.rows.status.array[rows] == BOOKED)
        open_share = seen[seen.in_window].groupby("call_day").is_open.mean()
        days = open_share.index[open_share <= 0.5]
        calls, missed = calls[calls.call_day.isin(days)], seen[timeline.missed[rows] & seen.call_day.isin(days)]
        met, due = missed.merge(calls, on=["call_day", "patient"]), missed.row[missed.in_window]
        return Reach(
            days=len(days),
            calls=len(calls),
            in_window=int(met.in_window.sum()),
            in_week=met.row[met.day <= met.call_day + worth.WEEK].nunique(),
            no_shows=len(due),
            covered=int(due.isin(met.row[met.day <= met.call_day.map(self.last_covered)]).sum()),
        )

    def at_random(self, rules: Calls) -> Reach:
        """Several draws added up, where one has too few calls to be steady."""
        chance, totals = np.random.default_rng(0), Reach(0, 0, 0, 0, 0, 0)
        for _ in range(MOST_DRAWS):
            totals = Reach(*map(sum, zip(totals, self.reach(self.lists(rules, None, chance)), strict=True)))
            if totals.calls >= ENOUGH_CALLS:
                break
        return totals

    def _resting(self, window: pd.DataFrame, called_on: Array, day: int, quiet_days: int) -> pd.Series:
        """As in `quiet.courses`: a no-show since the call ends the rest."""
        timeline = self.timeline
        lately = np.arange(*np.searchsorted(timeline.day, [day - quiet_days, day]))
        missed = lately[timeline.missed[lately] & ~timeline.cancelled[lately]]
        last_miss = dict(zip(timeline.rows.patient.to_numpy()[missed], timeline.day[missed], strict=True))
        missed_on = np.array([last_miss.get(patient, NEVER) for patient in window.patient.tolist()])
        return pd.Series((called_on >= day - quiet_days) & (missed_on < called_on), window.index)


def with_capacity(rules: Calls, calls_a_day: int) -> Calls:
    return rules.model_copy(update={"max_per_day": calls_a_day, "threshold": None})


def _drawn(patients: Array, chance: np.random.Generator) -> Array:
    """Each appointment draws a number, and a patient is worth their highest."""
    draws, codes = chance.random(len(patients)), pd.factorize(patients)[0]
    highest = np.zeros(len(patients))
    np.maximum.at(highest, codes, draws)
    return np.where(draws == highest[codes], draws, 0)
