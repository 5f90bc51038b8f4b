"""Taking in one validated export: match, judge, merge, save. Nothing is written before the judgement."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.agenda import absence, contradictions, cuts, faults, patients
from noshow_batch.agenda.arrival import Arrival, Judgement
from noshow_batch.agenda.comparison import Comparison, compare
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.frames import differ, plain
from noshow_batch.agenda.judge import judge
from noshow_batch.agenda.merge import Merge, merge
from noshow_batch.agenda.patients import People
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.spans import Span
from noshow_batch.columns import APPOINTMENT_COLUMNS, PATIENT_DETAILS
from noshow_batch.db import appointments, exports, journal, statements
from noshow_batch.db import patients as patient_rows
from noshow_batch.db.schema import Export, Json
from noshow_batch.errors import Fault
from noshow_batch.exports import rejects
from noshow_batch.exports.validate import Validated
from noshow_batch.progress import progress
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import BOOKED, WITHDRAWN, Doubt, Standing

SHOWN_REJECTS = 3


@dataclass
class Taken:
    """What became of one export."""

    export: Export
    notes: list[str] = field(default_factory=list)
    understood: dict[str, str] = field(default_factory=dict)
    is_unsettled: bool = False  # it lacks bookings or brings some back, so `absence.settle` has work to do


def store(db: Session, settings: Settings, arrival: Arrival, valid: Validated, feeds: Feeds) -> Taken:
    """Raises Refused, after which the caller rolls back."""
    export = arrival.export
    progress(f"Comparing {export.name} with what is stored")
    changes = arrival.standing != Standing.snapshot
    comparison = compare(db, valid, settings.calls.named_specialties, export.saved_at, changes=changes)
    export.spans, export.columns, export.habits = comparison.spans, comparison.columns, valid.habits
    export.ends_in_a_break = valid.ending.is_a_break

    judgement = judge(arrival, comparison, feeds)
    export.standing, export.feed = judgement.standing.value, judgement.feed
    if not export.forced:
        _refuse_contradictions(db, comparison, valid, looks_cut=feeds.looks_cut(export))

    people = patients.merge(comparison.people, export, judgement)
    match = comparison.match.with_columns(age=patients.ages(comparison.match.rows, people.birth_date))
    match = _less_expired_remarks(match, settings, export)
    merged = merge(replace(comparison, match=match), export, judgement, feeds, valid.guessed)
    before = merged.before
    export.counts = _counts(valid, comparison, merged)
    export.changed_rows = sum(export.counts[name] for name in ("new", "changed", "withdrawn"))
    export.faults = faults.of_export(export, feeds, lacks_bookings=(merged.updated.doubt == Doubt.missing).any())
    export.faults += [Fault("column", f"{export.name}: {detail}.") for detail in valid.faults]
    export.last_rows = cuts.last_rows(match.rows, merged.numbers) if judgement.is_snapshot else []
    export.last_appointment = comparison.last_id
    export.last_patient = patient_rows.next_id(db) - 1

    exports.add(db, export)
    exports.add_rejected(db, export, comparison.rejected)
    _save_people(db, settings, export, comparison.people, people, match.rows)
    if valid.statements:
        statements.add(db, export, pd.DataFrame(valid.statements))
    if len(comparison.renumbered):
        statements.pass_on(db, export, comparison.renumbered)
    rows = pd.concat([merged.updated, plain(merged.added)], ignore_index=True) if len(before) else merged.added
    save_changes(db, export, before, rows)
    is_unsettled = merged.updated.missing_in.notna().any() or before.missing_in.notna().any()
    return Taken(export, _notes(valid, judgement), _understood(valid, export), is_unsettled)


def settle(db: Session, batch: int) -> None:
    """Withdraw what no export of the batch shows. It is kept under the last, so that undoing any takes it back."""
    feeds = Feeds.of(exports.every(db))
    own = [export for export in feeds.exports if export.batch == batch and export.standing != Standing.copy]
    if not own:
        return
    every = appointments.load(db, ["status", "missing_in"])
    waiting = set(every.missing_in[every.status == BOOKED].dropna())
    lacking = [export for export in feeds.exports if export.id in waiting and not feeds.may_lack_a_part(export)]
    if not lacking:
        return
    stored = appointments.load(db, since=min(Span.of(export).first_day for export in lacking))
    gone = {export: absence.settle(stored, export) for export in lacking}
    for export, rows in gone.items():
        export.counts = export.counts | {"withdrawn": export.counts["withdrawn"] + len(rows)}
    if any(map(len, gone.values())):
        rows = pd.concat([plain(rows) for rows in gone.values() if len(rows)])
        save_changes(db, max(own, key=lambda export: export.id), stored.loc[rows.index], rows)


def save_changes(db: Session, export: Export, before: pd.DataFrame, changed: pd.DataFrame) -> None:
    """Every change to stored appointments passes here, so that it can be undone."""
    if export.source != exports.SYNTHETIC:
        journal.keep_appointments(db, export, before)
    appointments.save(db, changed)


def _refuse_contradictions(db: Session, comparison: Comparison, valid: Validated, *, looks_cut: bool) -> None:
    people = comparison.people
    if contradictions.may_have_lost_zeros(people):
        contradictions.refuse_lost_zeros(people, patient_rows.ids_with_leading_zeros(db))
    if len(comparison.match.stored):
        contradictions.refuse_row_numbers(comparison.match, comparison.renumbered)
        contradictions.refuse_swapped_outcomes(comparison.match)
    if valid.ending.open_column == "phone" and len(valid.rows):
        contradictions.refuse_a_cut_phone(people, valid.rows.iloc[-1], looks_cut=looks_cut)


def _counts(valid: Validated, comparison: Comparison, merged: Merge) -> Json:
    gone = (merged.updated.status.to_numpy() == WITHDRAWN) & (merged.before.status.to_numpy() != WITHDRAWN)
    changed = differ(merged.before, merged.updated, APPOINTMENT_COLUMNS)
    return {
        "rows": len(valid.rows) + len(valid.rejected),
        "new": len(merged.added),
        "changed": int((changed & ~gone).sum()),
        "merged": comparison.merged,
        "rejected": len(valid.rejected),
        "free slots": valid.free_slots,
        "forgotten": comparison.forgotten,
        "withdrawn": int(gone.sum()),
        "unreadable": valid.unreadable,
    }


def _save_people(
    db: Session, settings: Settings, export: Export, people: People, merged: pd.DataFrame, rows: pd.DataFrame
) -> None:
    old = people.stored
    if days := settings.privacy.keep_contacts_days:  # or every export would bring back what retention clears
        expired = ~merged.id.isin(rows.patient[rows.starts_at >= export.saved_at - timedelta(days=days)])
        merged = merged.assign(**{name: merged[name].mask(expired, old[name]) for name in PATIENT_DETAILS})
    is_new, fields = old.is_new.to_numpy(), old.columns.drop("is_new")
    changed = (old.id.to_numpy() > 0) & ~is_new & differ(old, merged, fields.drop("exported_at"))
    if changed.any():
        journal.keep_patients(db, export, old.loc[changed, fields])
    patient_rows.save(db, merged.loc[changed | is_new, fields])


def _less_expired_remarks(match: Match, settings: Settings, export: Export) -> Match:
    """They may name a contact person, so an export must not bring back what retention clears."""
    days, rows = settings.privacy.keep_contacts_days, match.rows
    if not days or "remarks" not in rows:
        return match
    return match.with_columns(remarks=rows.remarks.where(rows.starts_at >= export.saved_at - timedelta(days=days)))


def _notes(valid: Validated, judgement: Judgement) -> list[str]:
    notes = [rejects.describe(valid.rejected.iloc[place]) for place in range(min(len(valid.rejected), SHOWN_REJECTS))]
    if len(valid.rejected) > SHOWN_REJECTS:
        notes.append("the other rejected rows are in the view v_rejected_rows")
    notes += valid.notes
    if counts := ", ".join(f"{name} {count:,}" for name, count in valid.unreadable.items()):
        notes.append(f"unreadable values left empty: {counts}")
    if judgement.standing == Standing.old:
        notes.append("it is an old export, so it only filled blanks and brought outcomes")
    return notes


def _understood(valid: Validated, export: Export) -> dict[str, str]:
    span = Span.of(export)
    days = {"days": f"{span.first_day} to {span.last_day}"} if export.spans else {}
    return valid.understood | days | {"taken as": str(export.standing)}
