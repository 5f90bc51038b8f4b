"""Keeping the numbers of a list that the database has lost, as after a backup is restored."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from sqlalchemy.orm import Session

from noshow_batch.calls import workbook
from noshow_batch.calls.workbook import Entry
from noshow_batch.db import patients, workbooks
from noshow_batch.db.schema import CallList, Listing, Printed
from noshow_batch.errors import Refused
from noshow_batch.pages import folder
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings


def lost_listings(db: Session, settings: Settings, call_list: CallList, known: list[Listing]) -> list[Listing]:
    """The rows of this date's workbooks that are not among those `known`."""
    listed, taken = {listing.patient for listing in known}, {listing.position for listing in known}
    found = []
    for part, entry in _printed_rows(db, settings, call_list.run_date):
        call_list.last_position = max(call_list.last_position or 0, entry.position or 0)
        patient = patients.get(db, entry.patient_id)
        if patient and entry.position and patient.id not in listed and entry.position not in taken:
            printed = Printed(state="plain", starts=[slot.starts_at.isoformat() for slot in entry.slots], specialty="")
            key = {"run_date": call_list.run_date, "patient": patient.id}
            found.append(Listing(**key, position=entry.position, part=part, printed=printed))
            listed.add(patient.id)
            taken.add(entry.position)
            call_list.revision = call_list.revision or 0
    return found


def _printed_rows(db: Session, settings: Settings, run_date: date) -> Iterator[tuple[str, Entry]]:
    """The part and row of that date's own workbooks, unless they are just as we wrote them."""
    known = workbooks.every(db)
    for path in folder.workbooks(settings):
        part = folder.part_of(path, run_date)
        if part is not None and path.suffix == ".xlsx" and not (path.name in known and known[path.name].untouched):
            with suppress(Refused, OSError):
                for entry in workbook.read(path.read_bytes(), Words.every(settings)).entries:
                    yield part, entry
