"""Reading columns of dates and times as the hospital's wall clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noshow_batch.arrays import Mask
from noshow_batch.errors import Refused
from noshow_batch.exports import values
from noshow_batch.exports.date_texts import DAY, ISO_DATE, Clock, Day, read_clock, read_date, read_time_of_day, split

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
PIECE_ROWS = 1 << 20  # reading takes ten times a cell's size
Floats = NDArray[np.floating[Any]]


class Times(NamedTuple):
    """Many clocks. NaN stands for None."""

    seconds: Floats
    offset: Floats


@dataclass(frozen=True)
class Moments:
    """A column's distinct cells, read both ways until the file has settled its order. NaN cannot be read."""

    day_first: Floats
    month_first: Floats
    times: Times
    places: NDArray[np.int32]  # each row's, among the distinct cells
    blank: Mask  # for each row

    def proofs(self) -> dict[str, int]:
        """For each order that some date allows alone, the first row with such a date."""
        day_first, month_first = ~np.isnan(self.day_first), ~np.isnan(self.month_first)
        alone = {DAY_FIRST: day_first & ~month_first, MONTH_FIRST: month_first & ~day_first}
        return {order: int(only[self.places].argmax()) for order, only in alone.items() if only.any()}

    @property
    def depends_on_order(self) -> bool:
        return bool((np.abs(self.day_first - self.month_first) > 0).any())

    def local(self, order: str, zone: ZoneInfo) -> Floats:
        """For each row, seconds since 1970 on the hospital's clock."""
        days = self.month_first if order == MONTH_FIRST else self.day_first
        seconds, offset = self.times
        midnight = seconds == 0
        if 2 * midnight[self.places].sum() > (~self.blank).sum():  # a column of dates, dressed as instants
            offset = np.where(midnight, np.nan, offset)
        return _to_zone(days.astype(np.float64) * DAY + seconds, offset, zone)[self.places]


def read(cells: pa.ChunkedArray, years: range) -> Moments:
    """`years` are those that the column can hold, which also places a two-digit year."""
    parts = [_read(cells.slice(start, PIECE_ROWS), years) for start in range(0, len(cells) or 1, PIECE_ROWS)]
    if len(parts) == 1:
        return parts[0]
    before = np.cumsum([0, *(len(part.day_first) for part in parts[:-1])], dtype=np.int32)
    return Moments(
        day_first=np.concatenate([part.day_first for part in parts]),
        month_first=np.concatenate([part.month_first for part in parts]),
        times=Times(*map(np.concatenate, zip(*(part.times for part in parts), strict=True))),
        places=np.concatenate([part.places + count for part, count in zip(parts, before, strict=True)]),
        blank=np.concatenate([part.blank for part in parts]),
    )


def _read(cells: pa.ChunkedArray, years: range) -> Moments:
    texts, places = values.distinct(cells)
    # Timestamps are nearly all distinct, but their dates and their times are few: read the halves apart.
    spaced = pc.binary_join_element_wise(pc.replace_substring(texts, "T", " "), "", " ")
    halves = pc.split_pattern(spaced, " ", max_splits=1)
    days, day_places = values.distinct(pc.list_element(halves, 0))
    clocks, clock_places = values.distinct(pc.list_element(halves, 1))
    day_first, month_first, seconds = _fields([read_date(text, years) for text in days.to_pylist()], Day)[:, day_places]
    is_iso = any(map(ISO_DATE.match, days.to_pylist()))
    clock_seconds, offset = _fields([read_clock(text, is_iso) for text in clocks.to_pylist()], Clock)[:, clock_places]
    seconds += clock_seconds

    # What that cannot read is read whole, which is slower.
    odd = (np.isnan(day_first) & np.isnan(month_first)) | np.isnan(seconds)
    tidied = values.blank_to_null(values.tidy(texts.filter(odd)), values.UNKNOWN)
    parts = [split(text or "") for text in tidied.to_pylist()]
    day_first[odd], month_first[odd], seconds[odd] = _fields([read_date(day, years) for day, _ in parts], Day)
    clock_seconds, offset[odd] = _fields([read_clock(clock, bool(ISO_DATE.match(day))) for day, clock in parts], Clock)
    seconds[odd] += clock_seconds

    blank = np.zeros(len(texts), bool)
    blank[odd] = tidied.is_null().to_numpy(zero_copy_only=False)
    return Moments(day_first, month_first, Times(seconds, offset), places, blank[places])


def settle_order(
    columns: dict[str, Moments], lines: NDArray[np.int32], setting: str | None, earlier: str | None
) -> str | None:
    """The order that the file proves, if any."""
    proofs = {order: lines[row] for column in columns.values() for order, row in column.proofs().items()}
    if earlier and not setting and len(proofs) == 1 and earlier not in proofs:
        [(order, line)] = proofs.items()
        if all(name == "birth_date" or not column.proofs() for name, column in columns.items()):
            raise Refused(
                f"earlier exports were {earlier}, but the birth date on line {line} can only be {order}, and a typing "
                "error there would change every date. Correct it, or set date_order under [source]."
            )
    if setting and proofs and setting not in proofs:
        [(order, line)] = proofs.items()
        raise Refused(f'line {line} can only be {order}, but [source] has date_order = "{setting}". Correct it.')
    if len(proofs) == 2 and not setting:
        raise Refused(
            f"it mixes date orders: line {proofs[DAY_FIRST]} can only be day-first and line "
            f"{proofs[MONTH_FIRST]} only month-first. Export it again with one date format."
        )
    return next(iter(proofs)) if len(proofs) == 1 else None


def read_times(column: pd.Categorical) -> Times:
    """A column of times of day. A blank is midnight, which stands for no time."""
    texts = column.categories.tolist()
    fractions = {match[1] for text in texts if (match := re.fullmatch(r"[1-9]\d?[.,](\d\d?)", text))}
    if fractions & {"5", "75"} and not fractions & {"3", "30", "15", "45", "2", "20", "4", "40"}:
        raise Refused("its times look like decimal hours: 9.5 may be 9:30 or 9:50. Export them as 9:30.")
    return Times(*_fields([read_time_of_day(text) for text in (*texts, "")], Clock)[:, column.codes])


def add_times(moments: Floats, times: Times, zone: ZoneInfo) -> Floats:
    """Give each date that has no time of its own the time from the other column."""
    own = moments % DAY
    if _is_dummy(own[own > 0]):
        # Where the other column is blank, a daytime hour is all that is known.
        moments = moments - np.where((times.seconds != 0) | (own < 6 * 3600), own, 0)
    return np.where(moments % DAY == 0, _to_zone(moments + times.seconds, times.offset, zone), moments)


def _is_dummy(seconds: Floats) -> bool:
    """One time for every row, or a converted midnight that the summer moves by an hour."""
    return bool(len(seconds)) and (seconds.min() == seconds.max() or seconds.max() <= 3 * 3600)


def to_datetimes(seconds: Floats) -> NDArray[np.datetime64]:
    unknown = np.isnan(seconds)
    moments = np.where(unknown, 0, seconds).astype(np.int64).view("datetime64[s]")
    moments[unknown] = np.datetime64("NaT", "s")
    return moments


def _fields(readings: Sequence[Day | Clock], kind: type[Day | Clock]) -> Floats:
    """One array for each field. Days, and the seconds of one, are exact in single precision."""
    return np.array(readings, np.float32).reshape(-1, len(kind._fields)).T


def _to_zone(seconds: Floats, offset: Floats, zone: ZoneInfo) -> Floats:
    aware = ~np.isnan(seconds + offset)
    if aware.any():
        seconds = seconds.copy()
        instants = pd.DatetimeIndex(to_datetimes((seconds - offset)[aware]), tz="UTC")
        seconds[aware] = instants.tz_convert(zone).tz_localize(None).asi8
    return seconds
