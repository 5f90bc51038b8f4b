"""Scoring the window and storing who is listed."""

from datetime import date

import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.agenda import doubts, faults, vouching
from noshow_batch.agenda.doubts import Evidence
from noshow_batch.calls import numbering, resting, restoring, risks, selection
from noshow_batch.db import exports, lists, results, statements, versions
from noshow_batch.db.schema import CallList, Listing, ModelVersion
from noshow_batch.errors import Fault, kinds
from noshow_batch.model import stored, train
from noshow_batch.model.history import History
from noshow_batch.settings import Settings

LASTING_FAULTS = frozenset({"training", "refused", "new_database"})  # which only a whole night can clear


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
    if not evidence:
        return window.assign(doubt=None)
    patients = window.patient.unique().tolist()
    stated = doubts.spoken_of(statements.standing(db, patients), settings.source)
    return window.assign(doubt=doubts.of_window(window, evidence, lists.cancel_reasons(db, patients), stated))


def new_list(db: Session, settings: Settings, run_date: date, today: date, version: ModelVersion | None) -> CallList:
    """Not yet stored, and with no faults."""
    first_day, last_day = settings.workdays.window(run_date)
    return CallList(
        run_date=run_date,
        first_day=first_day,
        last_day=last_day,
        working_day=settings.workdays.is_working(run_date),
        replay=is_replay(db, run_date, today),
        synthetic=exports.is_synthetic(db),
        data_as_of=exports.data_as_of(db),
        last_export=exports.last_id(db),
        model_version=version.id if version else None,
        faults=[],
    )


def score(db: Session, settings: Settings, call_list: CallList, window: pd.DataFrame, history: History) -> CallList:
    """Store a new list over any of its date. Returns it as stored."""
    run_date = call_list.run_date
    at_rest = resting.among(db, window, run_date, settings.calls.quiet_days)
    if version := versions.of_list(db, call_list):
        window, threshold = risks.by_model(settings, history, window, run_date, stored.load(db, version))
    else:
        window, threshold = risks.without_a_model(settings, history, window, at_rest)
    listings = lists.listings(db, run_date)
    scores = selection.select(window, threshold, settings.calls, at_rest, _earlier(db, run_date, listings))

    call_list.threshold = threshold
    call_list = db.merge(call_list)
    db.flush()
    is_lead = scores.position.notna()
    positions = _number(db, settings, call_list, listings, scores[is_lead])
    scores = scores.assign(
        run_date=pd.Timestamp(run_date),
        appointment=scores.id,
        threshold=threshold,
        model_version=call_list.model_version,
        position=scores.patient.map(positions).where(is_lead),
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
    found = faults.of_doubts(window, evidence) + (vouching.check(db, settings, evidence, run_date) if evidence else [])
    renewed = new_list(db, settings, run_date, today, versions.of_list(db, call_list))
    renewed.faults = sorted({*kinds(found), *LASTING_FAULTS.intersection(call_list.faults)})
    score(db, settings, renewed, window, load_history(db, settings, run_date))
    return found


def _earlier(db: Session, run_date: date, listings: list[Listing]) -> selection.Earlier:
    scores = lists.scores(db, run_date)
    numbered = {listing.patient for listing in listings}
    return selection.Earlier(printed=set(scores.patient[scores.listed]), called=numbered & results.phoned(db, run_date))


def _number(
    db: Session, settings: Settings, call_list: CallList, known: list[Listing], leads: pd.DataFrame
) -> dict[int, int]:
    """Each listed patient's number, which is stored if it is new."""
    listings = known + restoring.lost_listings(db, settings, call_list, known)
    listings += numbering.number(call_list, listings, leads, settings.calls.split)
    db.add_all(listings)
    return {listing.patient: listing.position for listing in listings}
