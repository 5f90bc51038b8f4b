"""Which days a list covers, and on which day each appointment is phoned."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Literal, NamedTuple

import holidays
import numpy as np
from numpy.typing import NDArray

Days = NDArray[np.datetime64]
FEWEST_A_YEAR = 40  # working days, for a desk that opens once a week


class Window(NamedTuple):
    first_day: date
    last_day: date


@dataclass(frozen=True)
class Workdays:
    country: str = ""
    subdivision: str | None = None
    closed: Iterable[date] = ()
    weekdays: str = "Mon Tue Wed Thu Fri"
    days_ahead: int = 1
    open: Iterable[date] = ()

    def is_working(self, day: date) -> bool:
        return self._move(day, 0, "forward") == day

    def earlier(self, day: date, working_days: int) -> date:
        """A day off counts as the last working day before it."""
        return self._move(day, -working_days, "backward")

    def window(self, run_date: date) -> Window:
        """The days that the list of `run_date` covers."""
        before = run_date if self.days_ahead == 1 else self._move(run_date, self.days_ahead - 1, "backward")
        return Window(before + timedelta(days=1), self._move(run_date, self.days_ahead, "backward"))

    def between(self, first: date, last: date) -> Days:
        """The working days from `first` to `last`."""
        days = np.arange(np.datetime64(first), np.datetime64(last + timedelta(days=1)))
        return np.asarray(days[self._offset(days, 0, "forward") == days])

    def call_days(self, days: Days) -> Days:
        """For each appointment day, the one working day whose window holds it."""
        return self._offset(days, -self.days_ahead, "forward")

    def _move(self, day: date, steps: int, roll: Literal["forward", "backward"]) -> date:
        moved: date = self._offset(np.array([day], "datetime64[D]"), steps, roll)[0].item()
        return moved

    def _offset(self, days: Days, steps: int, roll: Literal["forward", "backward"]) -> Days:
        own = np.unique(days.astype("datetime64[Y]")).astype(int) + 1970
        reach = 1 + abs(steps) // FEWEST_A_YEAR
        years = sorted({int(year) + step for year in own for step in range(-reach, reach + 1)})
        off = np.concatenate([days[:0], *map(self._days_off, years)])
        return np.busday_offset(days, steps, roll, "1111111", off)

    def _days_off(self, year: int) -> Days:
        days = np.arange(f"{year}-01-01", f"{year + 1}-01-01", dtype="datetime64[D]")
        closed = np.array([*self.closed, *public_holidays(self.country, self.subdivision, year)], "datetime64[D]")
        is_open = np.is_busday(days, self.weekdays, closed) | np.isin(days, np.array(self.open, "datetime64[D]"))
        return np.asarray(days[~is_open])


@cache
def public_holidays(country: str, subdivision: str | None, year: int) -> frozenset[date]:
    """With no subdivision, also the days that most of them keep, as Spain's do Holy Thursday."""
    if not country:
        return frozenset()
    own = holidays.country_holidays(country, subdivision, years=year)
    regions = () if subdivision else own.subdivisions
    kept_by = Counter(day for region in regions for day in holidays.country_holidays(country, region, years=year))
    return frozenset(own) | {day for day, count in kept_by.items() if count > len(regions) / 2}
