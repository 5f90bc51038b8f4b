"""Measures of a set of predictions. Ours rather than scikit-learn's, whose import alone takes a second."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array

Z_95 = 1.96


class Interval(NamedTuple):
    low: float
    high: float


class Roc(NamedTuple):
    false_positive: Array
    true_positive: Array


@dataclass(frozen=True)
class Confusion:
    threshold: float
    tp: int
    fn: int
    fp: int
    tn: int

    @classmethod
    def at(cls, threshold: float, y: Array, p: Array) -> "Confusion":
        tn, fp, fn, tp = np.bincount(2 * y.astype(np.intp) + (p >= threshold), minlength=4).tolist()
        return cls(threshold, tp, fn, fp, tn)

    @property
    def clinical(self) -> dict[str, float | None]:
        tp, fn, fp, tn = self.tp, self.fn, self.fp, self.tn
        return {
            "accuracy": share(tp + tn, tp + fn + fp + tn),
            "sensitivity": share(tp, tp + fn),
            "specificity": share(tn, tn + fp),
            "ppv": share(tp, tp + fp),
            "npv": share(tn, tn + fn),
        }


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _placements(own: Array, others: Array) -> Array:
    """For each of `own`, the share of `others` below it; a tie counts half."""
    others = np.sort(others)
    return np.asarray((np.searchsorted(others, own) + np.searchsorted(others, own, "right")) / (2 * len(others)))


def auc(y: Array, p: Array) -> float | None:
    return float(_placements(np.sort(p[y]), p[~y]).mean()) if 0 < y.sum() < len(y) else None


def auc_interval(y: Array, p: Array, patients: Array) -> Interval | None:
    """DeLong's 95% interval, with each patient's appointments as one cluster."""
    if (area := auc(y, p)) is None:
        return None
    influence = np.empty(len(y))
    influence[y] = (_placements(p[y], p[~y]) - area) / y.sum()
    influence[~y] = (1 - _placements(p[~y], p[y]) - area) / (~y).sum()
    margin = Z_95 * float(np.linalg.norm(np.bincount(patients, influence)))
    return Interval(max(area - margin, 0), min(area + margin, 1))


def log_loss(y: Array, p: Array) -> float:
    return float(-np.log(np.where(y, p, 1 - p).clip(1e-15)).mean())


def roc(y: Array, p: Array) -> Roc:
    """False and true positive rates at up to 200 thresholds."""
    cuts = np.append(np.inf, np.unique(np.quantile(p, np.linspace(0, 1, 200)))[::-1])
    false, true = (1 - np.searchsorted(np.sort(part), cuts) / len(part) for part in (p[~y], p[y]))
    return Roc(false, true)


def calibration(y: Array, p: Array, bins: int = 10) -> pd.DataFrame:
    """Predicted and observed rates in equal groups, from the lowest risk to the highest."""
    groups = np.array_split(np.argsort(p, kind="stable"), min(bins, len(p)))
    return pd.DataFrame([(len(g), p[g].mean(), y[g].mean()) for g in groups], columns=["rows", "predicted", "observed"])


def caught_in_top_fifth(y: Array, p: Array, days: Array) -> float | None:
    shuffled = pd.DataFrame({"p": p, "day": days, "y": y}).sample(frac=1, random_state=0)  # ties fall at random
    top = shuffled.groupby("day").p.rank(ascending=False, method="first", pct=True) <= 0.2
    return share(shuffled.y[top].sum(), y.sum())


def summary(y: Array, p: Array) -> dict[str, float | None]:
    return {
        "rows": len(y),
        "no_shows": int(y.sum()),
        "auc": auc(y, p),
        "log_loss": log_loss(y, p),
        "predicted_over_observed": share(p.sum(), y.sum()),
    }


def z_for_many(count: int) -> float:
    """For so many intervals that all hold together 95 times in 100."""
    return NormalDist().inv_cdf(1 - 0.025 / max(count, 1))
