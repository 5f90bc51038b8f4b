"""Reading one date, or one time of day, as people and their systems write it."""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from noshow_batch.exports import words
from noshow_batch.vocabulary import unaccented

DAY, EPOCH, EXCEL_EPOCH = 86400, date(1970, 1, 1), date(1899, 12, 30)
REMEMBERED = 1 << 16  # texts, as each column and each file has mostly the same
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
ISO_DATE = re.compile(r"\d{4}-")


class Day(NamedTuple):
    """Days since 1970, by each order in which a text can be read as a date."""

    day_first: int | None
    month_first: int | None
    seconds: int = 0  # that a number such as Excel's adds to the day


class Clock(NamedTuple):
    seconds: int | None  # since midnight
    offset: int | None = None  # from UTC, in seconds


def split(text: str) -> tuple[str, str]:
    """A moment's date, and its time if it has one."""
    text = re.sub(r" d['’]", " de ", unaccented(text))
    if len(re.findall(r"\w+", text)) > 3:
        text = _WEEKDAY.sub("", text)
    match = _DATE_THEN_CLOCK.fullmatch(text)
    return (match[1], match[2]) if match else (text, "")


@lru_cache(maxsize=REMEMBERED)
def read_date(text: str, years: range) -> Day:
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


@lru_cache(maxsize=REMEMBERED)
def read_clock(text: str, after_iso_date: bool = False) -> Clock:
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
    start, end = read_clock(first + first_half).seconds, read_clock(last + last_half).seconds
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


def read_time_of_day(text: str) -> Clock:
    if match := re.fullmatch(r"0[.,](\d+)", text):
        return Clock(_fraction_of_day(match[1]))
    if re.fullmatch(r"\d\d?[.,]\d", text):  # 9.30, typed into a spreadsheet, is kept as 9.3
        return read_clock(text + "0")
    dated = _DATE_THEN_CLOCK.fullmatch(text.lower())  # Excel and Access put a dummy date before a time
    return read_clock(dated[2] if dated and not _RANGE.fullmatch(text.lower()) else text)


def _fraction_of_day(digits: str) -> int:
    """To the nearest minute, unless it has the digits to tell seconds apart."""
    seconds = float(f"0.{digits}") * DAY
    return round(seconds) if len(digits) > 5 else round(seconds / 60) * 60
