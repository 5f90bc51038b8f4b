"""Where the appointments come from, and whether the settings name any of them."""

from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import date, datetime
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.agenda.ingest import Ingest, Intake
from noshow_batch.db import appointments, blocks, filling
from noshow_batch.demo import seed
from noshow_batch.errors import Fault, Messages, UsageError
from noshow_batch.exports import reading
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import fold

LARGE_BYTES = 20 << 20


def take_in(db: Session, settings: Settings, run_date: date, now: datetime) -> Intake:
    if not settings.source.is_set:
        return (
            Ingest(db, settings, now).finish() if seed.holds_real_data(db) else seed.seed(db, settings, run_date, now)
        )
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
    unmatched = unmatched_names(db, settings)
    intake.notes += unmatched.notes + [fault.detail for fault in unmatched.faults]
    return intake


def _quickly_if_first(db: Session, settings: Settings, paths: list[Path]) -> AbstractContextManager[None]:
    """There is nothing to query yet, so a large first import may have the database to itself."""
    paths = paths or list(filter(None, [settings.source.path]))
    with suppress(OSError):  # which the import reports
        if not blocks.last_id(db) and sum(path.stat().st_size for path in reading.find(paths)) > LARGE_BYTES:
            return filling.alone(db)
    return nullcontext()


def unmatched_names(db: Session, settings: Settings) -> Messages:
    """A note for each name in the settings that no stored appointment has. With no specialty left, it is a fault."""
    named, specialties, messages = settings.calls.named_specialties, blocks.specialties(db), Messages()
    if not specialties:
        return messages
    notes = _unmatched("specialty", "specialties", named, specialties)
    if named and len(notes) == len(named):
        messages.faults += [Fault("specialty", note) for note in notes]
    else:
        messages.notes += notes
    if excluded := list(settings.calls.exclude_visit_types):
        visit_types = appointments.load(db, ["visit_type"]).visit_type.cat.categories.tolist()
        messages.notes += _unmatched("visit type", "exclude_visit_types", excluded, visit_types)
    return messages


def _unmatched(kind: str, setting: str, names: list[str], stored: list[str]) -> list[str]:
    choices = ", ".join(sorted(stored)[:50]) or "(none)"
    known = set(map(fold, stored))
    return [
        f'no stored appointment has the {kind} "{name}". Choose calls.{setting} among: {choices}'
        for name in names
        if fold(name) not in known
    ]
