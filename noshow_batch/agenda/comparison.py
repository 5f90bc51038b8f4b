"""An export beside what is stored: its patients, the appointments that it repeats, and those that it half shows."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.agenda import duplicates, patients, renumbering, repeats, spans
from noshow_batch.agenda.patients import People
from noshow_batch.agenda.repeats import Match
from noshow_batch.arrays import Mask
from noshow_batch.columns import MARKS
from noshow_batch.db import appointments, blocks, forgotten
from noshow_batch.db import patients as patient_rows
from noshow_batch.db.schema import Json
from noshow_batch.exports import values
from noshow_batch.exports.validate import Validated
from noshow_batch.vocabulary import BOOKED, fold


@dataclass(frozen=True)
class Comparison:
    match: Match
    people: People
    spans: Json
    columns: list[str]
    renumbered: pd.DataFrame  # as from renumbering.find
    moved: Mask  # stored bookings that are there at another time of their day, or under a new record number
    unreadable: Mask  # stored bookings that are there only in a rejected row
    rejected: pd.DataFrame  # with the fields of `RejectedRow`
    forgotten: int  # rows left out
    last_id: int  # of all the stored appointments, of which the match may have only some
    merged: int  # rows that repeated another of the same export


def compare(
    db: Session, valid: Validated, named_specialties: list[str], saved_at: datetime, *, changes: bool
) -> Comparison:
    """It writes nothing."""
    remembered = _without_forgotten(db, valid.rows)
    spellings = [*blocks.specialties(db), *named_specialties]
    spelt = remembered.assign(specialty=_one_spelling(remembered.specialty, spellings))
    rows = duplicates.one_row_each(spelt, changes=changes)
    # Every rule is about the days that an export covers, those still to come, or the ids that it names.
    since = pd.Series([saved_at, spelt.starts_at.min(), valid.rejected.starts_at.min()]).min().normalize()
    ids = pd.concat([frame.appointment_id for frame in (rows, valid.rejected) if "appointment_id" in frame])
    stored = appointments.load_related(db, since.date(), ids.dropna())

    next_id = patient_rows.next_id(db)
    known = patient_rows.load(db, rows.patient_id.cat.categories.tolist() if next_id > 1 else [])
    people = patients.identify(rows, valid, known, next_id)
    columns = valid.columns
    if patients.loses_most_phones(people):
        people = people._replace(given=people.given.assign(no_phone=False))
        columns = [name for name in columns if name != "phone"]
    rows = rows.assign(patient=people.stored.id.to_numpy()[rows.patient_id.cat.codes])
    match = repeats.find(stored, rows)

    candidates = renumbering.candidates(match)
    holders = patient_rows.load_by_key(db, candidates.patient.unique().tolist()) if len(candidates) else known[:0]
    renumbered = renumbering.find(match, candidates, holders, people)
    moved = repeats.moved_within_its_day(match)
    moved[renumbered.index] = True

    rejected = _described(valid.rejected, people, stored, [*rows.specialty.dropna().unique(), *spellings])
    return Comparison(
        match=match,
        people=_with_inherited_marks(db, people, holders, renumbered),
        spans=spans.measure(spelt),
        columns=columns,
        renumbered=renumbered,
        moved=moved,
        unreadable=repeats.in_rejected_rows(match, rejected, since),
        rejected=rejected,
        forgotten=len(valid.rows) - len(remembered),
        last_id=blocks.last_id(db),
        merged=len(remembered) - len(rows),
    )


def _without_forgotten(db: Session, rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out the old rows of forgotten patients."""
    records = forgotten.among(db, rows.patient_id.cat.categories)
    if not records:
        return rows
    theirs = rows.loc[rows.patient_id.isin(records), ["patient_id", "starts_at"]]
    old = [row for row, name, start in theirs.itertuples() if forgotten.covers(db, records[name], name, start.date())]
    return rows.drop(index=old).reset_index(drop=True)


def _with_inherited_marks(db: Session, people: People, holders: pd.DataFrame, renumbered: pd.DataFrame) -> People:
    """Marks follow a person to a new record number, and wait for one who was forgotten."""
    given, stored = people
    returning = forgotten.among(db, given.patient_id[patients.is_unseen(stored)])
    if renumbered.empty and not returning:
        return people
    for mark in MARKS:
        heirs = renumbered.new_patient[renumbered.patient.isin(holders.id[holders[mark]])]
        still_marked = [name for name, record in returning.items() if getattr(record, mark)]
        given = given.assign(**{mark: given[mark] | stored.id.isin(heirs) | given.patient_id.isin(still_marked)})
    return People(given, stored)


def _described(rejected: pd.DataFrame, people: People, stored: pd.DataFrame, specialties: list[str]) -> pd.DataFrame:
    """Adds what tells whether a list may lack a rejected row. A specialty that we do not know may be any text."""
    if rejected.empty:
        return rejected
    known = {fold(name): name for name in specialties}
    ids = rejected.get("appointment_id", pd.Series(index=rejected.index, dtype="str"))
    is_stored = ids.isin(stored.appointment_id[stored.appointment_id.isin(ids.dropna())])
    is_open = rejected.status.isna() | (rejected.status == BOOKED)
    return rejected.assign(
        appointment_id=ids,
        patient=np.append(people.stored.id.to_numpy(float), np.nan)[rejected.patient_id.cat.codes],
        day=rejected.starts_at.dt.normalize(),
        specialty=values.rename(rejected.specialty.array, lambda name: known.get(fold(name))),
        may_be_booked=is_open & (rejected.starts_at.notna() | ~is_stored),
    )


def _one_spelling(specialties: pd.Series, known: list[str]) -> pd.Categorical:
    """Spell each specialty as it is in `known`, or else as the file most often does."""
    spellings = {fold(name): name for name in reversed([*known, *specialties.value_counts().index])}
    return values.rename(specialties.array, lambda name: spellings[fold(name)])
