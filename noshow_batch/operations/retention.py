"""Deleting what the hospital has chosen not to keep for ever."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.calls import workbook
from noshow_batch.db import erase, journal, workbooks
from noshow_batch.errors import Messages
from noshow_batch.pages import folder
from noshow_batch.printable import printable
from noshow_batch.settings import Settings

DELETED_KINDS = (*folder.WORKBOOK_SUFFIXES, ".html", ".pdf", ".json", ".csv")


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
    """Returns a note on the old files that may be copies, but may also be someone else's."""
    collected = {name: known.run_date for name, known in workbooks.every(db).items()}
    left = []
    for path in (*folder.ours(settings), *folder.strays(settings)):
        is_at_the_top = path.parent == settings.output_dir
        list_date = collected.get(printable(path.name)) if is_at_the_top else None
        day = list_date or folder.date_of(path)
        if not day or day >= oldest:
            continue
        is_a_copy = is_at_the_top and folder.is_named_as_ours(path) and path.suffix.lower() in DELETED_KINDS
        with suppress(PermissionError, FileNotFoundError):  # someone has it open; the next night tries again
            if (list_date or is_a_copy) and not _holds_a_clerks_own_work(path):
                path.unlink()
            else:
                left.append(path)
    if not left:
        return []
    return [f"older than keep_lists_days, but not ours to delete: {folder.in_words(settings, left)}"]


def _holds_a_clerks_own_work(path: Path) -> bool:
    return path.suffix.lower() in folder.WORKBOOK_SUFFIXES and workbook.has_other_sheets(path.read_bytes())
