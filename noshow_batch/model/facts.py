"""What was known about each appointment on the morning of its call day. NaN is "not known"."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch import memory
from noshow_batch.arrays import Array
from noshow_batch.exports.totals import is_total_at_export
from noshow_batch.model.timeline import GROUPS, NEVER, Timeline

Facts = dict[str, Array]


class Memory(NamedTuple):
    half_life: int  # in days
    imagined: int  # appointments that pull a rate towards the clinic's


class Rate(NamedTuple):
    value: Array
    visits: Array


RATES = {"clinic": Memory(30, 15), "session": Memory(14, 10), "patient": Memory(180, 3), "course": Memory(90, 3)}
GROUP_HALF_LIFE, IMAGINED_MISSES = 365, 7
LATELY_DAYS = 7  # the length of a spell of illness or of trouble
OWN_COLUMNS = ["starts_at", "booked_at", "age", "distance_km", "first_visit", "previous_no_shows", "days_since_last"]
USUAL_RATE = 2 / 15  # where the clinic's own rate starts


def describe(timeline: Timeline) -> Facts:
    """Of the rows that the timeline is asked about."""
    asked, patient, course = timeline.asked, timeline.rows.patient.to_numpy(), timeline.course
    memory.give_back(len(patient))
    rows, day, booked_day = (
        timeline.rows[OWN_COLUMNS].iloc[asked],
        timeline.day[asked].astype(np.float32),
        timeline.booked_day[asked],
    )
    is_afternoon = _seconds_of_day(timeline.rows.starts_at) >= 12 * 3600
    session = 2 * timeline.rows.specialty.cat.codes.to_numpy(np.int32) + is_afternoon

    misses, visits = timeline.tally(patient, timeline.missed, timeline.settled)
    last_visit = timeline.last_day(patient, timeline.settled)
    booked_day = np.where(booked_day == NEVER, np.float32("nan"), booked_day.astype(np.float32))
    # A cancellation without a date may have come after the call, so that appointment still counts.
    cancelled_day = timeline.cancelled_day
    standing = (timeline.booked_day < timeline.call_day) & (
        (cancelled_day == NEVER) | (cancelled_day >= timeline.call_day)
    )
    supplied_misses = timeline.rows.previous_no_shows.to_numpy(np.float32)
    trusted = not is_total_at_export(supplied_misses, timeline.missed)  # files too small to tell add up
    return {
        "age": rows.age.to_numpy(np.float32),
        "distance_km": rows.distance_km.to_numpy(),
        "hour": np.floor(_hours(rows.starts_at)),
        "first_visit": _supplied_or(rows.first_visit, visits == 0),
        "previous_no_shows": _supplied_or(rows.previous_no_shows, misses) if trusted else misses.copy(),
        "days_since_last": _supplied_or(rows.days_since_last, day - last_visit),
        "lead_days": np.maximum(day - booked_day, 0),
        "booked_hour": _hours(rows.booked_at),
        "seen_since_booking": np.where(np.isnan(booked_day), booked_day, last_visit > booked_day),
        "same_day": timeline.same_day(patient, standing),
        "same_day_and_specialty": timeline.same_day(course, standing),
        "reached": timeline.reached[asked],
        **_rates(timeline, patient, course, session),
        **_lately(timeline, patient),
        **{f"{name}_excess": _excess(timeline, timeline.rows[name].cat.codes.to_numpy()) for name in GROUPS},
        "weekday_excess": _excess(timeline, (timeline.day % 7).astype(np.int8)),
    }


def _lately(timeline: Timeline, patient: Array) -> Facts:
    """How the patient's treatment has been going."""
    return {
        "run_of_misses": timeline.run_of_misses(timeline.course),
        "misses_lately": timeline.tally(timeline.course, timeline.missed, timeline.settled, LATELY_DAYS).first,
        "cancelled_lately": timeline.cancellations(patient, LATELY_DAYS),
    }


def _excess(timeline: Timeline, codes: Array) -> Array:
    """The logarithm of each row's group's no-shows, over what the rate of all rows with a group would give.

    So a column that is only filled in when the patient arrives gives nothing away. A code of -1 is a blank.
    """
    if codes.max(initial=0) <= 0:
        return np.broadcast_to(np.float32("nan"), len(codes[timeline.asked]))
    counted = timeline.examples & (codes >= 0)
    missed = timeline.missed & counted
    misses, visits = timeline.tally(np.zeros_like(codes), missed, counted, GROUP_HALF_LIFE)
    usual = misses / visits.clip(min=1)
    misses, visits = timeline.tally(codes.astype(np.int32) + 1, missed, counted, GROUP_HALF_LIFE)
    excess = np.log((misses + IMAGINED_MISSES) / (visits * usual + IMAGINED_MISSES))
    return np.where(codes[timeline.asked] >= 0, excess, np.float32("nan"))


def _rates(timeline: Timeline, patient: Array, course: Array, session: Array) -> Facts:
    counted = timeline.examples
    missed = timeline.missed & counted

    def rate(name: str, keys: Array, usual: Array | float) -> Rate:
        half_life, imagined = RATES[name]
        misses, visits = timeline.tally(keys, missed, counted, half_life)
        return Rate((misses + imagined * usual) / (visits + imagined), visits.copy())

    clinic = rate("clinic", np.zeros(len(patient), np.int8), USUAL_RATE).value
    own, in_course = rate("patient", patient, clinic), rate("course", course, clinic)
    reminded = np.zeros(len(clinic), np.float32)
    if timeline.reached.any():
        reminded = timeline.tally(patient, timeline.reached & counted, counted, RATES["patient"].half_life).first
    return {
        "clinic_rate": clinic,
        "session_rate": rate("session", session, clinic).value,
        "patient_rate": own.value,
        "patient_visits": own.visits,
        "course_rate": in_course.value,
        "course_visits": in_course.visits,
        "reminded_share": reminded / (own.visits + RATES["patient"].imagined),
    }


def _hours(moments: pd.Series) -> Array:
    """Hours since midnight. Midnight itself stands for "no time given"."""
    hours = _seconds_of_day(moments).astype(np.float32) / 3600
    return np.where((hours == 0) | moments.isna().to_numpy(), np.float32("nan"), hours)


def _seconds_of_day(moments: pd.Series) -> Array:
    seconds = moments.to_numpy("datetime64[s]").view(np.int64)
    midnights = seconds // 86400  # several times as fast as %
    midnights *= 86400
    return np.asarray(np.subtract(seconds, midnights, out=midnights))


def _supplied_or(supplied: pd.Series, derived: Array) -> Array:
    values = supplied.to_numpy(np.float32)
    return np.where(np.isnan(values), derived, values)
