"""APScheduler around the night, and the day's rounds."""

import logging
import queue
import signal
import threading
import time
from datetime import date

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from noshow_batch import job, terminal
from noshow_batch.db.connection import Busy
from noshow_batch.errors import PassingError, describe
from noshow_batch.operations import monitor
from noshow_batch.settings import Settings

log = logging.getLogger("noshow")
JUMP_SECONDS = 10


def nightly_trigger(settings: Settings) -> CronTrigger:
    at = settings.schedule.at
    return CronTrigger(hour=at.hour, minute=at.minute, second=at.second, timezone=settings.zone)


def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. A night in progress is finished first."""
    _add_the_time_to_messages(settings)
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()  # setting an Event from a handler can deadlock
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.put(received))
    nights = Nights(settings)
    log.info("Running every day at %s, %s.", settings.schedule.at, settings.timezone)
    nights.start()
    while True:
        try:
            signals.get(timeout=1)
            break
        except queue.Empty:
            nights.check_the_clock()
    log.info("Stopping.")
    nights.stop()


def _add_the_time_to_messages(settings: Settings) -> None:
    """The hospital's, which may not be the machine's."""
    formatter = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S")
    formatter.converter = lambda _: settings.now().timetuple()
    for handler in log.handlers:
        handler.setFormatter(formatter)


class Nights:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.now = settings, settings.now
        self._last_begun: date | None = None
        self._problems: set[str] = set()
        self._last_seen = time.time()
        self._stopping = threading.Event()
        self._scheduler = BackgroundScheduler(
            timezone=settings.zone,
            executors={"default": ThreadPoolExecutor(1)},
            job_defaults={"misfire_grace_time": None, "coalesce": True},  # late is better than never
        )

    def start(self) -> None:
        self._plan()
        self._scheduler.start()

    def check_the_clock(self) -> None:
        """APScheduler sleeps until its next job, and would sleep on after a suspend or a change of the clock."""
        seconds = time.time()
        if abs(seconds - self._last_seen) > JUMP_SECONDS:
            self._plan()
        self._last_seen = seconds
        self._scheduler.wakeup()

    def _plan(self) -> None:
        self._scheduler.remove_all_jobs()
        self._scheduler.add_job(self.run_if_due, nightly_trigger(self.settings))
        self._scheduler.add_job(self.run_if_due)  # now, in case today's run was missed
        self._scheduler.add_job(self.collect, IntervalTrigger(minutes=self.settings.schedule.collect_minutes))
        self._scheduler.add_job(self.collect)

    def stop(self) -> None:
        self._stopping.set()
        self._scheduler.shutdown()

    def run_if_due(self) -> None:
        """The trigger fires twice when the clocks go back, so the date decides."""
        now, rules = self.now(), self.settings.schedule
        if now.time() < rules.at or self._last_begun == now.date():
            return
        self._last_begun = now.date()
        for retries_left in range(rules.retries, -1, -1):
            if self._stopping.is_set() or self._attempt(now.date(), will_retry=retries_left > 0):
                return
            log.warning("Trying again in %g minutes.", rules.retry_minutes)
            self._stopping.wait(rules.retry_minutes * 60)

    def collect(self) -> None:
        """A fault is logged when it appears, and not on every round."""
        now = self.now()
        if self._stopping.is_set() or not self.settings.workdays.is_working(now.date()):
            return
        try:
            collected = job.collect(self.settings, now, wait=False)
        except Busy:
            return
        except Exception as error:
            problems = {f"The workbooks could not be collected. {describe(error)}"}
        else:
            problems = {fault.detail for fault in collected.faults}
            if collected.results or collected.notes:
                log.info("%s", terminal.collected(collected))
        for problem in sorted(problems - self._problems):
            log.warning("%s", problem)
        self._problems = problems

    def _attempt(self, run_date: date, *, will_retry: bool) -> bool:
        """Whether the night is over, well or badly."""
        try:
            night = job.run_night(self.settings, run_date, self.now(), once=True, will_retry=will_retry)
        except Exception as error:
            log.error("The run of %s failed. %s", run_date, describe(error))
            if will_retry and isinstance(error, PassingError | OSError | MemoryError):
                return False
            monitor.raise_alarm(self.settings, run_date, error)
            return True
        for fault in night.faults:
            log.warning("%s", fault.detail)
        log.info("%s", terminal.night(night))
        return not night.awaits_source
