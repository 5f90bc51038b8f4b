"""Recording a run as it goes, and raising the alarm if it fails."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.agenda.ingest import Intake
from noshow_batch.calls import commands
from noshow_batch.calls.desk import Written
from noshow_batch.db import runs
from noshow_batch.db.failures import explain, is_database_error
from noshow_batch.db.results import FreedSlot
from noshow_batch.errors import Messages, NoshowError, describe
from noshow_batch.progress import progress
from noshow_batch.settings import Settings

log = logging.getLogger("noshow")


@dataclass
class Night(Messages):
    """What a run did, gathered as it goes."""

    run_date: date
    stages: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    intake: Intake = field(default_factory=Intake)
    written: Written | None = None
    handover: Path | None = None
    freed: list[FreedSlot] = field(default_factory=list)
    awaits_source: bool = False  # its list is not delivered, as the scheduler will try the source again

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        progress(name.capitalize())
        started = time.perf_counter()
        try:
            yield
        finally:
            self.stages[name] = round(time.perf_counter() - started, 3)


@contextmanager
def recorded(db: Session, settings: Settings, night: Night, now: datetime) -> Iterator[None]:
    run, started = runs.start(db, night.run_date, now), time.monotonic()

    def finish(outcome: str, message: str) -> None:
        run.outcome, run.message, run.stages, run.counts = (outcome, message or None, night.stages, _counts(night))
        run.finished_at = now + timedelta(seconds=time.monotonic() - started)
        db.commit()

    try:
        yield
        about_files = [f"{taken.export.name}: {note}" for taken in night.intake.taken for note in taken.notes]
        said = [*(fault.detail for fault in night.faults), *about_files, *night.notes]
        finish("degraded" if night.faults else "done", "\n".join(said))
    except BaseException as error:
        cause = explain(error, settings.database, "database_url") if is_database_error(error) else error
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


def _counts(night: Night) -> dict[str, int]:
    counts = {
        name: sum(taken.export.counts.get(name, 0) for taken in night.intake.taken)
        for name in ("rows", "new", "changed", "rejected", "withdrawn")
    }
    totals = asdict(night.written.parts[0].sheet.totals) if night.written else {}
    return counts | totals | night.counts | ({"awaits_source": 1} if night.awaits_source else {})
