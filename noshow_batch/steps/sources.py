"""The night's first question: where do the appointments come from, and are they fresh?"""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.db import appointments, exports
from noshow_batch.db.schema import Export
from noshow_batch.errors import Fault, NoshowError, UsageError
from noshow_batch.intake import synthetic
from noshow_batch.intake.validate import validate
from noshow_batch.settings import Settings, Source
from noshow_batch.steps.ingest import Ingest, Intake
from noshow_batch.steps.store import store
from noshow_batch.vocabulary import BOOKED, fold

DEMO_CATCH_UP_DAYS, DEMO_BOOKED_DAYS = 60, 7


def take_in(db: Session, settings: Settings, run_date: date, now: datetime) -> Intake:
    appointments.mend_blocks(db)
    if settings.source.path or settings.source.url:
        ingest = Ingest(db, settings, now)
        intake = ingest.configured_source()
        ingest.clear_synthetic()  # even if nothing came: a hospital must never be handed invented patients
        ingest.commit()
    elif _holds_real_data(db):
        intake = Intake()
    else:
        return seed(db, settings, run_date, now)
    db.commit()
    as_of = exports.data_as_of(db)
    if not as_of or as_of.date() < settings.workdays.previous(run_date):
        since = f"since {as_of:%Y-%m-%d %H:%M}" if as_of else "so far"
        intake.faults.append(Fault("stale", f"The source has brought nothing new {since}. Check the export."))
    return intake


def by_hand(db: Session, settings: Settings, now: datetime, paths: list[Path], *, dry_run: bool, force: bool) -> Intake:
    if not (paths or settings.source.path or settings.source.url):
        raise UsageError("Name a file, or set path under [source] in noshow.toml.")
    appointments.mend_blocks(db)
    ingest = Ingest(db, settings, now, dry_run=dry_run, force=force)
    intake = ingest.files(paths) if paths else ingest.configured_source()
    intake.notes += unmatched_specialties(appointments.load(db, ["specialty"]).specialty, settings)
    return intake


def seed(db: Session, settings: Settings, run_date: date, now: datetime) -> Intake:
    """Load the pilot's history the first time; settle the past days and book the coming ones every time."""
    if _holds_real_data(db):
        raise NoshowError(
            "This database holds real appointments, so it takes no synthetic ones. Use another database_url."
        )
    workdays, first = settings.workdays, exports.first_synthetic(db)
    days = set(workdays.between(run_date, workdays.window(run_date)[1] + timedelta(days=DEMO_BOOKED_DAYS)).tolist())
    frames = [] if first else [synthetic.pilot_history(run_date, workdays)]
    if first:
        stored = appointments.load(db, ["starts_at", "status"])
        unsettled = stored.starts_at[stored.status != BOOKED].max().date() + timedelta(days=1)
        past = workdays.between(max(unsettled, date.fromisoformat(first.name)), run_date - timedelta(days=1))
        was_booked = np.isin(past, stored.starts_at.to_numpy("datetime64[D]"))
        days |= set(past[was_booked | (past >= np.datetime64(run_date - timedelta(days=DEMO_CATCH_UP_DAYS)))].tolist())
    raw = synthetic.export(frames + synthetic.agenda(days, workdays), run_date)
    export = Export(source=exports.SYNTHETIC, name=str(run_date), saved_at=now, mappings="", changed_rows=0, counts={})
    taken = store(
        db,
        settings,
        export,
        validate(raw, settings.model_copy(update={"source": Source()}), datetime.combine(run_date, now.time())),
    )
    db.commit()
    return Intake([taken])


def unmatched_specialties(specialties: pd.Series, settings: Settings) -> list[str]:
    """A note for each configured specialty that no stored appointment has."""
    stored = sorted(specialties.cat.categories)
    return [
        f'no stored appointment has the specialty "{name}". Choose calls.specialties among: {", ".join(stored[:50])}'
        for name in settings.calls.named_specialties
        if stored and fold(name) not in map(fold, stored)
    ]


def _holds_real_data(db: Session) -> bool:
    return not exports.is_synthetic(db) and (exports.data_as_of(db) is not None or appointments.count(db) > 0)
