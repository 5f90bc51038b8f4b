"""Appointments in the order of their days, and questions about the past of each.

Every question walks through the days once. On each day it first answers for the appointments whose
call day it is, and only then learns that day's outcomes, so no answer can see past its call day.
"""

from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.vocabulary import ATTENDED, CANCELLED, FREEING, NO_SHOW, REACHED, WITHDRAWN
from noshow_batch.workdays import Workdays

GROUPS = ("visit_type", "clinician", "location", "site")
COLUMNS = (
    *("id", "patient", "starts_at", "specialty", "status", "booked_at", "cancelled_at"),
    *("age", "distance_km", "first_visit", "previous_no_shows", "days_since_last"),
    *GROUPS,
)
NEVER = np.iinfo(np.int32).min  # the day of a date that is not known


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def to_date(number: int) -> date:
    return date.fromordinal(date(1970, 1, 1).toordinal() + int(number))


def day_numbers(moments: pd.Series) -> Array:
    seconds = moments.to_numpy("datetime64[s]").view(np.int64)
    days = seconds // 86400
    return np.asarray(np.maximum(days, NEVER, out=days).astype(np.int32))


def in_order_of_days(appointments: pd.DataFrame) -> pd.DataFrame:
    """It empties the frame that it is given, one column at a time, so that the history is never in memory twice."""
    order = np.argsort(day_numbers(appointments.starts_at), kind="stable")
    columns = {name: appointments.pop(name).array.take(order) for name in list(appointments)}
    return pd.DataFrame(columns, copy=False)


class Step(NamedTuple):
    day: int
    phoned: slice  # of the rows that are asked about, those whose call day it is
    held: slice  # of all rows, those that take place on it


class Sums(NamedTuple):
    first: Array
    second: Array


def _distinct(ordered: Array) -> Array:
    return np.asarray(ordered[np.diff(ordered, prepend=NEVER // 2) > 0])


def _slices(ordered: Array, values: Array) -> list[slice]:
    """Where each of the values lies."""
    starts, ends = np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right")
    return list(map(slice, starts.tolist(), ends.tolist()))


@dataclass(frozen=True)
class Timeline:
    rows: pd.DataFrame
    day: Array
    call_day: Array
    booked_day: Array
    settled: Array  # it has an outcome
    missed: Array
    reached: Array  # the patient confirmed it by phone
    # The rows that questions are answered for, in order.
    asked: Array | slice = field(default_factory=lambda: slice(None))

    @classmethod
    def build(
        cls, rows: pd.DataFrame, results: pd.DataFrame, workdays: Workdays, late_cancellations: Array | None = None
    ) -> "Timeline":
        """`rows` are from `in_order_of_days`. `results` has the appointment, starts_at and result of each call."""
        day = day_numbers(rows.starts_at)
        missed = (rows.status == NO_SHOW).to_numpy(copy=True)
        if late_cancellations is not None:
            missed |= late_cancellations

        called = rows.loc[np.isin(rows.id, results.appointment), ["id", "starts_at"]].reset_index()
        called = called.merge(results, left_on=["id", "starts_at"], right_on=["appointment", "starts_at"])
        reached = np.zeros(len(rows), bool)
        reached[called["index"][called.result.isin(REACHED)]] = True
        missed[called["index"][called.result.isin(FREEING)]] = False  # they told us, whatever the agenda says

        firsts = np.flatnonzero(np.diff(day, prepend=day[:1] - 1))
        call_days = workdays.call_days(day[firsts].astype("datetime64[D]")).astype(np.int32)
        call_day = np.repeat(call_days, np.diff(firsts, append=len(day)))
        settled = missed | (rows.status == ATTENDED).to_numpy()
        return cls(rows, day, call_day, day_numbers(rows.booked_at), settled, missed, reached)

    @cached_property
    def examples(self) -> Array:
        """Outcomes worth learning from. Nobody can phone an appointment that was booked on its own day."""
        return np.asarray(self.settled & (self.booked_day < self.day))

    @cached_property
    def course(self) -> Array:
        """A number for each patient in each specialty."""
        patients, specialties = self.rows.patient.to_numpy(), self.rows.specialty.cat
        count = len(specialties.categories)
        smallest = np.min_scalar_type((int(patients.max(initial=0)) + 1) * count)  # it is three times as quick to hash
        keys = patients.astype(smallest) * count + specialties.codes.to_numpy(smallest)
        return np.asarray(pd.factorize(keys)[0], np.int32)

    @cached_property
    def cancelled(self) -> Array:
        return np.asarray(self.rows.status == CANCELLED)

    @cached_property
    def cancelled_day(self) -> Array:
        return day_numbers(self.rows.cancelled_at)

    def asked_on(self, call_day: Array | int) -> "Timeline":
        """The same appointments as earlier calls see them. `call_day` must stay in order."""
        return replace(self, call_day=np.minimum(self.call_day, call_day).astype(np.int32))

    def asked_about(self, rows: Array) -> "Timeline":
        return replace(self, asked=rows)

    def places(self, rows: Array) -> Array:
        """Where the answers for these rows lie. They must be among those asked about."""
        if isinstance(self.asked, slice):
            return rows
        places = np.searchsorted(self.asked, rows)
        assert (self.asked[places] == rows).all()
        return places

    def stood(self, rows: Array, morning: Array | int) -> Array:
        """Which of these were booked as that day began. A cancellation without a date counts as an early one."""
        gone = (self.cancelled[rows] & (self.cancelled_day[rows] < morning)) | (
            self.rows.status.array[rows] == WITHDRAWN
        )
        return np.asarray((self.booked_day[rows] < morning) & ~gone)

    @cached_property
    def _walk(self) -> list[Step]:
        days = np.union1d(_distinct(self.day), _distinct(self.call_day))
        return list(map(Step, days.tolist(), _slices(self.call_day[self.asked], days), _slices(self.day, days)))

    def tally(self, keys: Array, first: Array, second: Array, half_life: float = np.inf) -> Sums:
        """Two counts over the earlier rows that share each row's key, halved every `half_life` days."""
        # Both travel as one complex number, as np.add.at is fast in one dimension only.
        # Old values are not faded: new ones enter magnified.
        pairs, kinds = np.array([0, 1, 1j, 1 + 1j]), first + np.int8(2) * second
        sums, asked = np.zeros(int(keys.max(initial=0)) + 1, np.complex128), keys[self.asked]
        answers, origin = np.empty(len(asked), np.complex64), self._walk[0].day if self._walk else 0
        for day, phoned, held in self._walk:
            if (day - origin) / half_life > 200:
                sums *= 2 ** ((origin - day) / half_life)
                origin = day
            magnify = np.float64(2 ** ((day - origin) / half_life))
            answers[phoned] = sums.take(asked[phoned]) * (1 / magnify)
            np.add.at(sums, keys[held], (pairs * magnify).take(kinds[held]))
        return Sums(answers.real, answers.imag)

    def last_day(self, keys: Array, counted: Array) -> Array:
        """The day of the latest earlier counted row with each row's key, or NaN."""
        latest, asked = np.full(keys.max(initial=0) + 1, np.nan, np.float32), keys[self.asked]
        answers = np.empty(len(asked), np.float32)
        for day, phoned, held in self._walk:
            answers[phoned] = latest.take(asked[phoned])
            latest[keys[held][counted[held]]] = day
        return answers

    def run_of_misses(self, keys: Array) -> Array:
        """On how many days running the earlier rows with each row's key were missed."""
        runs, asked = np.zeros(keys.max(initial=0) + 1, np.float32), keys[self.asked]
        answers, came = np.empty(len(asked), np.float32), self.settled & ~self.missed
        for _, phoned, held in self._walk:
            answers[phoned] = runs.take(asked[phoned])
            runs[keys[held][self.missed[held]]] += 1
            runs[keys[held][came[held]]] = 0
        return answers

    def cancellations(self, keys: Array, days: int) -> Array:
        """How many rows with each row's key were cancelled in the days before its call day. No date is their own."""
        rows = np.flatnonzero(self.cancelled & ~self.missed)
        when = np.where(self.cancelled_day[rows] == NEVER, self.day[rows], self.cancelled_day[rows])
        order = np.argsort(when)
        theirs, when, asked = keys[rows[order]], when[order], keys[self.asked]
        counts, answers = np.zeros(keys.max(initial=0) + 1, np.float32), np.zeros(len(asked), np.float32)
        for day, phoned, _ in self._walk if len(rows) else ():
            recent = theirs[slice(*when.searchsorted(np.array([day - days, day], when.dtype)))]
            np.add.at(counts, recent, np.float32(1))
            answers[phoned] = counts.take(asked[phoned])
            counts[recent] = 0
        return answers

    def same_day(self, keys: Array, counted: Array) -> Array:
        """How many counted rows share each row's key and day. A row always counts itself."""
        counts, answers = np.zeros(keys.max(initial=0) + 1, np.float32), np.empty(len(keys), np.float32)
        for _, _, held in self._walk:
            ones = counted[held].astype(np.float32)
            np.add.at(counts, keys[held], ones)
            answers[held] = counts.take(keys[held]) + 1 - ones
            counts[keys[held]] = 0
        return answers[self.asked]
