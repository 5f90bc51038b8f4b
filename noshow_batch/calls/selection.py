"""Who is listed."""

import hashlib
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noshow_batch.settings import Calls
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, REACHED, WITHDRAWN, fold

PILOT_THRESHOLD, LEAST_FLAGGED, THRESHOLD_DAYS = 0.3, 0.2, 28


def booked_on(appointments: pd.DataFrame, run_date: date, today: date) -> pd.Series:
    """Which of the coming appointments stood on the morning of `run_date`, whatever became of them."""
    next_day, tomorrow = (pd.Timestamp(day) + pd.Timedelta(days=1) for day in (run_date, today))
    cancelled_later = (appointments.status == CANCELLED) & appointments.cancelled_at.between(next_day, tomorrow, "left")
    # A booking date that has not come yet is a typing error, and must not hide the appointment.
    booked_later = appointments.booked_at >= next_day if run_date != today else False
    return (appointments.status.isin([BOOKED, *OUTCOMES]) | cancelled_later) & np.logical_not(booked_later)


def default_threshold(recent_risks: NDArray[np.float64]) -> float:
    """The pilot's, lowered where it would flag under a fifth of recent appointments."""
    if not len(recent_risks):
        return PILOT_THRESHOLD
    fifth_highest = np.quantile(recent_risks, 1 - LEAST_FLAGGED, method="lower")
    return min(PILOT_THRESHOLD, float(np.floor(fifth_highest * 1000) / 1000) or float(fifth_highest))


def in_control_group(patient_id: str, share: float) -> bool:
    """A draw that depends on the patient alone, so it is the same every night and on every machine."""
    return int.from_bytes(hashlib.sha256(f"control:{patient_id}".encode()).digest()[:8]) < share * 2**64


def quiet_pairs(calls: pd.DataFrame, events: pd.DataFrame) -> set[tuple[int, str]]:
    """The patients and specialties to leave alone.

    `calls` are the results of the last `quiet_days`. `events` are the same patients' appointments.
    """
    calls = calls[calls.result.isin(REACHED)]
    pairs = calls.merge(events, on="patient", suffixes=("", "_now"))
    missed_since = pairs.missed & (pairs.starts_at_now >= pairs.run_date)
    given_up = (pairs.id == pairs.appointment) & (pairs.result == "cancelled") & (pairs.status == WITHDRAWN)
    moved_since = (pairs.specialty == pairs.specialty_now) & (pairs.moved_in > pairs.last_export) & ~given_up
    key = ["patient", "specialty", "run_date"]
    ended = set(pairs.loc[missed_since | moved_since, key].itertuples(index=False, name=None))
    return {call[:2] for call in calls[key].itertuples(index=False, name=None) if call not in ended}


def select(window: pd.DataFrame, threshold: float | None, quiet: set[tuple[int, str]], rules: Calls) -> pd.DataFrame:
    """Add flagged, held_back, arm, listed and position. With no threshold, everyone is flagged.

    A patient who is `already_called` from this date's list stays on it.
    """
    scores = window.sort_values(["probability", "starts_at", "id"], ascending=[False, True, True])
    flagged = scores.probability >= threshold if threshold is not None else pd.Series(True, scores.index)
    excluded_types = set(map(fold, rules.exclude_visit_types))
    excluded = scores.visit_type.isin(
        [name for name in scores.visit_type.dropna().unique() if fold(name) in excluded_types]
    )
    barred = {"deceased": scores.deceased, "do_not_call": scores.do_not_call, "visit_type": excluded}
    allowed = ~(scores.deceased | scores.do_not_call | excluded)
    control = np.array(
        [in_control_group(patient, rules.control_share) for patient in scores.patient_id.tolist()]
        if rules.control_share
        else False
    )
    resting = np.array(
        [pair in quiet for pair in zip(scores.patient.tolist(), scores.specialty.tolist(), strict=True)], bool
    )

    wanted = scores[allowed & ((flagged & ~control & ~resting) | scores.already_called)].drop_duplicates("patient")
    room = len(wanted) if rules.max_per_day is None else rules.max_per_day - wanted.already_called.sum()
    leads = wanted[wanted.already_called | ((~wanted.already_called).cumsum() <= room)]
    listed = allowed & scores.patient.isin(leads.patient)

    held = barred | {"control": control, "quiet": resting, "below_cut": True}
    reason = pd.Series(
        np.select([np.broadcast_to(np.asarray(rule, bool), len(scores)) for rule in held.values()], list(held), ""),
        scores.index,
    )
    arm = pd.Series(np.where(control, "control", "call"), scores.index)
    return scores.assign(
        flagged=flagged,
        listed=listed,
        position=pd.Series(range(1, len(leads) + 1), leads.index, dtype="float64"),
        held_back=reason.where(flagged & ~listed),
        arm=arm.where(flagged & allowed & (rules.control_share > 0)),
    )
