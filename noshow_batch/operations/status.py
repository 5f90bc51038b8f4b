"""Whether the last run that was due went well."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy.orm import Session

from noshow_batch.db import exports, lists, runs, versions
from noshow_batch.db.connection import Busy, open_database, peek
from noshow_batch.db.schema import Json, Run
from noshow_batch.settings import Settings

GRACE, TOO_LONG = timedelta(minutes=5), timedelta(hours=2)
EXIT_STATUS = {"done": 0, "running": 0, "degraded": 3, "failed": 1, "missing": 1}


@dataclass(frozen=True)
class LastRun:
    run_date: date
    started_at: datetime
    finished_at: datetime | None
    outcome: str
    message: str | None
    stages: Json
    counts: Json


@dataclass(frozen=True)
class ModelInUse:
    id: int
    recipe: str
    trained_to: date | None
    pinned: bool


@dataclass(frozen=True)
class Status:
    """Its fields are the keys of `status --json`."""

    state: str
    due: date
    last_run: LastRun | None
    data_as_of: datetime | None
    data_age_hours: float | None
    in_doubt: dict[str, int]  # appointments of the last run's list, by reason
    synthetic: bool
    model: ModelInUse | None
    next_run: datetime


def check(settings: Settings, now: datetime) -> Status:
    try:
        with open_database(settings, wait=False, repair=False, writes=False) as db:
            return _status(db, settings, now, busy=False)
    except Busy:
        with peek(settings) as db:
            return _status(db, settings, now, busy=True)


def _status(db: Session, settings: Settings, now: datetime, *, busy: bool) -> Status:
    todays = datetime.combine(now.date(), settings.schedule.at)
    due = now.date() if now >= todays + GRACE else now.date() - timedelta(days=1)
    due_run = runs.latest(db, due, now.date())
    run, as_of, version = due_run or runs.latest(db), exports.data_as_of(db), versions.current(db)
    return Status(
        state=_state(due_run, now, busy=busy),
        due=due,
        last_run=_last_run(run) if run else None,
        data_as_of=as_of,
        data_age_hours=round((now - as_of) / timedelta(hours=1), 1) if as_of else None,
        in_doubt=lists.doubts(db, run.run_date) if run else {},
        synthetic=exports.is_synthetic(db),
        model=ModelInUse(version.id, version.recipe, version.trained_to, version.pinned) if version else None,
        next_run=todays if now < todays else todays + timedelta(days=1),
    )


def _state(run: Run | None, now: datetime, *, busy: bool) -> str:
    if not run:
        return "missing"
    if run.outcome == "running" and (not busy or now - run.started_at > TOO_LONG):
        return "failed"
    return run.outcome


def _last_run(run: Run) -> LastRun:
    return LastRun(run.run_date, run.started_at, run.finished_at, run.outcome, run.message, run.stages, run.counts)
