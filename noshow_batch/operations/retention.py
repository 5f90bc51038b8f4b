"""Deleting what the hospital has chosen not to keep for ever."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.db import erase, journal, workbooks
from noshow_batch.pages import folder
from noshow_batch.printable import printable
from noshow_batch.settings import Settings


def apply(db: Session, settings: Settings, day: date, now: datetime) -> dict[str, int]:
    journal.expire(db, now - timedelta(days=journal.KEPT_DAYS))
    counts = {}
    if days := settings.privacy.keep_contacts_days:
        counts["contacts_cleared"] = erase.contacts_before(db, day - timedelta(days=days))
        erase.remarks_before(db, day - timedelta(days=days))
    if days := settings.privacy.keep_lists_days:
        oldest = day - timedelta(days=days)
        for path in _older_than(db, settings, oldest):
            with suppress(PermissionError):  # someone has it open; the next night tries again
                path.unlink(missing_ok=True)
        counts["lists_deleted"] = erase.lists_before(db, oldest)
    db.commit()
    return counts


def _older_than(db: Session, settings: Settings, oldest: date) -> list[Path]:
    """By the date in a file's name or, in a workbook that a clerk has named, the date of its list."""
    stored = {name: known.run_date for name, known in workbooks.every(db).items()}
    return [
        path
        for path in (*folder.ours(settings), *folder.strays(settings))
        if (day := folder.date_of(path) or stored.get(printable(path.name))) and day < oldest
    ]
