"""How an export changes the stored agenda."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noshow_batch.errors import Refused
from noshow_batch.intake import identity
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, WITHDRAWN

FEW = 5  # so many corrections are never taken for a broken export


@dataclass(frozen=True)
class Merge:
    changed: pd.DataFrame  # whole rows, to be saved
    new: int
    seen: NDArray[np.int32]  # the id of every appointment in the export
    late: bool  # it shows an earlier agenda than the stored one


def merge(
    stored: pd.DataFrame, rows: pd.DataFrame, saved_at: datetime, export: int, *, snapshot: bool, force: bool
) -> Merge:
    places = identity.find(stored, rows)
    known = places >= 0
    names = [name for name in stored if name in rows]
    differs = np.zeros(len(rows), bool)
    for name in names:
        differs[known] |= _differs(stored[name].array.take(places[known]), rows[name].array[known])
    old = _plain(stored.iloc[places[differs]])
    new = _plain(rows.loc[differs, names].reindex(columns=stored.columns))
    if not force:
        repeated = stored.status.isin(OUTCOMES).to_numpy()[places[known]] & rows.status.isin(OUTCOMES).to_numpy()[known]
        _refuse_contradictions(old, new, int(repeated.sum()), int(known.sum()))

    # A copy gets a new file date, but an export that adds nothing and undoes outcomes is old all the same.
    late = bool(known.all() and (old.status.isin(OUTCOMES) & (new.status == BOOKED)).any())
    updated = _update(old, new, saved_at, outdated=late | overtaken(stored, new, saved_at))
    moved = updated.starts_at != old.starts_at
    updated = updated.assign(
        moved_in=updated.moved_in.mask(moved, export), exported_at=old.exported_at.clip(lower=saved_at)
    )
    updated = updated[np.any([_differs(old[name].array, updated[name].array) for name in names], axis=0)]

    added = (rows.loc[~known, names] if known.any() else rows[names]).reset_index(drop=True)
    first_id = int(stored.id.max()) + 1 if len(stored) else 1
    added = added.assign(
        id=np.arange(first_id, first_id + len(added), dtype=np.int32), exported_at=np.datetime64(saved_at, "s")
    )
    if snapshot and (gone := overtaken(stored, added, saved_at) & (added.status == BOOKED)).any():
        added = added.assign(status=added.status.mask(gone, WITHDRAWN))
    seen = np.concatenate([stored.id.to_numpy()[places[known]], added.id.to_numpy()])
    return Merge(
        pd.concat([updated, _plain(added)], ignore_index=True) if len(updated) else added, len(added), seen, late
    )


def overtaken(stored: pd.DataFrame, rows: pd.DataFrame, saved_at: datetime) -> NDArray[np.bool_]:
    """Whether a later export has already spoken of each row's day and specialty."""
    later = stored.loc[stored.exported_at > saved_at, ["starts_at", "specialty"]]
    if later.empty or rows.empty:
        return np.zeros(len(rows), bool)
    ours, theirs = (
        pd.MultiIndex.from_arrays([part.starts_at.dt.normalize(), part.specialty]) for part in (later, rows)
    )
    return np.asarray(theirs.isin(ours.unique()))


def _update(old: pd.DataFrame, new: pd.DataFrame, saved_at: datetime, outdated: NDArray[np.bool_]) -> pd.DataFrame:
    """What the export leaves blank stays. An old export only fills blanks and brings outcomes."""
    says_booked = new.status == BOOKED
    older = (old.exported_at > saved_at) | (says_booked & (outdated | old.status.isin(OUTCOMES)))
    day_only = new.starts_at == old.starts_at.dt.normalize()
    new = new.assign(
        starts_at=new.starts_at.mask(day_only, old.starts_at),
        appointment_id=new.appointment_id.mask(new.appointment_id.str.startswith(identity.DERIVED), old.appointment_id),
    )
    merged = old.copy()
    for name in new.columns[new.notna().any()]:
        merged[name] = old[name].mask(new[name].notna() & (~older | old[name].isna()), new[name])
    settles = old.status.isin([BOOKED, WITHDRAWN]) & new.status.isin(OUTCOMES) & (new.starts_at == old.starts_at)
    merged["status"] = merged.status.mask(settles, new.status)
    reinstated = (old.status == CANCELLED) & (merged.status != CANCELLED) & new.cancelled_at.isna()
    return merged.assign(cancelled_at=merged.cancelled_at.mask(reinstated))


def _refuse_contradictions(old: pd.DataFrame, new: pd.DataFrame, repeated_outcomes: int, repeated: int) -> None:
    mend = "If the file is right, take it with `noshow ingest --force`."
    strangers = int((old.patient != new.patient).sum())
    if strangers >= FEW and strangers > repeated / 2:
        raise Refused(
            f"{strangers:,} of the {repeated:,} stored appointment ids that it repeats belong to other patients. "
            f"Its ids may be row numbers, or its patient ids may have lost their leading zeros. {mend}"
        )
    swapped = int((old.status.isin(OUTCOMES) & new.status.isin(OUTCOMES) & (old.status != new.status)).sum())
    if swapped >= FEW and swapped > repeated_outcomes / 2:
        raise Refused(
            f"it reverses {swapped:,} of the {repeated_outcomes:,} known outcomes that it repeats, so attended "
            f"and no_show may be swapped. Check [source.statuses]. {mend}"
        )


def _differs(old: pd.api.extensions.ExtensionArray, new: pd.api.extensions.ExtensionArray) -> NDArray[np.bool_]:
    """Where `new` has a value, and not the old one."""
    given = ~new.isna()
    if isinstance(new, pd.Categorical):
        new = new.set_categories(old.categories)
    return np.asarray(given & np.asarray(old != new))


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for categories, so that values can pass between frames."""
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str")).reset_index(drop=True)
