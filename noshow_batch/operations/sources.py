"""Where the appointments come from: the source, files named by hand, or the synthetic clinic."""

from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import date, datetime
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.agenda.ingest import Ingest, Intake
from noshow_batch.db import blocks, filling
from noshow_batch.demo import seed
from noshow_batch.errors import UsageError
from noshow_batch.exports import reading
from noshow_batch.operations import unmatched
from noshow_batch.settings import Settings

LARGE_BYTES = 20 << 20


def take_in(db: Session, settings: Settings, run_date: date, now: datetime) -> Intake:
    if not settings.source.is_set:
        if seed.holds_real_data(db):
            return Ingest(db, settings, now).finish()
        return seed.seed(db, settings, run_date, now)
    with _quickly_if_first(db, settings, []):
        ingest = Ingest(db, settings, now)
        ingest.configured_source()
        ingest.clear_synthetic()  # even if nothing came: a hospital must never be handed invented patients
        return ingest.finish()


def by_hand(db: Session, settings: Settings, now: datetime, paths: list[Path], *, dry_run: bool, force: bool) -> Intake:
    if not (paths or settings.source.is_set):
        raise UsageError("Name a file, or set path under [source] in noshow.toml.")
    with nullcontext() if dry_run else _quickly_if_first(db, settings, paths):
        ingest = Ingest(db, settings, now, dry_run=dry_run, force=force)
        if paths:
            ingest.files(paths)
        else:
            ingest.configured_source()
        intake = ingest.finish()
    said = unmatched.check(db, settings)
    intake.notes += said.notes + [fault.detail for fault in said.faults]
    return intake


def _quickly_if_first(db: Session, settings: Settings, paths: list[Path]) -> AbstractContextManager[None]:
    """There is nothing to query yet, so a large first import may have the database to itself."""
    paths = paths or list(filter(None, [settings.source.path]))
    with suppress(OSError):  # which the import reports
        if not blocks.last_id(db) and sum(path.stat().st_size for path in reading.find(paths)) > LARGE_BYTES:
            return filling.alone(db)
    return nullcontext()
