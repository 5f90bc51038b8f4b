"""Which of the window's appointments are left alone, after the calls that are stored."""

from datetime import date, timedelta

import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.calls import quiet
from noshow_batch.db import results


def among(db: Session, window: pd.DataFrame, run_date: date, quiet_days: int) -> pd.Series:
    patients = window.patient.unique().tolist()
    since, yesterday = run_date - timedelta(days=quiet_days), run_date - timedelta(days=1)
    calls = results.of_patients(db, patients, since, yesterday)
    courses = quiet.courses(calls, results.appointments_since(db, calls.patient.unique().tolist(), since), run_date)
    in_course = [course in courses for course in map(quiet.Course, window.patient.tolist(), window.specialty.tolist())]
    silent = quiet.unanswering(results.standing_attempts(db, patients, date.min, yesterday))
    return (
        pd.Series(in_course, window.index, dtype=bool)
        | window.patient.isin(silent.index[silent >= pd.Timestamp(since)])
        | window.id.isin(results.given_up(db, window.id.tolist(), run_date))
    )
