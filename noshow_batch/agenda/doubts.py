"""Which bookings in a window cannot be vouched for, and why."""

from dataclasses import dataclass
from datetime import date, datetime

import pandas as pd

from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.spans import Span
from noshow_batch.db.schema import Export
from noshow_batch.exports import deaths, names
from noshow_batch.moments import was_recorded_ahead
from noshow_batch.settings import Settings, Source
from noshow_batch.vocabulary import ATTENDED, BOOKED, Doubt, Standing


@dataclass(frozen=True)
class Evidence:
    """What the exports can vouch for on one run date."""

    feeds: Feeds
    fresh_after: datetime
    changes_only: bool = False
    unread_since: datetime | None = None

    @classmethod
    def gather(cls, feeds: Feeds, settings: Settings, run_date: date, unread_since: datetime | None) -> "Evidence":
        due = settings.workdays.earlier(run_date, settings.source.every_days)
        return cls(feeds, datetime.combine(due, settings.schedule.at), settings.source.mode == "changes", unread_since)

    def is_fresh(self, export: Export) -> bool:
        return export.saved_at > self.fresh_after


def of_window(window: pd.DataFrame, evidence: Evidence, reasons: pd.DataFrame, stated: pd.Series) -> pd.Series:
    """Each appointment's doubt, if any. `window` and `reasons` are from `db.lists`; `stated` is from `spoken_of`."""
    booked = window[window.status == BOOKED]
    doubts = window.doubt.where(window.status == BOOKED)
    for (feed, specialty, day), rows in booked.groupby(["feed", "specialty", booked.starts_at.dt.date]).groups.items():
        if doubt := of_feed(int(feed), specialty, day, evidence):
            doubts[rows] = doubts[rows].fillna(doubt.value)
    attended_ahead = (window.status == ATTENDED) & was_recorded_ahead(window)
    doubts = doubts.mask(attended_ahead, Doubt.attended.value)
    is_unmarked = (window.status == BOOKED) & ~window.deceased  # otherwise nothing is left to check
    doubts = doubts.mask(is_unmarked & ~window.do_not_call & window.patient.isin(stated), Doubt.stated.value)
    return doubts.mask(is_unmarked & window.patient.isin(_may_have_died(reasons)), Doubt.death.value)


def spoken_of(statements: pd.DataFrame, source: Source) -> pd.Series:
    """The patients of these statements, less those made in a column that has since been declared unused."""
    return statements.patient[~statements.header.map(names.key).isin(set(map(names.key, source.unused)))]


def _may_have_died(reasons: pd.DataFrame) -> pd.Series:
    for_a_death = list(filter(deaths.is_the_patients, reasons.cancel_reason.unique()))
    return reasons.patient[reasons.cancel_reason.isin(for_a_death)]


def of_feed(feed: int, specialty: str, day: date, evidence: Evidence) -> Doubt | None:
    newest = _last_word(feed, specialty, evidence)
    if not newest:
        return None
    if newest.standing == Standing.stranger:
        return Doubt.stranger
    if not evidence.is_fresh(newest):
        return Doubt.stale
    if newest.standing == Standing.snapshot and newest.columns and not evidence.changes_only:
        span = Span.of(newest)
        if day > span.last_day or newest.saved_at.date() < day < span.first_day:
            return Doubt.uncovered
    if evidence.unread_since and evidence.unread_since >= newest.saved_at:
        return Doubt.refused
    return None


def _last_word(feed: int, specialty: str, evidence: Evidence) -> Export | None:
    """The export that a booking is judged by. A specialty can drop out of a file that goes on."""
    if evidence.changes_only:
        return evidence.feeds.last(Standing.changes, Standing.snapshot) or evidence.feeds.newest(feed)
    chain = evidence.feeds.chain(feed)
    with_specialty = [export for export in chain if specialty in export.spans]
    return (with_specialty or chain)[-1] if chain else None
