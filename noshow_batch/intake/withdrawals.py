"""Booked appointments that a snapshot no longer shows."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noshow_batch.intake.agenda import overtaken
from noshow_batch.vocabulary import BOOKED, OUTCOMES


@dataclass(frozen=True)
class Coverage:
    """What one file of a snapshot shows."""

    spans: pd.DataFrame  # by specialty, its `min` and `max` start
    seen: NDArray[np.int32]
    rejected: pd.DataFrame  # appointment_id, patient and starts_at, where they could be read


def find(stored: pd.DataFrame, files: list[Coverage], saved_at: datetime) -> tuple[pd.Index, str | None]:
    """The rows of `stored` to withdraw, and a note if the export looks partial."""
    spans = pd.concat([file.spans for file in files]).groupby(level=0).agg({"min": "min", "max": "max"})
    spans = spans.reindex(stored.specialty.cat.categories).to_numpy("datetime64[D]")[stored.specialty.cat.codes]
    days = stored.starts_at.to_numpy("datetime64[D]")
    covered = (days >= spans[:, 0]) & (days <= spans[:, 1])
    shown = np.isin(stored.id, np.concatenate([file.seen for file in files]), kind="table")
    gone = stored[covered & ~shown & (stored.status == BOOKED)]
    gone = gone[(gone.exported_at <= saved_at) & ~overtaken(stored, gone, saved_at) & ~_rejected(gone, files)]
    if gone.empty:
        return gone.index, None

    gone_days = gone.starts_at.dt.normalize()
    lost = gone_days.value_counts()
    live = pd.Series(days[covered & stored.status.isin([BOOKED, *OUTCOMES])]).value_counts()[lost.index]
    # Past outcomes that an agenda leaves out were not withdrawn, so `live` counts them as still there.
    emptied = lost.index[lost > live / 2]
    if emptied.empty:
        return gone.index, None
    # The far end of any agenda has days with one or two appointments; those must not hold up the rest.
    partial = (lost[emptied] >= 3).any()
    note = (
        f"more than half of {emptied.min():%Y-%m-%d} is missing, so the export is probably partial and nothing was "
        f"withdrawn{'' if partial else ' on such days'}. "
        'If exports hold only changes, set mode = "changes" under [source]'
    )
    return gone.index[:0] if partial else gone.index[~gone_days.isin(emptied)], note


def _rejected(gone: pd.DataFrame, files: list[Coverage]) -> pd.Series:
    """Those that a rejected row may be: by its id, else its patient, else its start."""
    rejected = pd.concat([file.rejected for file in files])
    nameless = rejected[rejected.appointment_id.isna()]
    return (
        gone.appointment_id.isin(rejected.appointment_id.dropna())
        | gone.patient.isin(nameless.patient)
        | gone.starts_at.isin(nameless.starts_at[nameless.patient.isna()])
    )
