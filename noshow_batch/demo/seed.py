"""Keeping the synthetic clinic alive."""

from datetime import date, datetime, timedelta

import numpy as np
from sqlalchemy.orm import Session

from noshow_batch.agenda.arrival import Arrival
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.ingest import Intake
from noshow_batch.agenda.store import store
from noshow_batch.db import appointments, blocks, exports
from noshow_batch.db.schema import Export
from noshow_batch.demo import synthetic
from noshow_batch.errors import NoshowError
from noshow_batch.exports.validate import validate
from noshow_batch.settings import Settings, Source
from noshow_batch.vocabulary import BOOKED, Standing

DEMO_CATCH_UP_DAYS, DEMO_BOOKED_DAYS = 60, 7


def seed(db: Session, settings: Settings, run_date: date, now: datetime) -> Intake:
    """Load the pilot's history the first time; settle the past days and book the coming ones every time."""
    if holds_real_data(db):
        raise NoshowError(
            "This database holds real appointments, so it takes no synthetic ones. Use another database_url."
        )
    workdays, first = settings.workdays, exports.first_synthetic(db)
    days = set(
        workdays.between(run_date, workdays.window(run_date).last_day + timedelta(days=DEMO_BOOKED_DAYS)).tolist()
    )
    frames = [] if first else [synthetic.pilot_history(run_date, workdays)]
    if first:
        stored = appointments.load(db, ["starts_at", "status"])
        unsettled = stored.starts_at[stored.status != BOOKED].max().date() + timedelta(days=1)
        past = workdays.between(max(unsettled, date.fromisoformat(first.name)), run_date - timedelta(days=1))
        was_booked = np.isin(past, stored.starts_at.to_numpy("datetime64[D]"))
        days |= set(past[was_booked | (past >= np.datetime64(run_date - timedelta(days=DEMO_CATCH_UP_DAYS)))].tolist())
    raw = synthetic.export(frames + synthetic.agenda(days, workdays), run_date)
    plain = settings.model_copy(update={"source": Source(mode="changes")})
    number = exports.next_id(db)
    export = Export(id=number, batch=number, source=exports.SYNTHETIC, name=str(run_date), saved_at=now, mappings="")
    valid = validate(raw, plain, datetime.combine(run_date, now.time()), {})
    taken = store(db, plain, Arrival(export, Standing.changes), valid, Feeds([]))
    db.commit()
    return Intake([taken])


def holds_real_data(db: Session) -> bool:
    return not exports.is_synthetic(db) and (exports.any_changed_rows(db) or blocks.last_id(db) > 0)
