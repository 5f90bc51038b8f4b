"""Bringing a list's workbooks up to date, without overwriting anything that a clerk has put in them."""

from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import workbook_editor, workbook_writer
from noshow_batch.calls.sheet import Sheet
from noshow_batch.db import workbooks
from noshow_batch.errors import Refused
from noshow_batch.pages import folder
from noshow_batch.pages.words import Words
from noshow_batch.printable import printable
from noshow_batch.settings import Settings


def write_workbooks(db: Session, settings: Settings, sheets: list[Sheet], words: Words) -> list[str]:
    """Each part's own, and any copy that the list's changes concern. Returns a note for each that had to be left."""
    run_date, known = sheets[0].call_list.run_date, workbooks.every(db)
    own = {folder.path(settings, run_date, "xlsx", sheet.part): sheet for sheet in sheets}
    changed = [row for sheet in sheets for row in sheet.every_row if row.change]
    of_this_list = {name for name, record in known.items() if record.run_date == run_date}
    present = folder.workbooks(settings) if changed else []
    copies = [path for path in present if printable(path.name) in of_this_list]
    notes = []
    for path in dict.fromkeys([*own, *copies]):
        name, sheet = printable(path.name), own.get(path)
        stamp, record = _stamp(path), known.get(name)
        if stamp and not (record and record.stamp == stamp):
            continue  # it has entries that could not be stored, which collection reports, or was saved just now
        afresh = not stamp or bool(record and record.untouched)
        try:
            if sheet and afresh:
                content: bytes | None = workbook_writer.write(sheet, words)
            else:
                rows = workbook_editor.Rows(run_date, own=sheet.every_row if sheet else [], others=changed)
                content = workbook_editor.revise(path, rows, words, Words.every(settings))
            if content:
                _replace(path, stamp, content, settings.privacy.group)
                workbooks.seen(db, name, files.stamp(path), run_date, untouched=afresh)
            elif record:
                record.behind = False
        except (PermissionError, FileNotFoundError):  # the second, as it is being saved
            notes.append(f"{name} is open or locked, so it was left as it is, until the next collection")
            if record:
                record.behind = True
        except Refused as refusal:
            notes.append(f"{name} was not revised: {refusal}")
        db.commit()
    return notes


def _replace(path: Path, stamp: str | None, content: bytes, group: str | None) -> None:
    """Unless someone has it open, or has saved it since it had that stamp. Windows refuses in the same way."""
    if _stamp(path) != stamp or (stamp and folder.is_open(path)):
        raise PermissionError
    files.write(path, content, group)


def _stamp(path: Path) -> str | None:
    try:
        return files.stamp(path)
    except FileNotFoundError:
        return None
