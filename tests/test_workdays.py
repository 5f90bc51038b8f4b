from collections import defaultdict
from datetime import date, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from noshow_batch.workdays import Workdays


@settings(max_examples=15)
@given(
    year=st.integers(2024, 2032),
    days_ahead=st.integers(1, 5),
    place=st.sampled_from([("ES", None), ("ES", "AN"), ("ES", "CT"), ("NL", None), ("", None)]),
    closed=st.sets(st.integers(0, 364), max_size=30),
    weekdays=st.sampled_from(["Mon Tue Wed Thu Fri", "Mon Tue Wed Thu Fri Sat", "Mon Thu"]),
)
def test_each_day_is_in_exactly_one_working_days_window(year, days_ahead, place, closed, weekdays):
    days = [date(year, 1, 1) + timedelta(days=n) for n in range(366)]
    workdays = Workdays(*place, [days[n] for n in closed], weekdays, days_ahead)
    called_on = defaultdict(list)
    for run_date in workdays.between(days[0] - timedelta(days=60), days[-1]).tolist():
        first, last = workdays.window(run_date)
        assert run_date < first <= last
        for n in range((last - first).days + 1):
            called_on[first + timedelta(days=n)].append(run_date)
    assert [called_on[day] for day in days] == [
        [day] for day in workdays.call_days(np.array(days, "datetime64[D]")).tolist()
    ]


def test_the_window_reaches_over_public_and_local_holidays():
    assert Workdays("ES").window(date(2027, 1, 5)) == (date(2027, 1, 6), date(2027, 1, 7))
    assert Workdays("ES", closed=[date(2027, 1, 7)]).window(date(2027, 1, 5))[1] == date(2027, 1, 8)
    assert Workdays("").window(date(2027, 1, 5))[1] == date(2027, 1, 6)


def test_days_ahead_moves_the_window_by_working_days():
    assert Workdays(days_ahead=2).window(date(2027, 1, 14)) == (date(2027, 1, 16), date(2027, 1, 18))
    assert Workdays(days_ahead=2).window(date(2027, 1, 16)) == (date(2027, 1, 19), date(2027, 1, 19))


def test_with_no_subdivision_the_days_that_most_regions_keep_are_off():
    holy_thursday, easter_monday = date(2027, 3, 25), date(2027, 3, 29)
    assert Workdays("ES").window(date(2027, 3, 24)) == (holy_thursday, easter_monday)
    assert Workdays("ES", "CT").is_working(holy_thursday)


def test_an_open_day_is_worked_whatever_the_holidays_and_weekdays_say(lite):
    lite.set(calendar__open=[date(2027, 3, 25), date(2027, 3, 27)])
    days = lite.settings.workdays.between(date(2027, 3, 24), date(2027, 3, 29))
    assert [day.day for day in days.tolist()] == [24, 25, 27, 29]
