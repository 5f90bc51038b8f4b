"""How many slots are lost, and where."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.model.metrics import Interval, z_for_many
from noshow_batch.model.timeline import Timeline, day_number, to_date
from noshow_batch.moments import have_times
from noshow_batch.vocabulary import NO_SHOW, OUTCOMES

RECENT_DAYS, LEAST_APPOINTMENTS, LEAST_PATIENTS = 365, 30, 5
LEAST_WEEKS, A_MONDAY = 6, day_number(date(2024, 1, 1))
HOURS = ([0, 10, 12, 15, 18, 24], ["< 10 h", "10–12 h", "12–15 h", "15–18 h", "≥ 18 h"])


@dataclass(frozen=True)
class Group:
    name: str | int
    appointments: int
    rate: float
    interval: Interval
    stands_out: int  # 1 above the whole, -1 below it, 0 within chance


@dataclass(frozen=True)
class Losses:
    first: date
    last: date
    appointments: int  # attended or no-show, as the documented query counts them
    no_shows: int
    weeks: int  # with appointments
    late_cancellations: int
    recent_rate: float
    by: dict[str, list[Group]]  # over the last year, the worst first

    @property
    def rate(self) -> float:
        return self.no_shows / self.appointments

    @property
    def rate_with_late(self) -> float:
        return (self.no_shows + self.late_cancellations) / (self.appointments + self.late_cancellations)

    @property
    def a_week(self) -> float | None:
        return self.no_shows / self.weeks if self.weeks >= LEAST_WEEKS else None


def measure(timeline: Timeline, wanted: Array, before: date) -> Losses | None:
    wanted = wanted & (timeline.day < day_number(before))
    held = wanted & timeline.rows.status.isin(OUTCOMES).to_numpy()
    if not held.any():
        return None
    days = timeline.day[held]
    rows = timeline.rows[held & (timeline.day > days[-1] - RECENT_DAYS)]
    is_timed = have_times(rows.starts_at)
    columns = {name: rows[name] for name in ("clinician", "site", "location", "visit_type")}
    columns["hour"] = pd.cut(rows.starts_at.dt.hour.where(is_timed), HOURS[0], labels=HOURS[1], right=False)
    columns["weekday"] = rows.starts_at.dt.day_of_week
    by = {name: compare(rows.status == NO_SHOW, rows.patient, column) for name, column in columns.items()}
    return Losses(
        first=to_date(days[0]),
        last=to_date(days[-1]),
        appointments=len(days),
        weeks=len(np.unique((days - A_MONDAY) // 7)),
        no_shows=int((timeline.rows.status[held] == NO_SHOW).sum()),
        late_cancellations=int((wanted & timeline.missed & timeline.cancelled).sum()),
        recent_rate=float((rows.status == NO_SHOW).mean()),
        by={name: groups for name, groups in by.items() if len(groups) > 1},
    )


def compare(missed: pd.Series, patients: pd.Series, column: pd.Series) -> list[Group]:
    """A patient's sessions count as one cluster, and the intervals allow for the number of groups."""
    counts = missed.groupby([column, patients], observed=True).agg(["sum", "size"])
    whole = missed[column.notna()].mean()
    groups = [
        (name, own)
        for name, own in counts.groupby(level=0, observed=True)
        if own["size"].sum() >= LEAST_APPOINTMENTS and len(own) >= LEAST_PATIENTS
    ]
    found, usual_clustering = [], _clustering(counts, whole)
    for name, own in groups:
        size = int(own["size"].sum())
        rate = float(own["sum"].sum() / size)
        low, high = _interval(own, rate, usual_clustering, z_for_many(len(groups)))
        label = name if isinstance(name, str) else int(str(name))
        found.append(Group(label, size, rate, Interval(low, high), int(low > whole) - int(high < whole)))
    return sorted(found, key=lambda group: -group.rate)


def _interval(own: pd.DataFrame, rate: float, usual_clustering: float, z: float) -> tuple[float, float]:
    """Wilson's, on as many independent appointments as the group's are worth."""
    size = own["size"].sum() / max(_clustering(own, rate), usual_clustering, 1)
    centre = (rate + z**2 / (2 * size)) / (1 + z**2 / size)
    margin = z * np.sqrt(rate * (1 - rate) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return max(float(centre - margin), 0), min(float(centre + margin), 1)


def _clustering(counts: pd.DataFrame, rate: float) -> float:
    """How many times more the rate varies than if each appointment were another patient's."""
    independent = rate * (1 - rate) * counts["size"].sum()
    return float(((counts["sum"] - rate * counts["size"]) ** 2).sum() / independent) if independent else 1
