"""Taking in files or a query. One command's exports are a batch: one transaction, and one say on what is missing."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

from sqlalchemy.orm import Session

from noshow_batch import files, memory
from noshow_batch.agenda import copies, postcodes
from noshow_batch.agenda.arrival import Arrival
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.store import Taken, settle, store
from noshow_batch.db import appointments, erase, exports
from noshow_batch.db.schema import Export
from noshow_batch.errors import Fault, Messages, PassingError, Refused, describe
from noshow_batch.exports import reading
from noshow_batch.exports.headers import NoHeader
from noshow_batch.exports.table import RawTable
from noshow_batch.exports.validate import validate
from noshow_batch.pages import folder
from noshow_batch.printable import printable
from noshow_batch.progress import progress
from noshow_batch.settings import Settings
from noshow_batch.vocabulary import Standing


@dataclass
class Intake(Messages):
    taken: list[Taken] = field(default_factory=list)
    skipped: int = 0
    unread_since: datetime | None = None  # when the newest export that could not be read was saved


class Ingest:
    """One batch. With `dry_run` it does all the same work, and commits none of it."""

    def __init__(
        self, db: Session, settings: Settings, now: datetime, *, dry_run: bool = False, force: bool = False
    ) -> None:
        self.db, self.settings, self.now, self.dry_run, self.force = db, settings, now, dry_run, force
        self.intake = Intake()
        self._records = [record for record in exports.every(db) if record.source != exports.SYNTHETIC]
        self._batch = exports.next_id(db)
        self._newest_file = date.min
        self._demo_lists: list[date] = []
        # Settings that came later count only when set, or an upgrade would take every file again.
        later = {name for name in ("encoding", "unused") if getattr(settings.source, name)}
        rules = settings.source.model_dump_json(
            include={"columns", "statuses", "defaults", "date_order", "mode", *later}
        )
        self._mappings = hashlib.sha256((rules + settings.timezone).encode()).hexdigest()[:16]

    def configured_source(self) -> None:
        if path := self.settings.source.path:
            return self.files([path])
        export = self._new_export(exports.QUERY, exports.QUERY, self.now)
        try:
            self.take(Arrival(export, Standing(self.settings.source.mode)), None)
        except PassingError as error:
            self.intake.faults.append(Fault("unreachable", str(error)))
            self.intake.unread_since = self.now

    def files(self, paths: Sequence[Path]) -> None:
        try:
            found = {}
            for path in reading.find(paths):
                with suppress(FileNotFoundError):  # it was moved away just now
                    found[path] = self.export_of(path)
            others = reading.passed_over(paths, list(found))
        except OSError as error:
            self.intake.faults.append(Fault("unreachable", describe(error)))
            return
        if not found:
            self.intake.notes.append(f"{paths[0]} holds no {', '.join(reading.SUFFIXES)} file")
        if others:
            names = ", ".join(printable(path.name) for path in others[:5])
            self.intake.notes.append(f"newer than the last export, but not of a kind that we read: {names}")
        self._newest_file = max((export.saved_at.date() for export in found.values()), default=date.min)
        latest = {(record.source, record.name): record for record in self._records}
        for path, export in found.items():
            before = latest.get((export.source, export.name))
            if arrival := self._arrival(path, export, before):
                self.take(arrival, path, before)
            else:
                self.intake.skipped += 1
                if before and before.undone and path in paths:
                    self.intake.notes.append(f"{export.name} was undone. `noshow ingest --force` takes it again")

    def take(self, arrival: Arrival, path: Path | None, before: Export | None = None) -> None:
        """Read, validate and store one export, whole or not at all. `before` is the last of that name."""
        export, feeds = arrival.export, Feeds.of(self._records)
        export.id = export.id or exports.next_id(self.db)
        progress(f"Reading {export.name}")
        notes, demo_lists = list(self.intake.notes), self._demo_lists
        try:
            habits = feeds.habits(export.source)
            valid = validate(self._read(path, export), self.settings, export.saved_at, habits, dry_run=self.dry_run)
            memory.give_back(len(valid.rows))
            with self.db.begin_nested():
                if len(valid.rows):
                    self.clear_synthetic()
                self.intake.taken.append(store(self.db, self.settings, arrival, valid, feeds))
            self._records.append(export)
        except Refused as refusal:
            self.intake.notes, self._demo_lists = notes, demo_lists
            self._refuse(export, refusal, path, before)

    def finish(self) -> Intake:
        """Withdraw what no export of the batch shows, and commit."""
        if any(taken.is_unsettled for taken in self.intake.taken):
            settle(self.db, self._batch)
        self.intake.add_messages(postcodes.refresh(self.db, self.settings.distance))
        if not self.dry_run:
            self.db.commit()
            while self._demo_lists:
                folder.remove(self.settings, self._demo_lists.pop())
        return self.intake

    def clear_synthetic(self) -> None:
        if exports.is_synthetic(self.db):
            self._demo_lists = erase.synthetic(self.db)
            self.intake.notes.append("cleared the synthetic appointments, models and scores")

    def export_of(self, path: Path) -> Export:
        saved_at = files.saved_at(path, self.settings.zone)
        # A date in the future, from a wrong clock, would make every later export look old.
        export = self._new_export(printable(path.parent), printable(path.name), min(saved_at, self.now))
        export.stamp = files.stamp(path)
        return export

    def standing_of(self, path: Path) -> Standing:
        """A file from outside the source does not speak for the whole agenda."""
        source = self.settings.source
        inside = source.path and source.path.resolve() in (path.resolve(), path.parent.resolve())
        return Standing(source.mode) if inside or not source.is_set else Standing.correction

    def _arrival(self, path: Path, export: Export, before: Export | None) -> Arrival | None:
        """None for bytes that were taken before, with the same mappings."""
        standing = self.standing_of(path)
        taken_before = before if before and not before.refusal and before.mappings == export.mappings else None
        if taken_before and taken_before.stamp == export.stamp and not (self.force or self.dry_run):
            return None
        export.digest = copies.digest(path)
        original = copies.original(export, self._records)
        if not original or self.force:
            return Arrival(export, standing)
        if original.mappings != export.mappings or self.dry_run:
            export.saved_at = original.saved_at  # a copy is no newer than what it holds
            return Arrival(export, standing, None if original.undone else original)
        feeds = Feeds.of(self._records)
        if copies.may_be_unchanged(original, export.saved_at, feeds):
            stored = appointments.load(self.db, ["starts_at", "status", "feed"], original.saved_at.date())
            if copies.nothing_took_place(stored, original, export.saved_at):
                return Arrival(export, standing, original)
        self._pass_over(export, original, taken_before)
        return None

    def _pass_over(self, export: Export, original: Export, taken_before: Export | None) -> None:
        """Record known bytes, so that they are not hashed again."""
        if taken_before and taken_before.digest == export.digest:
            taken_before.stamp = export.stamp
        else:
            export.id, export.standing = exports.next_id(self.db), Standing.copy.value
            export.faults = copies.faults(export, original, Feeds.of(self._records))
            exports.add(self.db, export)

    def _read(self, path: Path | None, export: Export) -> RawTable:
        if path is None:
            return reading.read_query(self.settings)
        try:
            raw = reading.read_file(path, self.settings.source)
            if files.stamp(path) != export.stamp:
                raise Refused("it is still being written. The next run will take it.")
        except OSError as error:
            raise Refused(describe(error)) from None
        return raw

    def _refuse(self, export: Export, refusal: Refused, path: Path | None, before: Export | None) -> None:
        refused = self._new_export(export.source, export.name, export.saved_at)
        refused.id, refused.stamp, refused.refusal = export.id, export.stamp, str(refusal)
        is_outlived = path is not None and self._is_outlived(path, refused, before)
        exports.add(self.db, refused)
        self.intake.taken.append(Taken(refused))
        if is_outlived:
            self.intake.notes.append(f"{export.name} was cut short, and later exports have replaced it. Remove it")
            return
        self.intake.faults.append(Fault("refused", f"{export.name} was refused: {refusal}"))
        if not isinstance(refusal, NoHeader) or refusal.holds_appointments:
            self.intake.unread_since = max(export.saved_at, self.intake.unread_since or datetime.min)

    def _is_outlived(self, path: Path, refused: Export, before: Export | None) -> bool:
        """A snapshot that was cut short stops mattering, once it has been reported and a later day's has come."""
        was_reported = before is not None and before.refusal is not None and before.stamp == refused.stamp
        if not was_reported or self.standing_of(path) != Standing.snapshot or not reading.may_be_cut(path):
            return False
        return self._newest_file > refused.saved_at.date()

    def _new_export(self, source: str, name: str, saved_at: datetime) -> Export:
        return Export(
            source=source,
            name=name,
            saved_at=saved_at,
            mappings=self._mappings,
            batch=self._batch,
            taken_at=self.now,
            forced=self.force,
        )
