"""Every feature by name, and how it follows from the facts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from noshow_batch.arrays import Array
from noshow_batch.model.facts import Facts
from noshow_batch.model.timeline import GROUPS


class Feature(NamedTuple):
    reason: str | None  # features with the same reason are explained together
    value: Callable[[Facts], Array]


def _logit(rate: Array) -> Array:
    rate = rate.clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(rate / (1 - rate)))


def _fact(name: str, reason: str | None, low: float = -np.inf, high: float = np.inf) -> Feature:
    """A fact held between two knots, which makes one piece of a piecewise-linear curve."""
    return Feature(reason, lambda facts: facts[name].clip(low, high))


def _groups_after_a_miss(facts: Facts) -> Array:
    """Where and with whom matter less once a patient has begun to stay away."""
    excess = sum(np.where(np.isnan(own := facts[f"{name}_excess"]), 0, own) for name in GROUPS)
    return np.asarray(excess * facts["run_of_misses"].clip(max=1))


# A stored version names its features, so a released name never changes its meaning: add a new one.
FEATURES = {
    "age": _fact("age", "age"),
    "age_to_5": _fact("age", "age", high=5),
    "age_to_18": _fact("age", "age", high=18),
    "age_from_65": _fact("age", "age", low=65),
    "distance_to_100_km": _fact("distance_km", "distance", high=100),
    "hour": _fact("hour", "hour"),
    "hour_from_16": _fact("hour", "hour", low=16),
    "first_visit": _fact("first_visit", "first_visit"),
    "days_since_last_to_365": _fact("days_since_last", "gap", high=365),
    "previous_no_shows_to_6": _fact("previous_no_shows", "history", high=6),
    "patient_rate": Feature("history", lambda f: _logit(f["patient_rate"]) - _logit(f["clinic_rate"])),
    "patient_visits": Feature("history", lambda f: np.log1p(f["patient_visits"])),
    "course_rate": Feature("history", lambda f: _logit(f["course_rate"]) - _logit(f["clinic_rate"])),
    "course_visits": Feature("history", lambda f: np.log1p(f["course_visits"])),
    "clinic_rate": Feature("clinic", lambda f: _logit(f["clinic_rate"])),
    "session_rate": Feature("clinic", lambda f: _logit(f["session_rate"])),
    "log_lead_days": Feature("lead", lambda f: np.log1p(f["lead_days"])),
    "lead_days_to_7": _fact("lead_days", "lead", high=7),
    "lead_days_30_to_90": _fact("lead_days", "lead", 30, 90),
    "lead_by_age": Feature("age", lambda f: np.log1p(f["lead_days"]) * (f["age"].clip(20, 60) - 40)),
    "seen_since_booking": _fact("seen_since_booking", "lead"),
    "booked_hour": _fact("booked_hour", "booked_hour"),
    "booked_hour_to_9": _fact("booked_hour", "booked_hour", high=9),
    "same_day": Feature("same_day", lambda f: np.log(f["same_day"])),
    "same_day_and_specialty": Feature("same_day", lambda f: np.log(f["same_day_and_specialty"])),
    "reminded_share": _fact("reminded_share", "history"),
    "reached": Feature(None, lambda f: f["reached"]),
    "missed_last": _fact("run_of_misses", "history", high=1),
    "missed_last_two": _fact("run_of_misses", "history", 1, 2),
    "misses_lately": _fact("misses_lately", "history", high=3),
    "cancelled_lately": _fact("cancelled_lately", "cancellations", high=2),
    "visit_type_rate": _fact("visit_type_excess", "visit_type"),
    "clinician_rate": _fact("clinician_excess", "clinician"),
    "location_rate": _fact("location_excess", "place"),
    "site_rate": _fact("site_excess", "place"),
    "groups_after_a_miss": Feature("history", _groups_after_a_miss),
    "weekday_rate": _fact("weekday_excess", "weekday"),
    "days_since_last": _fact("days_since_last", "gap"),
    "distance_km": _fact("distance_km", "distance"),
    "previous_no_shows": _fact("previous_no_shows", "history"),
}
