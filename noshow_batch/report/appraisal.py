"""The figures of the report: who misses appointments, and how a model does on rows it has not seen."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.model import fitting, metrics, reasons
from noshow_batch.model.fitting import Model
from noshow_batch.model.history import History

SUBJECT_ROWS = 20_000
BANDS = {
    "age": ([-1, 17, 35, 50, 65, np.inf], ["0–17", "18–35", "36–50", "51–65", "66+"]),
    "distance_km": ([-1, 5, 15, 30, np.inf], ["≤ 5", "5–15", "15–30", "> 30"]),
    "previous_no_shows": ([-1, 0, 1, 2, np.inf], ["0", "1", "2", "3+"]),
}


@dataclass(frozen=True)
class Holdout:
    """The model's method fitted without some outcomes, and its `risk` for those."""

    rows: pd.DataFrame
    losses: tuple[float, ...]
    patients_a_day: float


def outcomes(history: History, before: date, wanted: Array, sex: pd.Categorical) -> pd.DataFrame:
    """By timeline row, the wanted outcomes and the groups that they fall in."""
    timeline, rows = history.timeline, history.outcome_rows(before)
    rows = rows[wanted[rows]]
    facts = history.facts_of(rows)
    groups = {name: pd.cut(facts[name], edges, labels=labels) for name, (edges, labels) in BANDS.items()}
    known = {
        "day": timeline.day[rows].astype("datetime64[D]").astype("datetime64[s]"),
        "call_day": timeline.call_day[rows],
    }
    return pd.DataFrame(
        known
        | groups
        | {"missed": timeline.missed[rows], "patient": timeline.rows.patient.to_numpy()[rows], "sex": sex[rows]},
        index=rows,
    )


def hold_out(history: History, model: Model, before: date, outcomes: pd.DataFrame) -> Holdout | None:
    examples = history.examples(model.recipe, before)
    if not examples.enough:
        return None
    learn, test = model.recipe.split(examples)
    fit = fitting.solve(model.recipe, examples[learn], model.l2)
    risks = pd.Series(fit.probabilities(model.recipe.uncalled(examples.x[:, test])), history.example_rows(before)[test])
    rows = outcomes.join(risks.rename("risk"), how="inner")
    if rows.missed.nunique() < 2:
        return None
    period = outcomes[outcomes.call_day.between(rows.call_day.min(), rows.call_day.max())]
    return Holdout(rows, fit.losses, float(period.groupby("call_day").patient.nunique().mean()))


def subjects(history: History, model: Model, outcomes: pd.DataFrame) -> pd.Series:
    """The odds ratio of the worst twentieth of recent appointments to the best, by all of a subject's features."""
    if outcomes.empty:
        return pd.Series(dtype=float)
    x = history.uncalled(model.recipe, outcomes.index.to_numpy()[-SUBJECT_ROWS:])
    spans = {name: np.ptp(np.quantile(own, [0.05, 0.95])) for name, own in reasons.contributions(model, x).items()}
    return pd.Series({name: np.exp(min(span, 20)) for name, span in spans.items() if span >= 0.01}, dtype=float)


def rates(outcomes: pd.DataFrame, by: str) -> pd.DataFrame:
    return outcomes.groupby(by, observed=True).missed.agg(rate="mean", rows="size")


def rate_over_time(outcomes: pd.DataFrame) -> pd.DataFrame:
    """By month; by week for a history of under half a year."""
    long = (outcomes.day.max() - outcomes.day.min()).days > 180
    days = outcomes.groupby("day").missed.agg(["sum", "size"])
    periods = days.resample("MS" if long else "W-MON", label="left", closed="left").sum()
    return periods.assign(rate=periods["sum"] / periods["size"].where(periods["size"] > 0))


def threshold_table(holdout: Holdout, in_force: float) -> list[dict[str, float | None]]:
    """The pilot's thresholds, the one in force, and those that flag from a twentieth to a half."""
    y, p = holdout.rows.missed.to_numpy(), holdout.rows.risk.to_numpy()
    highest = holdout.rows.groupby(["call_day", "patient"]).risk.max()
    useful = {*fitting.THRESHOLDS, *np.quantile(p, [0.5, 0.7, 0.9, 0.95]).round(2).tolist()}
    table = []
    for threshold in sorted({cut for cut in useful if 0 < cut <= p.max()} | {in_force}, reverse=True):
        confusion = metrics.Confusion.at(threshold, y, p)
        per_day = holdout.patients_a_day / len(highest)
        calls, caught = (highest >= threshold).sum() * per_day, confusion.tp * per_day
        table.append({"threshold": threshold, **confusion.clinical, "calls": calls, "caught": caught})
    return table


def fairness(holdout: Holdout, by: str, threshold: float) -> pd.DataFrame:
    rows = holdout.rows.assign(flagged=holdout.rows.risk >= threshold)
    table = rows.groupby(by, observed=True).agg(
        rows=("risk", "size"), flagged=("flagged", "mean"), predicted=("risk", "mean"), observed=("missed", "mean")
    )
    return table.assign(sensitivity=rows[rows.missed].groupby(by, observed=True).flagged.mean())
