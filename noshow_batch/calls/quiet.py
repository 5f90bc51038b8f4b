"""Leaving a patient alone after a call that reached them, or three that did not."""

from datetime import date
from typing import NamedTuple

import pandas as pd

from noshow_batch.vocabulary import NO_SHOW, REACHED, UNANSWERED, WITHDRAWN

UNANSWERED_LISTS = 3


class Course(NamedTuple):
    """A patient in a specialty."""

    patient: int
    specialty: str


class Call(NamedTuple):
    course: Course
    run_date: date


def courses(calls: pd.DataFrame, appointments: pd.DataFrame, run_date: date) -> set[Course]:
    """The courses with a call that reached the patient, and that nothing since has outdated.

    `calls` are the results of the last `quiet_days`, from `db.results.of_patients`. `appointments` are the same
    patients', from `db.results.appointments_since`.
    """
    reached = calls[calls.result.isin(REACHED)]
    pairs = reached.merge(appointments, on="patient", suffixes=("", "_now"))
    outdated = _calls(pairs[_missed_since(pairs, run_date) | _moved_since(pairs)])
    return {call.course for call in _calls(reached) - outdated}


def unanswering(attempts: pd.DataFrame) -> pd.Series:
    """Patients whose last three lists went unanswered, with the last one's date. See `db.results.standing_attempts`."""
    last = attempts.groupby("patient").tail(UNANSWERED_LISTS)
    unanswered = last[last.result.isin(UNANSWERED)].groupby("patient").run_date.agg(["size", "max"])
    return unanswered["max"][unanswered["size"] == UNANSWERED_LISTS]


def _calls(rows: pd.DataFrame) -> set[Call]:
    return {Call(Course(row.patient, row.specialty), row.run_date) for row in rows.itertuples()}


def _missed_since(pairs: pd.DataFrame, run_date: date) -> pd.Series:
    return (pairs.status == NO_SHOW) & pairs.starts_at_now.between(pairs.run_date, pd.Timestamp(run_date), "left")


def _moved_since(pairs: pd.DataFrame) -> pd.Series:
    """Without ids, a withdrawal may be a move, unless it is the slot that the patient gave up in this call."""
    given_up = (pairs.id == pairs.appointment) & (pairs.result == "cancelled") & (pairs.status == WITHDRAWN)
    return (pairs.specialty == pairs.specialty_now) & (pairs.moved_in > pairs.last_export) & ~given_up
