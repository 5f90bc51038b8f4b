"""Who is listed."""

import hashlib
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noshow_batch.moments import was_recorded_ahead
from noshow_batch.settings import Calls
from noshow_batch.vocabulary import BOOKED, CANCELLED, NO_SHOW, OUTCOMES, fold

PILOT_THRESHOLD, LEAST_FLAGGED, THRESHOLD_DAYS = 0.3, 0.2, 28
TIE = 1e-12


class Earlier(NamedTuple):
    """The patients of this date's list, as it was last written."""

    printed: set[int]
    called: set[int]


def select(
    window: pd.DataFrame, threshold: float | None, rules: Calls, resting: pd.Series, earlier: Earlier
) -> pd.DataFrame:
    """`window` is from `db.lists.window`, with a `probability` and the fields of `worth.Worth`.

    Adds flagged, value (the patient's call's), listed, position, held_back and arm. A patient who was called from
    this date's list stays on it. So does one who was printed, if the settings allow.
    """
    window = window.sort_values(["probability", "starts_at", "id"], ascending=[False, True, True])
    resting = resting[window.index]
    barred = {
        "deceased": window.deceased,
        "do_not_call": window.do_not_call,
        "visit_type": has_excluded_type(window.visit_type, rules.exclude_visit_types),
    }
    allowed = first_reason(barred).isna()
    control = window.patient_id.map(lambda patient: in_control_group(patient, rules.control_share)).astype(bool)
    flagged = is_flagged(window.probability, threshold)
    by_capacity = rules.max_per_day is not None and rules.threshold is None
    called = window.patient.isin(earlier.called)
    stays = window.patient.isin(earlier.printed) & (rules.threshold is None)

    wanted = allowed & (called | ((flagged | stays | by_capacity) & ~control & ~resting))
    scores = window.assign(flagged=flagged, value=_by_patient(window.worth.where(allowed & ~resting, 0), window))
    candidates = scores[wanted].drop_duplicates("patient").sort_values("value", ascending=False)
    leads = within_capacity(candidates, earlier, rules.max_per_day)
    listed = allowed & window.patient.isin(leads.patient)

    held_back = first_reason(barred | {"control": control, "quiet": resting}).fillna("below_cut")
    compared = flagged
    if by_capacity:
        compared = would_be_listed(_by_patient(window.full_worth.where(allowed, 0), window), candidates.value, rules)
    arm = control.map({True: "control", False: "call"})
    return scores.assign(
        listed=listed,
        position=pd.Series(range(1, len(leads) + 1), leads.index, dtype="float64"),
        held_back=held_back.where(flagged & ~listed),
        arm=arm.where(compared & allowed & (rules.control_share > 0)),
    ).sort_values("position")


def would_be_listed(full_values: pd.Series, candidates: pd.Series, rules: Calls) -> pd.Series:
    """One test for both arms, that no earlier call affects: worth more than the best call that had no room.

    The last call that had room would be no fair bar, as it is always of the called arm.
    """
    no_room = candidates.iloc[rules.max_per_day :]
    return full_values > (no_room.iloc[0] if len(no_room) else -np.inf)


def _by_patient(values: pd.Series, window: pd.DataFrame) -> pd.Series:
    """A tie goes to the patient who comes first in the window, so that no two are worth the same."""
    return values.groupby(window.patient).transform("sum") - TIE * pd.factorize(window.patient)[0]


def booked_on(appointments: pd.DataFrame, run_date: date, today: date) -> pd.Series:
    """Which of the coming appointments stood on the morning of `run_date`, whatever became of them."""
    next_day = pd.Timestamp(run_date) + pd.Timedelta(days=1)
    tomorrow = pd.Timestamp(today) + pd.Timedelta(days=1)
    cancelled_later = (appointments.status == CANCELLED) & appointments.cancelled_at.between(next_day, tomorrow, "left")
    # A no-show that was recorded ahead is a patient who has said that they will not come.
    excused = (appointments.status == NO_SHOW) & was_recorded_ahead(appointments)
    stood = (appointments.status.isin([BOOKED, *OUTCOMES]) & ~excused) | cancelled_later
    if run_date == today:  # a booking date that has not come yet is a typing error, and must not hide the appointment
        return stood
    return stood & ~(appointments.booked_at >= next_day)


def default_threshold(recent_risks: NDArray[np.float64]) -> float:
    """The pilot's, lowered where it would flag under a fifth of recent appointments."""
    if not len(recent_risks):
        return PILOT_THRESHOLD
    cut = float(np.quantile(recent_risks, 1 - LEAST_FLAGGED, method="lower"))
    rounded_down = float(np.floor(cut * 1000) / 1000)
    return min(PILOT_THRESHOLD, rounded_down or cut)


def is_flagged(probabilities: pd.Series, threshold: float | None) -> pd.Series:
    """With no threshold, everyone is."""
    return pd.Series(True, probabilities.index) if threshold is None else probabilities >= threshold


def is_chosen(specialties: pd.Series, rules: Calls) -> pd.Series:
    return specialties.isin([name for name in specialties.unique() if rules.covers(name)])


def has_excluded_type(visit_types: pd.Series, excluded: list[str] | str) -> pd.Series:
    folded = set(map(fold, excluded))
    return visit_types.isin([name for name in visit_types.dropna().unique() if fold(name) in folded])


def in_control_group(patient_id: str, share: float) -> bool:
    """A draw that depends on the patient alone, so it is the same every night and on every machine."""
    return int.from_bytes(hashlib.sha256(f"control:{patient_id}".encode()).digest()[:8]) < share * 2**64


def within_capacity(leads: pd.DataFrame, earlier: Earlier, max_per_day: int | None) -> pd.DataFrame:
    """Those already called, and as many others as there is room for: first those already printed.

    A call that was made has used its room, even if its row has gone since.
    """
    if max_per_day is None:
        return leads
    called, printed = leads.patient.isin(earlier.called), leads.patient.isin(earlier.printed)
    queue = pd.concat([leads[printed & ~called], leads[~printed & ~called]])
    return leads[called | leads.index.isin(queue.index[: max(max_per_day - len(earlier.called), 0)])]


def first_reason(rules: dict[str, pd.Series]) -> pd.Series:
    """For each row, the name of the first rule that holds, if any."""
    holds = pd.DataFrame(rules, dtype=bool)
    return holds.idxmax(axis="columns").where(holds.any(axis="columns"))
