"""Deleting what the hospital has chosen not to keep for ever."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.db import erase, journal, workbooks
from noshow_batch.errors import Messages
from noshow_batch.pages import folder
from noshow_batch.printable import printable
from noshow_batch.settings import Settings

SAVED_AS = (".csv", ".tsv", ".txt")  # what else a spreadsheet makes of a workbook


@dataclass
class Applied(Messages):
    counts: dict[str, int] = field(default_factory=dict)


def apply(db: Session, settings: Settings, day: date, now: datetime) -> Applied:
    journal.expire(db, now - timedelta(days=journal.KEPT_DAYS))
    applied = Applied()
    if days := settings.privacy.keep_contacts_days:
        applied.counts["contacts_cleared"] = erase.contacts_before(db, day - timedelta(days=days))
        erase.remarks_before(db, day - timedelta(days=days))
    if days := settings.privacy.keep_lists_days:
        applied.notes += _delete_files(db, settings, day - timedelta(days=days))
        applied.counts["lists_deleted"] = erase.lists_before(db, day - timedelta(days=days))
    db.commit()
    return applied


def _delete_files(db: Session, settings: Settings, oldest: date) -> list[str]:
    """What is in a subfolder, or of another kind, may not be ours. Returns a note on that."""
    stored = {name: known.run_date for name, known in workbooks.every(db).items()}
    for path in folder.ours(settings):
        if (day := folder.date_of(path) or stored.get(printable(path.name))) and day < oldest:
            _delete(path)
    left = []
    for path in folder.strays(settings):
        if (day := folder.date_of(path)) and day < oldest:
            if path.parent == settings.output_dir and path.suffix.lower() in SAVED_AS:
                _delete(path)
            else:
                left.append(path)
    if not left:
        return []
    return [f"older than keep_lists_days, but not ours to delete: {folder.in_words(settings, left)}"]


def _delete(path: Path) -> None:
    with suppress(PermissionError):  # someone has it open; the next night tries again
        path.unlink(missing_ok=True)
