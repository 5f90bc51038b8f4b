"""Our lists and ranking beside UMC Utrecht's recipe, on a history that is already taken in.

python -m benchmarks.compare noshow.toml --from 2026-01-01 --refit-days 28 --calls-per-day 20
"""

import argparse
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from noshow_batch import configuration
from noshow_batch.arrays import Array
from noshow_batch.calls.rehearsal import Rehearsal, with_capacity
from noshow_batch.db import patients
from noshow_batch.db.connection import open_database
from noshow_batch.model import backtest, metrics, train
from noshow_batch.model.history import History
from noshow_batch.model.recipes import RECIPES

REST_DAYS = 7


def utrechts_features(history: History) -> pd.DataFrame:
    """Those of its published features that an export has, as they stood on the call day."""
    timeline, facts = history.timeline, history.facts
    patient = timeline.rows.patient.to_numpy(np.intp)
    misses, visits = timeline.tally(patient, timeline.missed, timeline.settled)
    _, older = timeline.asked_on(timeline.day - 14).tally(patient, timeline.missed, timeline.settled)
    table = pd.DataFrame({name: facts[name] for name in ("hour", "age", "distance_km", "same_day", "lead_days")})
    return table.assign(
        weekday=timeline.day % 7,
        misses=misses,
        visits=visits,
        miss_share=misses / visits.clip(min=1),
        last_fortnight=visits - older,
        days_since_last=np.nan_to_num(facts["days_since_last"]),
    )


def utrechts_risks(history: History, rows: Array, refit_on: list[int]) -> Array:
    timeline, features = history.timeline, utrechts_features(history)
    period, risks = np.searchsorted(refit_on, timeline.call_day[rows], "right") - 1, np.empty(len(rows))
    for number, day in enumerate(refit_on):
        known = timeline.settled & (timeline.booked_day < timeline.call_day) & (timeline.day < day)
        x = features.loc[:, features[known].nunique() > 1]
        trees = HistGradientBoostingClassifier(
            learning_rate=0.05, max_iter=300, categorical_features=x.columns.isin(["hour", "weekday"]), random_state=0
        )
        trees.fit(x[known], timeline.missed[known])
        if (period == number).any():
            risks[period == number] = trees.predict_proba(x.iloc[rows[period == number]])[:, 1]
    return risks


def utrechts_calls(bookings: pd.DataFrame, calls_a_day: int) -> pd.DataFrame:
    """The patients with the riskiest single appointment, who then rest for a week."""
    calls = bookings[:0]
    for day, agenda in bookings.sort_values("risk", ascending=False, kind="stable").groupby("call_day"):
        resting = calls.patient[calls.call_day >= day - REST_DAYS]
        calls = pd.concat([calls, agenda[~agenda.patient.isin(resting)].drop_duplicates("patient")[:calls_a_day]])
    return calls[["call_day", "patient"]]


def compare(config: Path, start: date, refit_days: int, calls_a_day: int) -> pd.DataFrame:
    configured = configuration.load(config)
    with open_database(configured) as db:
        history, patient_ids = train.load_history(db, configured), patients.ids(db)
    refits = backtest.refit(history, RECIPES[configured.model.recipe], start, refit_days)
    rehearsal, rules = Rehearsal(history, refits, configured, start, patient_ids), configured.calls
    ours = rehearsal.seen[rehearsal.seen.in_window]
    theirs = ours.assign(risk=utrechts_risks(history, ours.row.to_numpy(), list(refits.fits)))
    rules = with_capacity(rules, calls_a_day)
    desks = {
        "ours": (ours, rehearsal.reach(rehearsal.lists(rules, None))),
        "Utrecht's": (theirs, rehearsal.reach(utrechts_calls(theirs, calls_a_day))),
        "at random": (None, rehearsal.at_random(rules)),
    }
    table = {}
    for name, (bookings, reach) in desks.items():
        table[name] = {
            "per 100 calls, in the window": reach.per_100_calls(reach.in_window),
            "in seven days": reach.per_100_calls(reach.in_week),
        }
        if bookings is not None:
            settled = bookings[history.timeline.settled[bookings.row]]
            y, p = history.timeline.missed[settled.row], settled.risk.to_numpy()
            table[name] |= {"appointments": len(y), "AUC": metrics.auc(y, p), "log loss": metrics.log_loss(y, p)}
    return pd.DataFrame(table).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--from", dest="start", type=date.fromisoformat, required=True)
    parser.add_argument("--refit-days", type=int, default=28)
    parser.add_argument("--calls-per-day", type=int, default=20)
    given = parser.parse_args()
    print(compare(given.config, given.start, given.refit_days, given.calls_per_day).round(3).to_string())
