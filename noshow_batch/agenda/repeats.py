"""Which stored appointment each of an export's rows repeats."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noshow_batch import stored_ids
from noshow_batch.arrays import Mask
from noshow_batch.columns import APPOINTMENT_COLUMNS
from noshow_batch.db.schema import NEVER_SHOWN
from noshow_batch.moments import have_times
from noshow_batch.vocabulary import BOOKED, CANCELLED

Places = NDArray[np.intp]
_COMPARED = ["appointment_id", "patient", "starts_at", "specialty", "status"]


@dataclass(frozen=True)
class Match:
    """An export's rows beside the stored appointments. Both frames are indexed from 0."""

    stored: pd.DataFrame
    rows: pd.DataFrame
    places: Places  # for each row, the stored appointment that it repeats, or -1
    holders: Places  # for the first row with each id, the stored appointment that is named by it, or -1

    @cached_property
    def placed(self) -> Mask:
        return np.asarray(self.places >= 0)

    @cached_property
    def known(self) -> Mask:
        """The rows that an export has shown before. An undo leaves some stored that none has."""
        known = self.placed.copy()
        known[self.placed] = self.stored.exported_at.to_numpy()[self.places[self.placed]] != np.datetime64(NEVER_SHOWN)
        return known

    @cached_property
    def shown(self) -> Mask:
        """For each stored appointment, whether a row repeats it."""
        shown = np.zeros(len(self.stored), bool)
        shown[self.places[self.placed]] = True
        return shown

    @property
    def columns(self) -> list[str]:
        """Those of an appointment that the export has."""
        return [name for name in APPOINTMENT_COLUMNS if name in self.rows]

    def with_columns(self, **columns: pd.Series) -> "Match":
        return replace(self, rows=self.rows.assign(**columns))

    def pairs(self, *columns: str) -> pd.DataFrame:
        """The known rows' columns, each with the stored value beside it as `stored_NAME`."""
        theirs = {name: self.rows[name].array[self.known] for name in columns}
        ours = {f"stored_{name}": self.stored[name].array.take(self.places[self.known]) for name in columns}
        return pd.DataFrame(theirs | ours, self.places[self.known])


def find(stored: pd.DataFrame, rows: pd.DataFrame) -> Match:
    """A row repeats an appointment of its own patient that has its id, or its start and specialty."""
    places, holders = np.full(len(rows), -1), np.full(len(rows), -1)
    if stored.empty or rows.empty:
        return Match(stored, rows, places, holders)
    row_of = pc.index_in(pa.array(stored.appointment_id), pa.array(rows.appointment_id)).fill_null(-1).to_numpy()
    named = np.flatnonzero(row_of >= 0)
    holders[row_of[named]] = named

    # Most rows are found here, as they were.
    same = np.ones(len(named), bool)
    for name in ("patient", "starts_at"):
        same &= stored[name].to_numpy()[named] == rows[name].to_numpy()[row_of[named]]
    places[row_of[named[same]]] = named[same]

    left = rows[places < 0]
    free = np.isin(stored.patient, left.patient, kind="table")
    free[named[same]] = False
    if free.any():
        right = stored.loc[free, ["id", *_COMPARED]]
        theirs = _keys(left, left.appointment_id).assign(series=_in_a_series(rows))
        found = _pair_off(theirs, _keys(right, stored_ids.given(right)))
        places[found.index] = found
    return Match(stored, rows, places, holders)


def moved_within_its_day(match: Match) -> Mask:
    """Bookings that are not shown, though their patient has a new one on that day and in that specialty."""
    stored, new = match.stored, match.rows[~match.known]
    moved = np.zeros(len(stored), bool)
    candidates = stored[(stored.status == BOOKED).to_numpy() & ~match.shown]
    if len(candidates):
        new = new[new.patient.isin(candidates.patient)]
        moved[candidates.index] = _days(candidates).isin(_days(new))
    return moved


def in_rejected_rows(match: Match, rejected: pd.DataFrame, since: pd.Timestamp) -> Mask:
    """Bookings that a rejected row may be: by its id, else its patient and day, else its start."""
    stored = match.stored
    unreadable = np.zeros(len(stored), bool)
    if rejected.empty:
        return unreadable
    bookings = stored[(stored.status == BOOKED).to_numpy() & ~match.shown]
    nameless = rejected[rejected.appointment_id.isna()]
    days = pd.MultiIndex.from_arrays([bookings.patient.astype(float), bookings.starts_at.dt.normalize()])
    unreadable[bookings.index] = (
        stored_ids.given(bookings).isin(rejected.appointment_id.dropna())
        | days.isin(pd.MultiIndex.from_arrays([nameless.patient, nameless.starts_at.dt.normalize()]))
        | (bookings.patient.isin(nameless.patient[nameless.starts_at.isna()]) & (bookings.starts_at >= since))
        | bookings.starts_at.isin(nameless.starts_at[nameless.patient.isna()])
    )
    return unreadable


def _in_a_series(rows: pd.DataFrame) -> pd.Series:
    shared = rows[rows.shares_id].duplicated(["patient", "appointment_id"], keep=False)
    return shared.reindex(rows.index, fill_value=False)


def _keys(frame: pd.DataFrame, given: pd.Series) -> pd.DataFrame:
    day = frame.starts_at.dt.normalize()
    return pd.DataFrame(
        {
            "place": frame.index,
            "patient": frame.patient,
            "given": given,
            "starts_at": frame.starts_at,
            "day": day,
            "specialty": frame.specialty.astype("str"),
            "holds_id": frame.appointment_id == given,
            "derived": stored_ids.is_derived(given),
            "timeless": ~have_times(frame.starts_at),
            "cancelled": frame.status == CANCELLED,
        }
    )


def _pair_off(rows: pd.DataFrame, stored: pd.DataFrame) -> pd.Series:
    """Each row's stored appointment, by the surest rule that finds one."""
    stored = stored[stored.given.isin(rows.given) | stored.day.isin(rows.day)]
    stored = stored.assign(series=stored.duplicated(["patient", "given"], keep=False))
    rules = (
        (["given", "day"], None),
        (["given"], _is_a_move),
        (["starts_at", "specialty"], _is_the_same_slot),
        (["day", "specialty"], _gains_or_loses_its_time),
    )
    found: list[pd.Series] = []
    for keys, allows in rules:
        if found and (rows.empty or stored.empty):
            break
        pairs = rows.merge(stored, on=["patient", *keys], suffixes=("", "_stored"))
        if allows:
            pairs = pairs[allows(pairs)]
        pairs = pairs.sort_values("holds_id_stored", ascending=False, kind="stable")
        pairs = pairs.drop_duplicates("place").drop_duplicates("place_stored")
        found.append(pairs.set_index("place").place_stored)
        rows, stored = rows.drop(index=pairs.place), stored.drop(index=pairs.place_stored)
    return pd.concat(found)


def _is_a_move(pairs: pd.DataFrame) -> pd.Series:
    """In a series, another day is another session."""
    return ~pairs.series & (pairs.holds_id_stored | ~pairs.series_stored)


def _is_the_same_slot(pairs: pd.DataFrame) -> pd.Series:
    """Two ids can be two visits of a day with no times, or a cancelled booking and the one that replaced it."""
    two_ids = ~pairs.derived & ~pairs.derived_stored
    return ~two_ids | (~pairs.timeless & (pairs.cancelled == pairs.cancelled_stored))


def _gains_or_loses_its_time(pairs: pd.DataFrame) -> pd.Series:
    return (pairs.derived | pairs.derived_stored) & (pairs.timeless | pairs.timeless_stored)


def _days(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([rows.patient, rows.starts_at.dt.normalize(), rows.specialty.astype("str")])
