"""Who is listed."""

import hashlib
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array, Mask
from noshow_batch.moments import was_recorded_ahead
from noshow_batch.settings import Calls
from noshow_batch.vocabulary import BOOKED, CANCELLED, NO_SHOW, OUTCOMES, fold

PILOT_THRESHOLD, LEAST_FLAGGED, THRESHOLD_DAYS = 0.3, 0.2, 28
TIE = 1e-12


class Earlier(NamedTuple):
    """The patients of this date's list, as it was last written."""

    printed: set[int]
    called: set[int]


class Choice(NamedTuple):
    """Each array is in the order of `window`, which has the riskiest appointment first."""

    window: pd.DataFrame
    held_back_by: dict[str, Mask]  # in the order of vocabulary.HELD_BACK
    allowed: Mask  # no mark or visit type is against it
    flagged: Mask
    value: Array  # of the call to its patient
    candidates: Array  # the place of each wanted patient's riskiest appointment, the best call first
    leads: Array  # those of them that there is room for
    listed: Mask


def choose(window: pd.DataFrame, threshold: float | None, rules: Calls, resting: pd.Series, earlier: Earlier) -> Choice:
    """`window` is from `db.lists.window`, with a `probability` and the fields of `worth.Worth`.

    A patient who was called from this date's list stays on it. So does one who was printed, if the settings allow.
    """
    window = window.take(np.lexsort((window.id, window.starts_at, -window.probability.to_numpy(float))))
    patients = window.patient.to_numpy()
    against = {
        "deceased": window.deceased.to_numpy(bool),
        "do_not_call": window.do_not_call.to_numpy(bool),
        "visit_type": has_excluded_type(window.visit_type, rules.exclude_visit_types).to_numpy(),
        "control": np.array([in_control_group(name, rules.control_share) for name in window.patient_id.tolist()], bool),
        "quiet": resting.reindex(window.index).to_numpy(bool),
    }
    allowed = ~(against["deceased"] | against["do_not_call"] | against["visit_type"])
    flagged = is_flagged(window.probability.to_numpy(float), threshold)
    called = np.isin(patients, list(earlier.called))
    stays = np.isin(patients, list(earlier.printed)) & (rules.threshold is None)
    is_due = (flagged | stays | is_by_capacity(rules)) & ~against["control"] & ~against["quiet"]
    wanted = np.flatnonzero(allowed & (called | is_due))

    value = _by_patient(np.where(allowed & ~against["quiet"], window.worth, 0), patients)
    riskiest = wanted[np.unique(patients[wanted], return_index=True)[1]]
    candidates = riskiest[np.argsort(-value[riskiest], kind="stable")]
    leads = candidates[have_room(patients[candidates], earlier, rules.max_per_day)]
    listed = allowed & np.isin(patients, patients[leads])
    return Choice(window, against, allowed, flagged, value, candidates, leads, listed)


def select(
    window: pd.DataFrame, threshold: float | None, rules: Calls, resting: pd.Series, earlier: Earlier
) -> pd.DataFrame:
    """What `choose` finds, as it is stored. Adds flagged, value, listed, position, held_back and arm."""
    choice = choose(window, threshold, rules, resting, earlier)
    index, against = choice.window.index, choice.held_back_by
    first_reason = np.select(list(against.values()), list(against), "below_cut")
    arm = np.where(against["control"], "control", "call")
    compared = would_be_listed(choice, rules) if is_by_capacity(rules) else choice.flagged
    return choice.window.assign(
        flagged=choice.flagged,
        value=choice.value,
        listed=choice.listed,
        position=pd.Series(range(1, len(choice.leads) + 1), index[choice.leads], dtype="float64"),
        held_back=pd.Series(first_reason, index, dtype="str").where(choice.flagged & ~choice.listed),
        arm=pd.Series(arm, index, dtype="str").where(compared & choice.allowed & (rules.control_share > 0)),
    ).sort_values("position")


def is_by_capacity(rules: Calls) -> bool:
    return rules.max_per_day is not None and rules.threshold is None


def would_be_listed(choice: Choice, rules: Calls) -> Mask:
    """One test for both arms, that no earlier call affects: worth more than the best call that had no room.

    The last call that had room would be no fair bar, as it is always of the called arm.
    """
    full_values = _by_patient(np.where(choice.allowed, choice.window.full_worth, 0), choice.window.patient.to_numpy())
    no_room = choice.candidates[rules.max_per_day :]
    return np.asarray(full_values > (choice.value[no_room[0]] if len(no_room) else -np.inf))


def _by_patient(values: Array, patients: Array) -> Array:
    """Each patient's sum. A tie goes to the one who comes first, so that no two are worth the same."""
    codes = pd.factorize(patients)[0]
    return np.asarray(np.bincount(codes, values)[codes] - TIE * codes)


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


def default_threshold(recent_risks: Array) -> float:
    """The pilot's, lowered where it would flag under a fifth of recent appointments."""
    if not len(recent_risks):
        return PILOT_THRESHOLD
    cut = float(np.quantile(recent_risks, 1 - LEAST_FLAGGED, method="lower"))
    rounded_down = float(np.floor(cut * 1000) / 1000)
    return min(PILOT_THRESHOLD, rounded_down or cut)


def is_flagged(probabilities: Array, threshold: float | None) -> Mask:
    """With no threshold, everyone is."""
    return np.ones(len(probabilities), bool) if threshold is None else np.asarray(probabilities >= threshold)


def is_chosen(specialties: pd.Series, rules: Calls) -> pd.Series:
    return specialties.isin([name for name in specialties.unique() if rules.covers(name)])


def has_excluded_type(visit_types: pd.Series, excluded: list[str] | str) -> pd.Series:
    folded = set(map(fold, excluded))
    return visit_types.isin([name for name in visit_types.dropna().unique() if fold(name) in folded])


def in_control_group(patient_id: str, share: float) -> bool:
    """A draw that depends on the patient alone, so it is the same every night and on every machine."""
    return share > 0 and int.from_bytes(hashlib.sha256(f"control:{patient_id}".encode()).digest()[:8]) < share * 2**64


def have_room(patients: Array, earlier: Earlier, max_per_day: int | None) -> Mask:
    """Those already called, and as many others as there is room for: first those already printed.

    A call that was made has used its room, even if its row has gone since.
    """
    if max_per_day is None:
        return np.ones(len(patients), bool)
    called, printed = np.isin(patients, list(earlier.called)), np.isin(patients, list(earlier.printed))
    queue = np.concatenate([patients[printed & ~called], patients[~printed & ~called]])
    return called | np.isin(patients, queue[: max(max_per_day - len(earlier.called), 0)])
