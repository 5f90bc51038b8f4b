"""Deleting what the hospital has chosen not to keep for ever."""

from contextlib import suppress
from datetime import date, datetime, timedelta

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
        for run_date in folder.dates(settings):
            if run_date < oldest:
                with suppress(PermissionError):  # someone has it open; the next night tries again
                    folder.remove(settings, run_date)
        expired = {name for name, known in workbooks.every(db).items() if known.run_date and known.run_date < oldest}
        for path in folder.workbooks(settings):  # copies with a name of the clerk's own
            with suppress(PermissionError):
                if printable(path.name) in expired:
                    path.unlink()
        counts["lists_deleted"] = erase.lists_before(db, oldest)
    db.commit()
    return counts
