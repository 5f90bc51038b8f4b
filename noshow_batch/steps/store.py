"""Storing one validated export: its patients, its appointments, and what a snapshot withdraws."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.db import appointments, exports
from noshow_batch.db import patients as stored_patients
from noshow_batch.db.schema import Export
from noshow_batch.intake import agenda, identity, patients, withdrawals
from noshow_batch.intake.validate import Validated
from noshow_batch.model.facts import is_total_at_export
from noshow_batch.progress import progress
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import NO_SHOW, WITHDRAWN

SHOWN_REJECTS = 3


@dataclass
class Taken:
    """What became of one export."""

    export: Export
    notes: list[str] = field(default_factory=list)
    understood: dict[str, str] = field(default_factory=dict)
    coverage: withdrawals.Coverage | None = None  # if it may withdraw


def store(db: Session, settings: Settings, export: Export, valid: Validated, *, force: bool = False) -> Taken:
    """Raises Refused, after which the caller rolls back."""
    progress(f"Comparing {export.name} with what is stored")
    rows, valid.rows = valid.rows, pd.DataFrame()  # so that each step can free the one before
    read, stored = len(rows), appointments.load(db)
    rows["specialty"] = identity.one_spelling(
        rows.specialty, [*stored.specialty.cat.categories, *settings.calls.named_specialties]
    )
    rows = _without_forgotten(db, rows)
    remembered = len(rows)
    rows = identity.one_row_each(rows)
    export.date_order = valid.date_order
    exports.add(db, export)
    exports.add_rejected(db, export, valid.rejected)
    people, changed_people = _store_patients(db, rows, export.saved_at)
    rows["patient"] = people.id.to_numpy()[rows.patient_id.cat.codes]
    rows["age"] = patients.ages(rows, people.birth_date)

    snapshot = settings.source.mode == "snapshot" and export.source != exports.SYNTHETIC
    merge = agenda.merge(stored, rows, export.saved_at, export.id, snapshot=snapshot, force=force)
    del stored
    appointments.save(db, merge.changed)
    export.changed_rows = len(merge.changed) + changed_people
    export.counts = {
        "rows": read + len(valid.rejected),
        "new": merge.new,
        "changed": len(merge.changed) - merge.new,
        "merged": remembered - len(rows),
        "rejected": len(valid.rejected),
        "forgotten": read - remembered,
        "unreadable": valid.unreadable,
    }
    taken = Taken(export, _notes(valid, rows, merge.late), valid.understood)
    if len(rows):
        taken.understood["days"] = f"{rows.starts_at.min():%Y-%m-%d} to {rows.starts_at.max():%Y-%m-%d}"
    if snapshot and len(rows) and not merge.late:
        spans = rows.groupby("specialty").starts_at.agg(["min", "max"]).rename(index=str)
        rejected = valid.rejected.reindex(columns=["appointment_id", "patient_id", "starts_at"])
        owners = stored_patients.load(db, rejected.patient_id.dropna().unique().tolist()).set_index("patient_id").id
        rejected["patient"] = rejected.patient_id.astype("str").map(owners)
        taken.coverage = withdrawals.Coverage(spans.set_axis(spans.index.astype("str")), merge.seen, rejected)
    return taken


def withdraw(db: Session, files: list[Taken]) -> None:
    """`files` are all the parts of one snapshot. The last one is credited with the result."""
    coverage = [taken.coverage for taken in files if taken.coverage]
    if not coverage:
        return
    stored = appointments.load(
        db, ["id", "appointment_id", "patient", "starts_at", "specialty", "status", "exported_at"]
    )
    last = files[-1]
    gone, note = withdrawals.find(stored, coverage, last.export.saved_at)
    last.notes += [note] if note else []
    if len(gone):
        rows = appointments.load(db).loc[gone]
        appointments.save(db, rows.assign(status=WITHDRAWN, exported_at=np.datetime64(last.export.saved_at, "s")))
        last.export.changed_rows += len(gone)
        last.export.counts = last.export.counts | {"withdrawn": len(gone)}


def _without_forgotten(db: Session, rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the old rows of forgotten patients. Their marks come back with any new appointment."""
    records = stored_patients.forgotten(db, rows.patient_id.cat.categories.to_series())
    if records is None:
        return rows
    codes = rows.patient_id.cat.codes.to_numpy()
    old = rows.starts_at.dt.normalize() <= records.through.to_numpy()[codes]
    if "booked_at" in rows:
        old &= ~(rows.booked_at.dt.normalize() > records.forgotten_on.to_numpy()[codes])
    for mark in patients.MARKS:
        rows[mark] = records[mark].eq(True).to_numpy()[codes] | (rows.get(mark, 0) == 1)
    return rows[~old].reset_index(drop=True)


def _store_patients(db: Session, rows: pd.DataFrame, saved_at: datetime) -> tuple[pd.DataFrame, int]:
    if not np.bincount(rows.patient_id.cat.codes, minlength=len(rows.patient_id.cat.categories)).all():
        rows["patient_id"] = rows.patient_id.cat.remove_unused_categories()  # of rows that were left out
    given = patients.from_rows(rows)
    stored = stored_patients.load(db, given.patient_id.tolist())
    people, changed = patients.merge(stored, given, saved_at, stored_patients.next_id(db))
    stored_patients.save(db, people[changed])
    return people, int(changed.sum())


def _notes(valid: Validated, rows: pd.DataFrame, late: bool) -> list[str]:
    notes = [
        f"line {row.line}" + f', column "{row.column_name}"' * bool(row.column_name) + f": {row.reason}"
        for row in valid.rejected.head(SHOWN_REJECTS).itertuples()
    ]
    if len(valid.rejected) > SHOWN_REJECTS:
        notes.append("the other rejected rows are in the view v_rejected_rows")
    notes += valid.notes
    if valid.unreadable:
        notes.append(
            "unreadable values left empty: "
            + ", ".join(f"{name} {count:,}" for name, count in valid.unreadable.items())
        )
    if "previous_no_shows" in rows and is_total_at_export(
        rows.previous_no_shows.to_numpy(), (rows.status == NO_SHOW).to_numpy()
    ):
        notes.append(
            "previous_no_shows is never 0 on a no-show, so it is a total on the day of export; "
            "the model uses stored history instead"
        )
    if late:
        notes.append("it shows known outcomes as still booked, so it is an old export; they were kept")
    return notes
