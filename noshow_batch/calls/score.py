"""Scoring the window and storing who is listed."""

import json
from datetime import date

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.agenda import doubts, faults, vouching
from noshow_batch.agenda.doubts import Evidence
from noshow_batch.arrays import Array
from noshow_batch.calls import numbering, resting, restoring, selection, worth
from noshow_batch.db import exports, lists, versions
from noshow_batch.db.schema import CallList, ModelVersion
from noshow_batch.errors import Fault
from noshow_batch.model import reasons, stored, train
from noshow_batch.model.fitting import Model
from noshow_batch.model.history import History
from noshow_batch.model.timeline import day_number, day_numbers
from noshow_batch.settings import Settings


def is_replay(db: Session, run_date: date, today: date) -> bool:
    """Whether a later date has a list. Today never is one, so trying out a future date does no harm."""
    newest = lists.newest(db)
    return newest is not None and newest.run_date > run_date and run_date != today


def load_history(db: Session, settings: Settings, run_date: date) -> History:
    return train.load_history(db, settings, run_date).for_one_night(run_date, selection.THRESHOLD_DAYS)


def bookings(db: Session, settings: Settings, evidence: Evidence | None, run_date: date, today: date) -> pd.DataFrame:
    """The window's appointments of the chosen specialties that stood on that morning, each with its doubt."""
    window = lists.window(db, *settings.workdays.window(run_date))
    window = window[
        selection.booked_on(window, run_date, today) & selection.is_chosen(window.specialty, settings.calls)
    ]
    return window.assign(doubt=doubts.of_window(window, evidence) if evidence else None)


def score(
    db: Session,
    settings: Settings,
    window: pd.DataFrame,
    history: History,
    version: ModelVersion | None,
    found: list[Fault],
    run_date: date,
    today: date,
) -> CallList:
    first_day, last_day = settings.workdays.window(run_date)
    at_rest = resting.among(db, window, run_date, settings.calls.quiet_days)
    rows, threshold = _rows_of(window, history), None
    if version:
        model = stored.load(db, version)
        window = _with_risks(window, history, model, rows)
        threshold = threshold_for(settings, history, model, run_date, window.probability.to_numpy())
        values = _worth(settings, history, model, rows, run_date)
    else:
        window = window.assign(probability=np.nan, reasons="[]")
        counted = worth.may_be_shown(history.timeline, rows, settings) & ~at_rest.to_numpy()
        values = worth.rule_of_thumb(history, rows, counted)
    window = window.assign(**values._asdict())

    before = lists.scores(db, run_date)
    before = before[before.listed]
    earlier = selection.Earlier(set(before.patient), set(before.patient[before.result.notna()]))
    scores = selection.select(window, threshold, settings.calls, at_rest, earlier)

    number = version.id if version else None
    call_list = CallList(
        run_date=run_date,
        first_day=first_day,
        last_day=last_day,
        working_day=settings.workdays.is_working(run_date),
        replay=is_replay(db, run_date, today),
        synthetic=exports.is_synthetic(db),
        data_as_of=exports.data_as_of(db),
        last_export=exports.last_id(db),
        model_version=number,
        threshold=threshold,
        faults=sorted({fault.kind for fault in found}),
    )
    call_list = db.merge(call_list)
    db.flush()
    listings = lists.listings(db, run_date)
    listings += restoring.lost_listings(db, settings, call_list, listings)
    listings += numbering.number(call_list, listings, scores[scores.position.notna()], settings.calls.split)
    db.add_all(listings)
    positions = scores.patient.map({listing.patient: listing.position for listing in listings})
    scores = scores.assign(
        run_date=pd.Timestamp(run_date),
        appointment=scores.id,
        threshold=threshold,
        model_version=number,
        position=positions.where(scores.position.notna()),
    )
    lists.replace_scores(db, run_date, scores)
    db.commit()
    return call_list


def catch_up(db: Session, settings: Settings, call_list: CallList, today: date) -> list[Fault]:
    """Score a list that is still in use again, with its own model, if an export has come since. Returns its faults."""
    run_date = call_list.run_date
    if call_list.replay or is_replay(db, run_date, today) or call_list.last_export == exports.last_id(db):
        return []
    evidence = vouching.weigh(db, settings, run_date, None)
    window = bookings(db, settings, evidence, run_date, today)
    found = faults.of_doubts(window.doubt) + (vouching.check(db, settings, evidence, run_date) if evidence else [])
    lasting = [Fault(kind, "") for kind in call_list.faults if kind in ("training", "refused", "new_database")]
    version = versions.get(db, call_list.model_version) if call_list.model_version else None
    score(db, settings, window, load_history(db, settings, run_date), version, found + lasting, run_date, today)
    return found


def threshold_for(settings: Settings, history: History, model: Model, run_date: date, fallback: Array) -> float:
    """`fallback` stands in for the risks of recent appointments when there were none."""
    if settings.calls.threshold is not None:
        return settings.calls.threshold
    timeline = history.timeline
    start, end = np.searchsorted(timeline.day, [day_number(run_date) - selection.THRESHOLD_DAYS, day_number(run_date)])
    recent = start + np.flatnonzero(
        timeline.examples[start:end] & selection.is_chosen(timeline.rows.specialty[start:end], settings.calls)
    )
    return selection.default_threshold(history.risks(model, recent) if len(recent) else fallback)


def _rows_of(window: pd.DataFrame, history: History) -> Array:
    timeline = history.timeline
    first = np.searchsorted(timeline.day, day_numbers(window.starts_at).min(initial=day_number(date.max)))
    return np.asarray(first + pd.Index(timeline.rows.id[first:]).get_indexer(window.id))


def _worth(settings: Settings, history: History, model: Model, rows: Array, run_date: date) -> worth.Worth:
    timeline = history.timeline
    days = [settings.workdays.window(run_date).last_day, worth.last_valued(settings, run_date)]
    later = np.arange(*np.searchsorted(timeline.day, list(map(day_number, days)), "right"))
    later = later[timeline.stood(later, day_number(run_date) + 1) & worth.may_be_shown(timeline, later, settings)]
    later = later[selection.is_chosen(timeline.rows.specialty.take(later), settings.calls)]
    both = np.append(rows, later)
    in_window = np.arange(len(both)) < len(rows)
    patients = timeline.rows.patient.to_numpy()[both]
    return worth.of_window(patients, history.risks(model, both), in_window, timeline.reached[both])


def _with_risks(window: pd.DataFrame, history: History, model: Model, rows: Array) -> pd.DataFrame:
    x = history.uncalled(model.recipe, rows)
    facts = history.facts_of(rows) | reasons.recent_outcomes(history.timeline, rows)
    return window.assign(
        probability=model.fit.probabilities(x), reasons=list(map(json.dumps, reasons.explain(model, x, facts)))
    )
