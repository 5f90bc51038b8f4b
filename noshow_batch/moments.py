"""What the times in an appointment's row mean."""

from datetime import date, datetime, time

import pandas as pd


def midnight(day: date) -> datetime:
    """With which the day begins."""
    return datetime.combine(day, time())


def has_time(start: datetime) -> bool:
    """Midnight stands for "no time given"."""
    return start.time() != time()


def have_times(starts: pd.Series) -> pd.Series:
    return starts > starts.dt.normalize()


def was_recorded_ahead(appointments: pd.DataFrame) -> pd.Series:
    """Last changed by an export from before its day. An outcome there is a clerk's mark, and not yet a fact."""
    return appointments.exported_at < appointments.starts_at.dt.normalize()
