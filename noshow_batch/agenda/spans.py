"""The days and specialties that an export covers."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from noshow_batch.arrays import Mask
from noshow_batch.db.schema import Export, Json


@dataclass(frozen=True)
class Span:
    """Every day from the export's first to its last, in each specialty that it has."""

    specialties: frozenset[str]
    first_day: date
    last_day: date

    @classmethod
    def of(cls, export: Export) -> "Span":
        days = [date.fromisoformat(day) for ends in export.spans.values() for day in ends]
        return cls(frozenset(export.spans), min(days, default=date.max), max(days, default=date.min))

    def covers(self, rows: pd.DataFrame) -> Mask:
        days = rows.starts_at.to_numpy("datetime64[D]")
        within = (days >= np.datetime64(self.first_day)) & (days <= np.datetime64(self.last_day))
        return np.asarray(within & rows.specialty.isin(self.specialties).to_numpy())

    def overlaps(self, other: "Span") -> bool:
        same_days = self.first_day <= other.last_day and other.first_day <= self.last_day
        return same_days and bool(self.specialties & other.specialties)


def measure(rows: pd.DataFrame) -> Json:
    """Each specialty's first and last day, as `Export.spans` keeps them."""
    ends = rows.groupby("specialty", observed=True).starts_at.agg(["min", "max"])
    return {name: [f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"] for name, first, last in ends.itertuples()}
