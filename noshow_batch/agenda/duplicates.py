"""Rows of one export that are the same appointment."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noshow_batch import stored_ids
from noshow_batch.exports import values
from noshow_batch.vocabulary import CANCELLED, OUTCOMES, fold


def one_row_each(rows: pd.DataFrame, *, changes: bool) -> pd.DataFrame:
    """One row for each appointment, in the order of their days and then of the file.

    Each has an `appointment_id`. `shares_id` tells those of a group or a series.
    """
    rows = rows.assign(appointment_id=_with_derived_ids(rows), shares_id=False)
    if len(pc.unique(pa.array(rows.appointment_id))) < len(rows):
        twins = rows[rows.appointment_id.duplicated(keep=False)]
        twins = twins.assign(day=twins.starts_at.dt.normalize())
        outdated = _outdated_changes(twins) if changes else _outdated_in_snapshot(twins)
        rows = rows.drop(index=outdated)
        rows = rows.assign(shares_id=rows.appointment_id.duplicated(keep=False))
    if not rows.starts_at.dt.normalize().is_monotonic_increasing:
        rows = rows.take(np.argsort(rows.starts_at.to_numpy("datetime64[D]"), kind="stable"))
    return rows.reset_index(drop=True)


def _with_derived_ids(rows: pd.DataFrame) -> pd.Series:
    ids = rows.get("appointment_id", pd.Series(index=rows.index, dtype="str"))
    if not ids.hasnans:
        return ids
    bare = rows[ids.isna()]
    specialties = pd.Series(values.rename(bare.specialty.array, fold), bare.index)
    return ids.fillna(stored_ids.derived(bare.patient_id, bare.starts_at, specialties))


def _outdated_in_snapshot(twins: pd.DataFrame) -> pd.Index:
    """Of one id, patient and day, a live row beats a cancelled one, and otherwise the last wins.

    A cancelled row beside a single live day is the trail of a move. Beside several it is a session of a series.
    """
    twins = twins.assign(live=twins.status != CANCELLED)
    kept = twins.sort_values("live", kind="stable").drop_duplicates(
        ["appointment_id", "patient_id", "day"], keep="last"
    )
    live_days = kept.groupby(["appointment_id", "patient_id"], observed=True).live.transform("sum")
    return twins.index.difference(kept.index[kept.live | (live_days != 1)])


def _outdated_changes(twins: pd.DataFrame) -> pd.Index:
    """The last row of an id and patient wins, but does not erase an outcome on another day."""
    same_day_later = twins.duplicated(["appointment_id", "patient_id", "day"], keep="last")
    any_later = twins.duplicated(["appointment_id", "patient_id"], keep="last")
    return twins.index[same_day_later | (any_later & ~twins.status.isin(OUTCOMES))]
