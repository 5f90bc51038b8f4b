"""Taking an export back, and ending a feed."""

from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch.agenda import absence
from noshow_batch.agenda.arrival import Arrival
from noshow_batch.agenda.copies import digest
from noshow_batch.agenda.feeds import BEFORE_FEEDS, Feeds
from noshow_batch.agenda.ingest import Ingest
from noshow_batch.agenda.store import save_changes, settle
from noshow_batch.calls import collection, desk
from noshow_batch.db import appointments, exports, journal, lists, versions
from noshow_batch.db.schema import Export
from noshow_batch.errors import Messages, NoshowError, UsageError
from noshow_batch.exports import reading
from noshow_batch.pages import folder
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import BOOKED, Standing

KEPT = ("id", "batch", "saved_at", "taken_at", "digest", "forced", "closed", "reported_on")  # when it is taken again


def undo(db: Session, settings: Settings, name_or_id: str, now: datetime, *, force: bool) -> Messages:
    """One transaction. Call results, marks set or lifted by hand, and erasures stay."""
    said: Messages = collection.collect(db, settings)
    records = _taken(db)
    wrong = _takings(records, name_or_id)
    _check_age(wrong[0], now)
    later = [export for export in records if export.id > wrong[0].id and export not in wrong]
    paths = {export.id: path for export in later if (path := _still_there(export))}
    gone = [export for export in later if export.id not in paths]
    if gone and not force:
        raise NoshowError(
            f"Nothing was undone: these later exports are gone or have changed, and cannot be taken again: "
            f"{', '.join(export.name for export in gone[:5])}. Put them back, or do without them with --force."
        )

    for export in (*wrong, *later):
        export.undone = True
    for export in gone:  # so that it is taken if it comes back
        export.stamp = export.digest = None
    db.flush()
    journal.go_back(db, [*wrong, *later])
    for number in sorted({export.batch for export in (*wrong, *later)}):
        again = [export for export in later if export.batch == number and export.id in paths]
        _take_again(db, settings, again, paths, now)
        settle(db, number)
        _withdraw_closed(db)
    rejected = versions.disown(db, wrong[0].id, "it learnt from an export that was undone")
    if not versions.is_pinned(db):
        versions.activate(db, versions.current(db))
    changed_lists = {score.run_date for score in journal.drop_never_shown(db)}
    db.commit()

    for run_date in changed_lists & folder.dates(settings):
        if call_list := lists.get(db, run_date):
            said.add_messages(desk.write(db, settings, call_list, now))
    said.notes.append(f"Export {wrong[0].id}, {wrong[0].name} saved {wrong[0].saved_at:%Y-%m-%d %H:%M}, is undone.")
    said.notes.append(f"Later exports taken again: {len(paths):,}.")
    if gone:
        said.notes.append(f"Later exports that were gone, and are undone with it: {len(gone):,}.")
    if rejected:
        said.notes.append(f"Model versions no longer used: {', '.join(str(version.id) for version in rejected)}.")
    said.notes.append("Run the night again to refresh its list.")
    return said


def close(db: Session, name_or_id: str) -> int:
    """Returns how many bookings were withdrawn."""
    records = _taken(db)
    export = _takings(records, name_or_id)[-1]
    feeds = Feeds.of(records)
    newest = feeds.newest(export.feed)
    if not newest:
        raise UsageError(f"{export.name} belongs to no feed. `noshow exports` shows each export's.")
    is_shared = newest.batch != BEFORE_FEEDS or (len(feeds.last_parts()) > 1 and records[-1].batch == BEFORE_FEEDS)
    if export.batch == BEFORE_FEEDS and is_shared:
        raise UsageError(
            f"{export.name} was taken by release 1.0.0, which kept all files as one feed, so nothing was closed. "
            "Bookings that the next exports lack are withdrawn without it."
        )
    newest.closed = True
    count = _withdraw_closed(db)
    db.commit()
    return count


def _taken(db: Session) -> list[Export]:
    return [
        export
        for export in exports.every(db)
        if export.standing not in (None, Standing.copy) and not export.undone and export.source != exports.SYNTHETIC
    ]


def _takings(records: list[Export], name_or_id: str) -> list[Export]:
    """That export, or the last of that name, with each taking of the same bytes: new mappings take a file again."""
    if numbered := [export for export in records if str(export.id) == name_or_id]:
        [first] = numbered
        return [
            first,
            *(other for other in records if other.id > first.id and first.digest and other.digest == first.digest),
        ]
    named = [export for export in records if export.name == Path(name_or_id).name]
    if not named:
        raise UsageError("No export that still stands has that name or id. `noshow exports` lists them.")
    last = named[-1]
    if last.digest is None or last.last_appointment is None:
        return [last]
    return [export for export in named if export.digest == last.digest and export.last_appointment is not None]


def _check_age(export: Export, now: datetime) -> None:
    oldest = now - timedelta(days=journal.KEPT_DAYS)
    if export.last_appointment is None or export.taken_at is None or export.taken_at < oldest:
        raise NoshowError(
            f"{export.name} was taken over {journal.KEPT_DAYS} days ago, or by release 1.0.0, so it cannot be undone. "
            "Restore a backup, or take in a file that corrects it."
        )


def _still_there(export: Export) -> Path | None:
    """The file with its bytes, under any name in its folder. A query's answer is gone for good."""
    parent = Path(export.source)
    if export.digest is None or not parent.is_dir():
        return None
    if digest(parent / export.name) == export.digest:
        return parent / export.name
    size = (export.stamp or "").partition(":")[0]
    alike = (path for path in reading.find([parent]) if str(path.stat().st_size) == size)
    return next((path for path in alike if digest(path) == export.digest), None)


def _take_again(db: Session, settings: Settings, batch: list[Export], paths: dict[int, Path], now: datetime) -> None:
    ingest = Ingest(db, settings, now)
    for earlier in batch:
        path = paths[earlier.id]
        export = ingest.export_of(path)
        for name in KEPT:
            setattr(export, name, getattr(earlier, name))
        db.delete(earlier)
        db.flush()
        ingest.take(Arrival(export, ingest.standing_of(path)), path)
    if ingest.intake.faults:
        raise NoshowError(
            f"Nothing was undone, as a later export cannot be taken again. {ingest.intake.faults[0].detail}"
        )


def _withdraw_closed(db: Session) -> int:
    records = _taken(db)
    count = 0
    for head in Feeds.of(records).heads():
        if head.closed:
            stored = appointments.load(db)
            booked = stored[(stored.feed == head.feed) & (stored.status == BOOKED)]
            gone = absence.withdrawn(absence.coming_rows(booked, head.saved_at), head)
            save_changes(db, records[-1], stored.loc[gone.index], gone)
            count += len(gone)
    return count
