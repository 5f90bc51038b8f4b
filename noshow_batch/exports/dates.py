"""Reading dates and times as the hospital's wall clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noshow_batch.arrays import Mask
from noshow_batch.errors import Refused
from noshow_batch.exports import values, words
from noshow_batch.vocabulary import unaccented

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
DAY, EPOCH, EXCEL_EPOCH = 86400, date(1970, 1, 1), date(1899, 12, 30)
PIECE_ROWS = 1 << 20  # reading takes ten times a cell's size
MONTHS = {name: number for names in words.MONTHS.values() for number, name in enumerate(names, 1)}
_WEEKDAYS = "|".join(sorted({unaccented(name)[:3] for name in words.OTHER["weekdays"]}))
_WEEKDAY = re.compile(rf"^(?:{_WEEKDAYS})[a-z]*(?:-feira)?[.,]* (?=\d+[-/. ]|[a-z])")
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.,h]?(\d\d)(?:[:.]?(\d\d)(?:[.,]\d+)?)?)? ?(?:h|hrs?)?\.? ?(?:([ap])\.? ?m\.?)? ?"
    r"(?:(z|utc|gmt)|([-+])(0\d|1[0-4]):?(00|30|45)?)?"
)
_HALF = r" ?[ap]\.? ?m\.?"
_RANGE = re.compile(rf"(?:de )?(\d[\d:.h]*)({_HALF})? ?(?:-|–|/|a|to) ?(\d[\d:.h]*?) ?h?({_HALF})?")
_DATE_THEN_CLOCK = re.compile(
    r"(.*?\d)(?:t|,? (?:a las |a les |as |- )?|-(?=\d\d\.\d\d\.))(\d\d?(?:[:h]|\.\d\d(?!\d)| ?[ap]\.? ?m).*)"
)
_ISO_DATE = re.compile(r"\d{4}-")
Floats = NDArray[np.floating[Any]]


class Day(NamedTuple):
    """Days since 1970, by each order in which a text can be read as a date."""

    day_first: int | None
    month_first: int | None
    seconds: int = 0  # that a number such as Excel's adds to the day


class Clock(NamedTuple):
    seconds: int | None  # since midnight
    offset: int | None = None  # from UTC, in seconds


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
    day_first, month_first, seconds = _fields([_date(text, years) for text in days.to_pylist()], Day)[:, day_places]
    is_iso = any(map(_ISO_DATE.match, days.to_pylist()))
    clock_seconds, offset = _fields([_clock(text, is_iso) for text in clocks.to_pylist()], Clock)[:, clock_places]
    seconds += clock_seconds

    # What that cannot read is read whole, which is slower.
    odd = (np.isnan(day_first) & np.isnan(month_first)) | np.isnan(seconds)
    tidied = values.blank_to_null(values.tidy(texts.filter(odd)), values.UNKNOWN)
    split = [_split(text or "") for text in tidied.to_pylist()]
    day_first[odd], month_first[odd], seconds[odd] = _fields([_date(day, years) for day, _ in split], Day)
    clock_seconds, offset[odd] = _fields([_clock(clock, bool(_ISO_DATE.match(day))) for day, clock in split], Clock)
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
    return Times(*_fields([_time_of_day(text) for text in (*texts, "")], Clock)[:, column.codes])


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


def _split(text: str) -> tuple[str, str]:
    """A moment's date, and its time if it has one."""
    text = re.sub(r" d['’]", " de ", unaccented(text))
    if len(re.findall(r"\w+", text)) > 3:
        text = _WEEKDAY.sub("", text)
    match = _DATE_THEN_CLOCK.fullmatch(text)
    return (match[1], match[2]) if match else (text, "")


def _date(text: str, years: range) -> Day:
    def days(year: str, month: int | str, day: str) -> int | None:
        full = int(year) if len(year) == 4 else years[-1] - (years[-1] - int(year)) % 100
        try:
            return (date(full, int(month), int(day)) - EPOCH).days if full in years else None
        except ValueError:
            return None

    both, seconds = None, 0
    if match := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)", text):
        return Day(days(match[3], match[2], match[1]), days(match[3], match[1], match[2]))
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        both = days(match[1], match[2], match[3])
    elif match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:([01]\d|2[0-3])([0-5]\d)([0-5]\d)?)?", text):
        both = days(match[1], match[2], match[3])
        seconds = int(match[4] or 0) * 3600 + int(match[5] or 0) * 60 + int(match[6] or 0)
    elif match := re.fullmatch(r"(\d{5})(?:[.,](\d+))?", text):
        excel = EXCEL_EPOCH + timedelta(days=int(match[1]))
        both, seconds = days(str(excel.year), excel.month, str(excel.day)), _fraction_of_day(match[2] or "0")
    elif match := re.fullmatch(r"(\d\d?)[-/ ]?(?:de )?([a-z]{3})[a-z]*[-/. ]*(?:del? )?(\d{4}|\d\d)", text):
        both = days(match[3], MONTHS.get(match[2], 0), match[1])
    elif match := re.fullmatch(r"([a-z]{3})[a-z]*\.? (\d\d?),? (\d{4})", text):
        both = days(match[3], MONTHS.get(match[1], 0), match[2])
    return Day(both, both, seconds)


def _clock(text: str, after_iso_date: bool = False) -> Clock:
    text = text.strip().lower()
    if not text:
        return Clock(0)
    if (span := _RANGE.fullmatch(text)) and (start := _start_of_range(span, after_iso_date)) is not None:
        return Clock(start)
    if not (match := _CLOCK.fullmatch(text)):
        return Clock(None)
    hours, minutes, seconds, half, utc, sign, offset_hours, offset_minutes = match.groups("")
    hour = int(hours) % 12 + 12 * (half == "p") if half and int(hours) <= 12 else int(hours)
    minute, second = int(minutes or 0), int(seconds or 0)
    if hour > 23 or minute > 59 or second > 59:
        return Clock(None)
    offset = int(f"{sign}1") * (int(offset_hours) * 3600 + int(offset_minutes or 0) * 60) if sign else None
    return Clock(hour * 3600 + minute * 60 + second, 0 if utc else offset)


def _start_of_range(span: re.Match[str], after_iso_date: bool) -> int | None:
    """None if it is a time and its offset: 09:00:00-03:00, or 09:00-03:00 after an ISO date."""
    first, first_half, last, last_half = span.groups("")
    start, end = _clock(first + first_half).seconds, _clock(last + last_half).seconds
    if start is None or end is None:
        return None
    has_seconds = first.count(":") > max(last.count(":"), 1)
    if span[0] == f"{first}-{last}":
        if after_iso_date and (has_seconds or end < start):
            return None
        if has_seconds and not start <= end <= start + 4 * 3600:
            return None
    if last_half and not first_half and start + DAY // 2 <= end:  # 4:00-4:30 pm
        return start + DAY // 2
    return start


def _time_of_day(text: str) -> Clock:
    if match := re.fullmatch(r"0[.,](\d+)", text):
        return Clock(_fraction_of_day(match[1]))
    if re.fullmatch(r"\d\d?[.,]\d", text):  # 9.30, typed into a spreadsheet, is kept as 9.3
        return _clock(text + "0")
    dated = _DATE_THEN_CLOCK.fullmatch(text.lower())  # Excel and Access put a dummy date before a time
    return _clock(dated[2] if dated and not _RANGE.fullmatch(text.lower()) else text)


def _fraction_of_day(digits: str) -> int:
    """To the nearest minute, unless it has the digits to tell seconds apart."""
    seconds = float(f"0.{digits}") * DAY
    return round(seconds) if len(digits) > 5 else round(seconds / 60) * 60
