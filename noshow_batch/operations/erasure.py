"""Forgetting a patient."""

from contextlib import suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path

from markupsafe import escape
from sqlalchemy import URL
from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import by_hand, collection, desk, handover, logbook, workbook, workbook_editor
from noshow_batch.db import blocks, erase, forgotten, lists, migrate, patients, quotes
from noshow_batch.db.connection import connect
from noshow_batch.errors import NoshowError, Refused, UsageError
from noshow_batch.operations import traces
from noshow_batch.pages import folder
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings


def forget(db: Session, settings: Settings, patient_id: str, now: datetime) -> int:
    """Returns how many lists were written again. It is safe to repeat, so an interrupted call can be finished."""
    collection.collect(db, settings)
    patient = patients.get(db, patient_id)
    if not patient and not forgotten.get(db, patient_id):
        raise UsageError(by_hand.UNKNOWN_PATIENT)
    listed_on = set(lists.dates_with(db, patient.id)) if patient else set()
    if patient:
        forgotten.add(db, patient, now.date())
    _erase(db, patient_id)
    blocks.repair(db)
    db.commit()

    files.discard_drafts(settings.output_dir)
    listed_on &= {folder.date_of(path) for path in folder.pages(settings)}
    listed_on |= _remove_pages(settings, patient_id, listed_on)
    call_lists = [call_list for day in sorted(listed_on) if (call_list := lists.get(db, day))]
    for call_list in call_lists:
        desk.write(db, settings, call_list, now)
    handover.hand_over(db, settings, now, deliver=False)
    stuck = _clear_folder(settings, patient_id)

    url = settings.database
    for copy in migrate.copies(url):
        files.discard_drafts(copy.parent)
        with connect(settings, URL.create("sqlite", database=str(copy))) as connection, Session(connection) as old:
            _erase(old, patient_id)
            erase.scrub(old)
    erase.scrub(db)
    if stuck:
        raise NoshowError(
            f"The patient is erased, but may still be named in: {folder.in_words(settings, stuck)}. "
            "Close any workbook of ours that is open, and correct, delete or move the rest. Then run this again."
        )
    return len(call_lists)


def _erase(db: Session, patient_id: str) -> None:
    erase.patient(db, patient_id)
    erase.reword_notes(db, partial(traces.without, patient_id=patient_id))
    quotes.clear(db.connection())


def _remove_pages(settings: Settings, patient_id: str, listed_on: set[date]) -> set[date]:
    """Those that may name them, also where the database cannot tell. Returns the dates of the lists among them."""
    dates = set()
    for path in sorted(folder.pages(settings), key=lambda path: path.suffix.lower() == ".html"):
        day, is_list = folder.date_of(path), "calls-" in path.name.lower()
        page = path.with_suffix(".html")
        if (
            (is_list and day in listed_on)
            or not page.exists()
            or _names(page.read_text("utf-8", "replace"), patient_id)
        ):
            path.unlink()
            dates |= {day} if day and is_list else set()
    return dates


def _names(page: str, patient_id: str) -> bool:
    return f">{escape(patient_id)}<" in page or traces.without(page, patient_id) != page


def _clear_folder(settings: Settings, patient_id: str) -> list[Path]:
    """Take them out of our logbooks and workbooks. Returns the files that may still name them."""
    languages, stuck = Words.every(settings), []
    for path in folder.logbooks(settings):
        try:
            logbook.remove_patient(settings, path, patient_id, partial(traces.without, patient_id=patient_id))
        except (Refused, OSError):
            stuck.append(path)
    workbooks = [path for path in folder.workbooks(settings) if traces.may_name(path, patient_id, languages)]
    for path in workbooks:
        with suppress(Refused, OSError):
            if not folder.is_open(path) and workbook.is_ours(path.read_bytes(), languages):
                files.write(path, workbook_editor.without_patient(path, patient_id, languages), settings.privacy.group)
    left = (*workbooks, *folder.strays(settings))
    return stuck + [path for path in left if traces.may_name(path, patient_id, languages)]
