"""Bringing a list's workbooks up to date, without overwriting anything that a clerk has put in them."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import workbook_writer
from noshow_batch.calls.sheet import Sheet
from noshow_batch.db import workbooks
from noshow_batch.errors import Refused
from noshow_batch.pages import folder
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings


def write_workbooks(db: Session, settings: Settings, sheets: list[Sheet], words: Words) -> list[str]:
    """Each part's own, and any copy that the list's changes concern. Returns a note for each that had to be left."""
    run_date, known = sheets[0].call_list.run_date, workbooks.every(db)
    own = {folder.path(settings, run_date, "xlsx", sheet.part): sheet for sheet in sheets}
    changed = [row for sheet in sheets for row in sheet.every_row if row.change]
    copies = [
        path
        for path in (folder.workbooks(settings) if changed else [])
        if (record := known.get(files.printable(path.name))) and record.run_date == run_date and path not in own
    ]
    notes = []
    for path in (*own, *copies):
        name, sheet = files.printable(path.name), own.get(path)
        stamp, record = _stamp(path), known.get(name)
        if stamp and not (record and record.stamp == stamp):
            continue  # it has entries that could not be stored, which collection reports, or was saved just now
        afresh = bool(sheet and (not stamp or (record and record.untouched)))
        make: Callable[[], bytes | None]
        if sheet and afresh:
            make = partial(workbook_writer.write, sheet, words)
        else:
            rows = workbook_writer.Rows(run_date, own=sheet.every_row if sheet else [], others=changed)
            make = partial(workbook_writer.revise, path, rows, words, Words.every(settings))
        if not _replace(db, settings, path, stamp, make, run_date, afresh=afresh):
            notes.append(f"{name} is open, locked or no xlsx, so it was left as it is. `noshow list` tries again")
    return notes


def _replace(
    db: Session,
    settings: Settings,
    path: Path,
    stamp: str | None,
    make: Callable[[], bytes | None],
    run_date: date,
    *,
    afresh: bool,
) -> bool:
    """Whether the file is now up to date."""
    try:
        if content := make():
            if _stamp(path) != stamp or (stamp and folder.is_open(path)):
                return False
            files.write(path, content, settings.privacy.group)
            workbooks.seen(db, files.printable(path.name), files.stamp(path), run_date, untouched=afresh)
            db.commit()
    except (PermissionError, Refused):
        return False
    return True


def _stamp(path: Path) -> str | None:
    return files.stamp(path) if path.exists() else None
