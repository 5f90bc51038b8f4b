"""Which days a list covers, and on which day each appointment is phoned."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple

import holidays
import numpy as np
from numpy.typing import NDArray

Days = NDArray[np.datetime64]


def midnight(day: date) -> datetime:
    """With which the day begins."""
    return datetime.combine(day, time())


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
        off = list(self.closed)
        if self.country and len(days):
            years = range(days.min().item().year - 1, days.max().item().year + 2)
            off.extend(holidays.country_holidays(self.country, self.subdivision, years=years))
        return np.busday_offset(days, steps, roll, self.weekdays, np.array(off, "datetime64[D]"))
