"""Writing a stored list's files: a page and a workbook for each of its parts."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

import pandas as pd
from markupsafe import escape
from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import revision, saving, selection, sheet, worth
from noshow_batch.calls.sheet import Material, Sheet
from noshow_batch.db import lists, patients, results, workbooks
from noshow_batch.db.schema import CallList, Listing
from noshow_batch.errors import Messages, UsageError
from noshow_batch.pages import folder, pdf
from noshow_batch.pages.render import render
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings


@dataclass(frozen=True)
class Part:
    sheet: Sheet
    paths: dict[str, Path]  # by format


@dataclass
class Written(Messages):
    call_list: CallList
    parts: list[Part]

    @property
    def paths(self) -> list[Path]:
        return [path for part in self.parts for path in part.paths.values()]


def write(db: Session, settings: Settings, call_list: CallList, now: datetime) -> Written:
    """With today's agenda and marks. Collect first: a workbook with entries that are not stored is left as it is."""
    listings, words = lists.listings(db, call_list.run_date), Words.load(settings)
    material = _material(db, settings, call_list, listings, now.date())
    # A mark from `calls record` may be news to the clerk who has the row.
    worked = results.phoned(db, call_list.run_date) - results.marked_by_hand(db, call_list.run_date)
    _revise(material, listings, worked, now)
    db.commit()

    written = Written(call_list, [])
    sheets = sheet.build(material, listings, settings, words)
    for own in sheets:
        paths = {kind: folder.path(settings, call_list.run_date, kind, own.part) for kind in folder.FORMATS}
        page = _page(own, settings, words, written)
        files.write(paths["html"], page.encode(), settings.privacy.group)
        if not pdf.write(paths["pdf"], page, settings, written):
            del paths["pdf"]
        written.parts.append(Part(own, paths))
    _remove_other_parts(db, settings, written)
    written.notes += saving.write_workbooks(db, settings, sheets, words)
    return written


def may_be_behind(db: Session, call_list: CallList, saved: set[date]) -> bool:
    """Whether the list's files may lack something, now that workbooks of these dates have been saved.

    A late entry may strike its rows, a mark takes one out, and a workbook that was open has missed the changes.
    """
    was_open = any(known.behind and known.run_date == call_list.run_date for known in workbooks.every(db).values())
    if was_open or any(day < call_list.run_date for day in saved):
        return True
    listings = lists.listings(db, call_list.run_date) if saved else []
    people = patients.load_by_key(db, [listing.patient for listing in listings])
    return any(listing.change for listing in listings) or bool((people.deceased | people.do_not_call).any())


def stored_list(db: Session, run_date: date | None, today: date) -> CallList:
    """The list of that date, or else the latest."""
    call_list = lists.get(db, run_date) if run_date else lists.latest(db, today)
    if not call_list:
        raise UsageError(f"No list is stored{f' for {run_date}' if run_date else ''}. `noshow run` makes one.")
    return call_list


def later_sessions(db: Session, settings: Settings, call_list: CallList, keys: list[int]) -> pd.DataFrame:
    """The sessions after the window that a confirmation covers."""
    last_day = worth.last_covered(settings, call_list.run_date)
    sessions = lists.sessions(db, keys, call_list.last_day + timedelta(days=1), last_day)
    excluded = selection.has_excluded_type(sessions.visit_type, settings.calls.exclude_visit_types)
    excluded |= ~selection.is_chosen(sessions.specialty, settings.calls)
    return sessions[~excluded & ~sessions.id.isin(results.given_up(db, sessions.id.tolist(), call_list.run_date))]


def _material(db: Session, settings: Settings, call_list: CallList, listings: list[Listing], today: date) -> Material:
    keys, scores = [listing.patient for listing in listings], lists.scores(db, call_list.run_date)
    latest = lists.latest(db, today) or call_list
    kept = scores[~scores.appointment.isin(results.given_up(db, scores.appointment.tolist(), call_list.run_date))]
    return Material(
        call_list=call_list,
        scores=scores,
        visits=revision.standing_visits(kept, call_list, call_list.last_day if call_list.replay else latest.run_date),
        patients=patients.load_by_key(db, keys),
        sessions=later_sessions(db, settings, call_list, keys),
        attempts=results.standing_attempts(db, keys, date.min, call_list.run_date),
    )


def _revise(material: Material, listings: list[Listing], phoned: set[int], now: datetime) -> None:
    people = material.patients
    barred = set(people.id[people.deceased | people.do_not_call])
    visits: dict[int, pd.DataFrame] = dict(list(material.visits.groupby("patient")))
    printed = {
        listing.patient: revision.as_printed(
            visits.get(listing.patient, material.visits[:0]), listing.printed, barred=listing.patient in barred
        )
        for listing in listings
    }
    revision.revise(material.call_list, listings, printed, phoned, now)


def _page(own: Sheet, settings: Settings, words: Words, said: Messages) -> str:
    page = render("calls.html", settings, words, sheet=own)
    if any(row.in_doubt for row in own.rows) and escape(own.doubt_title) not in page:
        said.notes.append(
            "your calls.html would hide a doubt, so ours was used. Have it print the titles of sheet.sections"
        )
        return render("calls.html", settings.model_copy(update={"templates_dir": None}), words, sheet=own)
    return page


def _remove_other_parts(db: Session, settings: Settings, written: Written) -> None:
    """After `calls.split` changes. A workbook that someone has saved stays."""
    untouched = {name for name, workbook in workbooks.every(db).items() if workbook.untouched}
    for path in (*folder.pages(settings), *(path for path in folder.workbooks(settings) if path.name in untouched)):
        is_ours = folder.part_of(path, written.call_list.run_date) is not None
        if is_ours and path not in written.paths and not folder.is_open(path):
            try:
                path.unlink(missing_ok=True)
            except PermissionError:
                written.notes.append(f"{path.name} is out of date, and could not be removed as it is open")
