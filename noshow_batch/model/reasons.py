"""Why an appointment's risk is high: its largest upward contributions, with the facts to word them."""

from typing import Any

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.model.facts import Facts
from noshow_batch.model.features import FEATURES
from noshow_batch.model.fitting import Model
from noshow_batch.model.timeline import Timeline

MOST_REASONS, RECENT_VISITS = 3, 10
# The fact that each reason quotes.
QUOTED = {
    "age": "age",
    "distance": "distance_km",
    "hour": "hour",
    "gap": "days_since_last",
    "lead": "lead_days",
    "first_visit": "first_visit",
    "history": "previous_no_shows",
    "same_day": "same_day",
    "booked_hour": "booked_hour",
}
RECENT = ("recent_misses", "recent_late", "recent_visits", "all_late")
Reason = dict[str, Any]


def contributions(model: Model, x: Array) -> dict[str, Array]:
    """What each group of features adds to the log odds of an average appointment."""
    terms = model.fit.weights[:, None] * model.fit.scaler.apply(x.astype(np.float64))
    groups = np.array([FEATURES[name].reason for name in model.recipe.features])
    return {group: terms[groups == group].sum(axis=0) for group in dict.fromkeys(groups) if group}


def explain(model: Model, x: Array, facts: Facts) -> list[list[Reason]]:
    """`facts` are those of the same rows as `x`."""
    groups = contributions(model, x)
    names, sizes = list(groups), np.array(list(groups.values())).T
    quoted = {name: values.tolist() for name, values in facts.items() if name in (*QUOTED.values(), *RECENT)}
    largest = np.argsort(-sizes, axis=1, kind="stable")[:, :MOST_REASONS].tolist()
    return [
        [_reason(names[group], size[group], quoted, row) for group in top if size[group] > 1e-9]
        for row, (top, size) in enumerate(zip(largest, sizes.tolist(), strict=True))
    ]


def recent_outcomes(timeline: Timeline, rows: Array) -> Facts:
    """Each row's patient's last few outcomes before its call day. A late cancellation is told from a no-show."""
    patient = timeline.rows.patient.to_numpy()
    cancelled = timeline.cancelled
    facts = {name: np.zeros(len(rows)) for name in RECENT}
    for call_day in np.unique(timeline.call_day[rows]):
        asked = timeline.call_day[rows] == call_day
        theirs = np.isin(patient, patient[rows[asked]], kind="table")
        past = np.flatnonzero(theirs & timeline.settled & (timeline.day < call_day))
        outcomes = pd.DataFrame(
            {
                "recent_misses": timeline.missed[past] & ~cancelled[past],
                "recent_late": cancelled[past],
                "recent_visits": 1,
            },
            patient[past],
        )
        counts = outcomes.groupby(level=0).tail(RECENT_VISITS).groupby(level=0).sum()
        counts["all_late"] = outcomes.recent_late.groupby(level=0).sum()
        for name, values in counts.reindex(patient[rows[asked]], fill_value=0).items():
            facts[name][asked] = values
    return facts


def _reason(name: str, size: float, facts: dict[str, list[float]], row: int) -> Reason:
    reason: Reason = {"reason": name, "contribution": size}
    if name in QUOTED and not np.isnan(value := facts.get(QUOTED[name], [np.nan] * (row + 1))[row]):
        reason["value"] = round(value) if name == "distance" else int(value)
    if name == "history" and "recent_visits" in facts:
        reason |= {"misses": int(facts["recent_misses"][row]), "visits": int(facts["recent_visits"][row])}
        if facts["all_late"][row]:  # the count of no-shows may hold them
            reason.pop("value", None)
            reason["late_cancellations"] = int(facts["recent_late"][row])
    return reason
