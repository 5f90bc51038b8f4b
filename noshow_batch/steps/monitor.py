"""Recording a run as it goes, and answering `status`."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy.orm import Session

from noshow_batch.db import exports, runs, versions
from noshow_batch.db.connection import Busy, explain, is_database_error, open_database, peek
from noshow_batch.errors import Fault, NoshowError, describe
from noshow_batch.output import commands
from noshow_batch.progress import progress
from noshow_batch.settings import Settings
from noshow_batch.steps.desk import Written
from noshow_batch.steps.ingest import Intake

log = logging.getLogger("noshow")
GRACE, TOO_LONG = timedelta(minutes=5), timedelta(hours=2)
EXIT_STATUS = {"done": 0, "running": 0, "degraded": 3, "failed": 1, "missing": 1}


@dataclass
class Night:
    """What a run did, gathered as it goes."""

    run_date: date
    stages: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    intake: Intake = field(default_factory=Intake)
    written: Written | None = None
    freed: list[tuple[datetime, str]] = field(default_factory=list)
    awaits_source: bool = False  # its list is not delivered, as the scheduler will try the source again

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        progress(name.capitalize())
        started = time.perf_counter()
        try:
            yield
        finally:
            self.stages[name] = round(time.perf_counter() - started, 3)

    def heed(self, outcome: Any) -> None:
        """Keep the notes and faults of a stage."""
        self.notes += getattr(outcome, "notes", [])
        self.faults += [fault for fault in outcome.faults if fault not in self.faults]


@contextmanager
def recorded(db: Session, settings: Settings, night: Night, now: datetime) -> Iterator[None]:
    run, started = runs.start(db, night.run_date, now), time.monotonic()

    def finish(outcome: str, message: str) -> None:
        run.outcome, run.message, run.stages, run.counts = (outcome, message or None, night.stages, _counts(night))
        run.finished_at = now + timedelta(seconds=time.monotonic() - started)
        db.commit()

    try:
        yield
        finish("degraded" if night.faults else "done", "\n".join(fault.detail for fault in night.faults))
    except BaseException as error:
        cause = (
            explain(error, settings.url(settings.database_url), "database_url") if is_database_error(error) else error
        )
        with suppress(Exception):  # the database may be what failed; the next run then marks this one
            db.rollback()
            finish("failed", describe(cause) if isinstance(cause, Exception) else "The run was stopped by a signal.")
        raise


def is_done(db: Session, settings: Settings, run_date: date) -> bool:
    due = datetime.combine(run_date, settings.schedule.at)
    return any(
        run.outcome in ("done", "degraded") and not run.counts.get("awaits_source")
        for run in runs.since(db, due, run_date)
    )


def raise_alarm(settings: Settings, run_date: date, error: BaseException) -> None:
    try:
        commands.on_failure(settings, run_date, describe(error))
    except NoshowError as failure:
        log.error("%s", failure)


def status(settings: Settings, now: datetime) -> dict[str, Any]:
    try:
        with open_database(settings, wait=False) as db:
            return _status(db, settings, now, busy=False)
    except Busy:
        with peek(settings) as db:
            return _status(db, settings, now, busy=True)


def _status(db: Session, settings: Settings, now: datetime, *, busy: bool) -> dict[str, Any]:
    today = datetime.combine(now.date(), settings.schedule.at)
    due = now.date() if now >= today + GRACE else now.date() - timedelta(days=1)
    run, last = runs.latest(db, due, now.date()), runs.latest(db)
    state = run.outcome if run else "missing"
    if run and state == "running" and (not busy or now - run.started_at > TOO_LONG):
        state = "failed"
    as_of, version = exports.data_as_of(db), versions.current(db)
    return {
        "state": state,
        "due": due,
        "last_run": _fields(run or last, "run_date started_at finished_at outcome message stages counts"),
        "data_as_of": as_of,
        "data_age_hours": as_of and round((now - as_of) / timedelta(hours=1), 1),
        "synthetic": exports.is_synthetic(db),
        "model": _fields(version, "id recipe trained_to pinned"),
        "next_run": today if now < today else today + timedelta(days=1),
    }


def _fields(row: object, names: str) -> dict[str, Any] | None:
    return {name: getattr(row, name) for name in names.split()} if row else None


def _counts(night: Night) -> dict[str, int]:
    counts = {
        name: sum(taken.export.counts.get(name, 0) for taken in night.intake.taken)
        for name in ("rows", "new", "changed", "rejected", "withdrawn")
    }
    totals = asdict(night.written.sheet.totals) if night.written else {}
    return counts | totals | night.counts | ({"awaits_source": 1} if night.awaits_source else {})
