import os
import signal
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from noshow_batch import job, scheduler
from noshow_batch.errors import NoshowError, PassingError
from tests.clinic import MON, WED, visit
from tests.operations.waiting import wait_for

RECORD = ["sh", "-c", "echo $0 >> record"]


@pytest.fixture
def midday(clinic):
    """A zone in which it is now about noon, so that no test meets midnight."""
    zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    clinic.set(timezone=zone, calendar__country="", calendar__weekdays="Mon Tue Wed Thu Fri Sat Sun".split())
    clinic("models")
    return ZoneInfo(zone)


def recorded(clinic):
    path = clinic.folder / "record"
    return path.read_text().splitlines() if path.exists() else []


def at(nights, moment):
    nights.now = lambda: moment
    nights.run_if_due()


def test_a_real_scheduler_fires_the_job_at_its_time(clinic, midday):
    due = datetime.now(midday) + timedelta(seconds=2)
    clinic.set(schedule__time=f"{due:%H:%M:%S}")
    nights = scheduler.Nights(clinic.settings)
    nights.start()
    try:
        [(started_at,)] = wait_for(lambda: clinic.sql("SELECT started_at FROM runs WHERE outcome = 'done'"))
    finally:
        nights.stop()
    assert started_at >= f"{due:%Y-%m-%d %H:%M:%S}"
    assert clinic.listed(due.date())


def test_a_real_scheduler_hands_over_a_cancellation_that_is_saved_in_a_workbook(clinic, midday):
    today = datetime.now(midday).date()
    os.utime(clinic.export([visit(1, today + timedelta(days=1), patient_name="Ana Peña")]))
    clinic.set(schedule__collect_minutes=0.005, delivery__handover=["sh", "-c", "cp $0 part; mv part sent", "{html}"])
    process = clinic.spawn("schedule")
    try:
        wait_for(lambda: clinic.sql("SELECT 1 FROM runs WHERE outcome = 'done'"))
        clinic.fill_in(today, {"P1": "Anula"})
        wait_for((clinic.folder / "sent").exists)
    finally:
        process.terminate()
        process.communicate()
    assert "Ana Peña" in (clinic.folder / "sent").read_text()


def test_the_scheduler_waits_for_a_late_export(lite, monkeypatch):
    lite.export([visit(1), visit(2, WED)], MON - timedelta(days=4))
    lite.set(delivery__command=RECORD)
    nights = scheduler.Nights(lite.settings)
    monkeypatch.setattr(nights._stopping, "wait", lambda _: lite.export([visit(1), visit(2, WED), visit(3)]))
    at(nights, datetime(2026, 3, 2, 5))
    assert lite.sql("SELECT outcome FROM runs ORDER BY id") == [("degraded",), ("done",)]
    assert (len(recorded(lite)), lite.listed(MON)) == (1, ["P1", "P3"])


def test_it_catches_up_once_and_finishes_the_night_on_sigterm(clinic, midday):
    clinic.set(delivery__command=["sh", "-c", "echo begun >> record; sleep 1; echo ended >> record"])
    process = clinic.spawn("schedule")
    wait_for(lambda: recorded(clinic))
    process.send_signal(signal.SIGTERM)
    log = process.communicate()[0]
    assert "Listed" in log
    assert abs(datetime.fromisoformat(log[:19]) - clinic.settings.now()) < timedelta(minutes=20)
    assert (process.returncode, recorded(clinic)) == (0, ["begun", "ended"])

    scheduler.Nights(clinic.settings).run_if_due()
    assert clinic.sql("SELECT outcome FROM runs") == [("done",)]


def test_runs_at_once_deliver_once(clinic, midday):
    clinic.set(delivery__command=RECORD)
    for process in [clinic.spawn("run") for _ in range(2)]:
        process.communicate()
    assert (clinic.sql("SELECT outcome FROM runs"), len(recorded(clinic))) == ([("done",)] * 2, 1)


def test_a_run_by_hand_records_its_sigterm(clinic, midday):
    clinic.set(delivery__command=["sh", "-c", "echo begun >> record; sleep 60"])
    process = clinic.spawn("run")
    wait_for(lambda: recorded(clinic))
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert clinic.sql("SELECT outcome, message FROM runs") == [("failed", "The run was stopped by a signal.")]
    assert "may not have arrived" in clinic("run", status=1).err
    assert recorded(clinic) == ["begun"]


@pytest.mark.parametrize("time", ["00:00", "02:30", "05:00"])
@pytest.mark.parametrize("change", [date(2026, 3, 29), date(2026, 10, 25)])
def test_it_runs_once_on_the_nights_when_the_clocks_change(lite, change, time):
    lite.set(schedule__time=time)
    nights, trigger = scheduler.Nights(lite.settings), scheduler.nightly_trigger(lite.settings)
    fired = trigger.get_next_fire_time(None, datetime(2026, change.month, change.day - 2, 12, tzinfo=UTC))
    while fired.date() <= change + timedelta(days=1):
        at(nights, fired.astimezone(UTC).astimezone(lite.settings.zone).replace(tzinfo=None))
        fired = trigger.get_next_fire_time(fired, fired)
    assert lite.sql("SELECT run_date FROM runs ORDER BY id") == [(str(change + timedelta(days=n)),) for n in (-1, 0, 1)]


@pytest.mark.parametrize(
    ("error", "attempts"), [(PassingError("down"), 3), (NoshowError("wrong"), 1), (KeyError("bug"), 1)]
)
def test_only_a_passing_fault_is_retried_and_the_next_night_still_runs(lite, monkeypatch, error, attempts):
    lite.set(schedule__retries=2, schedule__retry_minutes=0.0001, delivery__on_failure=[*RECORD, "{date}"])
    nights, tried = scheduler.Nights(lite.settings), []

    def fail(*_, **__):
        tried.append(error)
        raise error

    with monkeypatch.context() as broken:
        broken.setattr(job, "run_night", fail)
        at(nights, datetime(2026, 3, 2, 5))
    at(nights, datetime(2026, 3, 3, 5))
    assert (len(tried), recorded(lite)) == (attempts, [str(MON)])
    assert lite.sql("SELECT run_date, outcome FROM runs") == [("2026-03-03", "done")]


def test_an_unreachable_source_is_retried_before_the_degraded_list_is_delivered(lite):
    lite.ingest([visit(1)])
    lite.set(source__path="unmounted", schedule__retries=1, schedule__retry_minutes=0.0001, delivery__command=RECORD)
    at(scheduler.Nights(lite.settings), datetime(2026, 3, 2, 5))
    assert lite.sql("SELECT outcome, counts ->> 'awaits_source' FROM runs") == [("degraded", 1), ("degraded", None)]
    assert recorded(lite) == [str(lite.out / f"calls-{MON}.html")]


@pytest.mark.parametrize("hours", [8, -72], ids=["a suspend", "a clock that was days ahead"])
def test_the_night_runs_as_soon_as_the_clock_has_jumped_past_its_time(lite, hours):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or pytest.skip("no libfaketime")
    clock, then = lite.folder / "clock", datetime(2026, 3, 3, 6)
    clock.write_text(f"@{then - timedelta(hours=hours):%Y-%m-%d %H:%M:%S}")
    lite.set(timezone="UTC")
    lite("models")
    faked = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1", "TZ": "UTC"}
    process = lite.spawn("schedule", env=os.environ | faked | {"FAKETIME_DONT_FAKE_MONOTONIC": "1"})
    try:
        wait_for(lambda: lite.sql("SELECT 1 FROM runs WHERE outcome = 'done'"))
        (lite.folder / "draft").write_text(f"@{then:%Y-%m-%d %H:%M:%S}")
        (lite.folder / "draft").replace(clock)
        wait_for(lambda: lite.sql("SELECT 1 FROM runs WHERE run_date = '2026-03-03' AND outcome = 'done'"))
    finally:
        process.kill()
        print(process.communicate()[0])  # pytest shows it on a failure
