"""A clinic with repeat patients whose habits are known, and what its export shows on any morning."""

import numpy as np
import pandas as pd

from noshow_batch.model.history import History
from noshow_batch.model.logistic import sigmoid
from noshow_batch.model.timeline import GROUPS, Timeline, in_order_of_days
from noshow_batch.workdays import Workdays


def appointments(first_day, days, a_day=30, patients=150, seed=0):
    """Each with its true `risk`, and the `luck` that decides it: it is missed if luck < risk."""
    rng, count = np.random.default_rng(seed), days * a_day
    day = np.busday_offset(first_day, np.arange(count) // a_day, roll="forward").astype("datetime64[s]")
    patient = rng.integers(patients, size=count)
    age, habit = rng.integers(18, 86, patients), rng.normal(0, 1, patients)
    booked_at = day - rng.integers(0, 30 * 86400, count).astype("timedelta64[s]") + np.timedelta64(7, "h")
    return pd.DataFrame(
        {
            "appointment_id": [f"A{n}" for n in range(count)],
            "patient_id": [f"P{n}" for n in patient],
            "starts_at": day + rng.integers(8, 20, count).astype("timedelta64[h]"),
            "booked_at": booked_at,
            "cancelled_at": pd.Series(booked_at + (day - booked_at) // 2).where(rng.random(count) < 0.05),
            "specialty": rng.choice(["Fisioterapia", "Logopedia"], count),
            "age": age[patient],
            "risk": sigmoid(-1.1 + habit[patient] - 0.03 * (age[patient] - 50)),
            "luck": rng.random(count),
        }
    )


def export(rows, morning):
    morning = pd.Timestamp(morning)
    rows = rows[rows.booked_at < morning]
    cancelled = rows.cancelled_at < morning
    status = np.select(
        [cancelled, rows.starts_at >= morning, rows.luck < rows.risk], ["cancelled", "booked", "no_show"], "attended"
    )
    return rows.assign(status=status, cancelled_at=rows.cancelled_at.where(cancelled)).drop(columns=["risk", "luck"])


def history(rows, reached=(), workdays=None):
    """As the job would load these exported rows."""
    missing = {
        name: np.nan
        for name in ("distance_km", "first_visit", "previous_no_shows", "days_since_last")
        if name not in rows
    }
    rows = rows.assign(
        id=rows.index,
        patient=rows.patient_id.str[1:].astype(int),
        specialty=rows.specialty.astype("category"),
        **missing,
        **{name: pd.Series(rows.get(name), rows.index, dtype="str").astype("category") for name in GROUPS},
    )
    results = (
        rows.loc[list(reached), ["id", "starts_at"]].rename(columns={"id": "appointment"}).assign(result="confirmed")
    )
    return History(Timeline.build(in_order_of_days(rows), results, workdays or Workdays()))
