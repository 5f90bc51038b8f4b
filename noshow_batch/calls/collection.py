"""Reading the clerks' results back from every workbook in the output folder, whatever it is called."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import attempts, entries, logbook, workbook
from noshow_batch.calls.attempts import Subject
from noshow_batch.calls.entries import Origin
from noshow_batch.calls.logbook import Recorded
from noshow_batch.calls.workbook import Entry
from noshow_batch.columns import MARKS
from noshow_batch.db import forgotten, lists, patients, results, workbooks
from noshow_batch.errors import Fault, Messages, Refused, describe
from noshow_batch.pages import folder
from noshow_batch.pages.words import Words
from noshow_batch.printable import printable
from noshow_batch.settings import Settings

SHOWN_PROBLEMS = 3


@dataclass
class Collected(Messages):
    results: int = 0
    dates: set[date] = field(default_factory=set)  # of the lists whose files were read
    handover: Path | None = None  # if one was written after it


@dataclass
class Reading:
    """What came of one file."""

    run_date: date | None
    results: int = 0
    problems: list[str] = field(default_factory=list)


def collect(db: Session, settings: Settings) -> Collected:
    """Store the entries of every workbook and logbook that has changed since we wrote or read it."""
    collected, known = Collected(), workbooks.every(db)
    paths = {printable(path.name): path for path in (*folder.logbooks(settings), *folder.workbooks(settings))}
    for name, path in paths.items():
        try:
            stamp = files.stamp(path)
            if name in known and known[name].stamp == stamp:
                continue
            saved_at = files.saved_at(path, settings.zone)
            origin = Origin(name, saved_at, former_names=set() if name in known else known.keys() - paths)
            reading = _read_logbook(db, path) if path.suffix == ".json" else _read_workbook(db, settings, path, origin)
        except FileNotFoundError:  # it is being saved
            continue
        except (Refused, OSError) as error:
            is_ours = folder.is_named_as_ours(path) or not isinstance(error, workbook.NotOurs)
            reading = Reading(None, problems=[describe(error)] if is_ours else [])
        collected.results += reading.results
        collected.dates.update(filter(None, [reading.run_date]))
        if reading.problems:
            detail = f"{name} was left as it is: {' '.join(reading.problems[:SHOWN_PROBLEMS])}"
            collected.faults.append(Fault("workbook", detail))
        else:
            workbooks.seen(db, name, stamp, reading.run_date, untouched=False)
        db.commit()
    workbooks.keep_only(db, set(paths))
    db.commit()
    return collected


def _read_workbook(db: Session, settings: Settings, path: Path, origin: Origin) -> Reading:
    filled = workbook.read(path.read_bytes(), Words.every(settings))
    run_date = folder.date_of(path) or next((entry.run_date for entry in filled.entries if entry.run_date), None)
    reading = Reading(run_date, problems=list(filled.problems))
    for entry in (entry for entry in filled.entries if entry.attempts or entry.note):
        is_mark = any(typed.result in MARKS for typed in entry.attempts)
        if subject := _subject(db, entry, entry.run_date or run_date, is_mark=is_mark):
            reading.results += entries.store(db, subject, entry, origin)
        elif not forgotten.get(db, entry.patient_id):
            cure = (
                "Correct it" if run_date and lists.get(db, run_date) else "If this database is new, see `noshow copy`"
            )
            reading.problems.append(
                f"row {entry.row} names no patient of that list. {cure}; if it is old, move it away."
            )
    return reading


def _read_logbook(db: Session, path: Path) -> Reading:
    reading = Reading(folder.date_of(path))
    for call in logbook.read(path):
        if subject := _subject(db, call, call.run_date, is_mark=call.result in MARKS):
            reading.results += logbook.store(db, subject, call)
        elif not forgotten.get(db, call.patient_id):
            reading.problems = ["it names a patient who is not stored. If it is old, move it away."]
    return reading


def _subject(db: Session, call: Entry | Recorded, run_date: date | None, *, is_mark: bool) -> Subject | None:
    if not run_date:
        return None
    list_is_lost = not lists.get(db, run_date)
    is_ours = isinstance(call, Recorded) or (list_is_lost and bool(call.slots))  # and so no slip of a clerk's
    patient = patients.get(db, call.patient_id)
    if not patient and is_mark and is_ours and not forgotten.get(db, call.patient_id):
        patient = patients.add(db, call.patient_id)  # an emptied database keeps the mark for when they come back
    if not patient:
        return None
    # Sorting only some of the columns leaves a row with another patient's hidden reference.
    slots = results.own_slots(db, patient.id, call.slots) or attempts.slots_on_list(db, run_date, patient)
    if slots or is_ours or list_is_lost or run_date in lists.dates_with(db, patient.id):
        return Subject(run_date, patient, slots, results.own_slots(db, patient.id, call.later))
    return None
