"""Where an export stands among the others. It is decided once, before anything is written."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from noshow_batch.agenda.arrival import Arrival, Judgement
from noshow_batch.agenda.comparison import Comparison
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.shares import FEW
from noshow_batch.agenda.spans import Span
from noshow_batch.arrays import Mask
from noshow_batch.db.schema import Export
from noshow_batch.moments import was_recorded_ahead
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, WITHDRAWN, Doubt, Standing

SNAPSHOTS = (Standing.snapshot, Standing.stranger, Standing.old)

RECENT = timedelta(days=30)  # older outcomes say nothing about whose successor an export is


def judge(arrival: Arrival, comparison: Comparison, feeds: Feeds) -> Judgement:
    export, original = arrival.export, arrival.original
    if original and original.feed and arrival.standing == Standing.snapshot and original.standing in SNAPSHOTS:
        judgement = _as_before(arrival, original, feeds)
    elif not export.forced and _shows_an_earlier_agenda(comparison.match, arrival.standing):
        judgement = _old_copy(export)
    elif arrival.standing == Standing.correction:
        judgement = Judgement(Standing.correction, export.id, export.saved_at)
    elif arrival.standing == Standing.changes:
        earlier = feeds.last(Standing.changes)
        judgement = Judgement(Standing.changes, earlier.feed if earlier else export.id, export.saved_at)
    else:
        judgement = _snapshot(export, comparison, feeds)
    return replace(judgement, taken_before=original is not None)


def _snapshot(export: Export, comparison: Comparison, feeds: Feeds) -> Judgement:
    match, saved_at = comparison.match, export.saved_at
    strangers = 0 if export.forced else _strangers(match, export, feeds)
    if _is_history(match.rows, saved_at) and strangers <= FEW:  # a few came without an appointment
        return Judgement(Standing.history, None, saved_at)
    shares = _shares_repeated(comparison, export)
    succeeded = shares.index[shares >= 0.5].tolist()
    replaces = succeeded or _shrunk_from(match, shares, export, feeds)
    if not replaces:
        return Judgement(Standing.stranger if strangers else Standing.snapshot, export.id, saved_at)

    chain = feeds.chain(replaces[0])
    alike = [other for other in chain if other.spans.keys() & export.spans.keys()]
    if alike and saved_at < alike[-1].saved_at:
        return Judgement(Standing.old, replaces[0], saved_at, adds_only=True)
    if alike and not export.forced and _lies_behind(match, export, alike[-1]):
        return _old_copy(export)
    # When one file becomes one for each specialty, only one of them can carry its feed on.
    feed = replaces[0] if alike[-1:] == chain[-1:] else export.id
    return Judgement(Standing.snapshot, feed, saved_at, replaces, confirms=bool(succeeded))


def _as_before(arrival: Arrival, original: Export, feeds: Feeds) -> Judgement:
    """Known bytes keep their place in their feed, whether they are read with new mappings or were saved again."""
    export, newest = arrival.export, feeds.newest(original.feed)
    assert original.feed and original.standing
    if original.standing == Standing.old or (newest and (newest.closed or newest.saved_at > export.saved_at)):
        return Judgement(Standing.old, original.feed, export.saved_at, adds_only=True)
    return Judgement(
        standing=Standing(original.standing),
        feed=original.feed,
        saved_at=export.saved_at,
        replaces=[original.feed],
        confirms=arrival.unchanged,
        adds_only=arrival.unchanged,
    )


def _old_copy(export: Export) -> Judgement:
    """Its file date cannot be trusted."""
    return Judgement(Standing.old, None, export.saved_at, adds_only=True, corrects_outcomes=False)


def is_compared(stored: pd.DataFrame, export: Export) -> Mask:
    """The appointments by which feeds are told apart."""
    since = min(export.saved_at.date(), Span.of(export).last_day) - RECENT
    return np.asarray((stored.starts_at >= pd.Timestamp(since)) | (stored.status == BOOKED))


def _is_history(rows: pd.DataFrame, saved_at: datetime) -> bool:
    """It ends with outcomes, so it says nothing of what is to come."""
    if rows.empty:
        return True
    last_day = rows.starts_at.max().normalize()
    return bool(last_day <= saved_at and rows.status[rows.starts_at >= last_day].isin(OUTCOMES).any())


def _shows_an_earlier_agenda(match: Match, standing: Standing) -> bool:
    """A copy gets a new file date, but one that adds nothing, and whose outcomes stop short of ours, is old."""
    if not match.known.all():
        return False
    pairs = match.pairs("status", "starts_at")
    undone = pairs.stored_status.isin(OUTCOMES) & (pairs.status == BOOKED) & (pairs.starts_at == pairs.stored_starts_at)
    undone &= was_settled_on_its_day(match.stored).to_numpy()[pairs.index]
    if not undone.any():
        return False
    if standing != Standing.snapshot and ((pairs.status == CANCELLED) & (pairs.stored_status == BOOKED)).any():
        return False  # a change may well undo an outcome
    return not (pairs.starts_at[pairs.status.isin(OUTCOMES)] >= pairs.starts_at[undone].min().normalize()).any()


def was_settled_on_its_day(appointments: pd.DataFrame) -> pd.Series:
    return appointments.status.isin(OUTCOMES) & ~was_recorded_ahead(appointments)


def _lies_behind(match: Match, export: Export, newest: Export) -> bool:
    """A rolling export moves forward. One that adds nothing, and both begins and ends earlier, is an old one."""
    span, ahead = Span.of(export), Span.of(newest)
    return bool(match.known.all()) and span.first_day < ahead.first_day and span.last_day < ahead.last_day


def _shares_repeated(comparison: Comparison, export: Export) -> pd.Series:
    """By feed, the share of its appointments that the export repeats where both have some. The largest feed first."""
    stored = comparison.match.stored
    repeated = comparison.match.shown | comparison.moved
    in_common = repeated | Span.of(export).covers(stored)
    places = np.flatnonzero(in_common & is_compared(stored, export) & ~comparison.unreadable)
    theirs = stored[["feed", "status", "doubt"]].take(places).assign(repeated=repeated[places])
    last_shown = (theirs.status != WITHDRAWN) & (theirs.doubt != Doubt.missing)
    theirs = theirs[last_shown & (theirs.repeated | (theirs.status != CANCELLED))]
    counts = theirs.groupby("feed").repeated.agg(["sum", "mean"]).sort_values("sum", ascending=False, kind="stable")
    return counts["mean"].set_axis(counts.index.astype(int))


def _shrunk_from(match: Match, shares: pd.Series, export: Export, feeds: Feeds) -> list[int]:
    """The feed of which it is a large piece that goes further, or is mostly unchanged. Corrections are neither."""
    if shares.empty or shares.iloc[0] < 0.2:
        return []
    pairs = match.pairs("status", "starts_at")
    same_status = pairs.status.astype("str") == pairs.stored_status.astype("str")
    unchanged = same_status & (pairs.starts_at == pairs.stored_starts_at)
    newest = feeds.newest(feed := int(shares.index[0]))
    goes_further = newest is not None and Span.of(export).last_day > Span.of(newest).last_day
    return [feed] if goes_further or unchanged.sum() > len(match.rows) / 2 else []


def _strangers(match: Match, export: Export, feeds: Feeds) -> int:
    """Its unknown rows on the days and specialties that earlier runs' snapshots covered, if they are most of those."""
    span, covered = Span.of(export), np.zeros(len(match.rows), bool)
    earlier = feeds.before(export.batch)
    for other in earlier.heads():
        if other.standing == Standing.snapshot and not other.closed and span.overlaps(Span.of(other)):
            covered |= Span.of(other).covers(match.rows)
    unknown = int((covered & ~match.known).sum())
    return unknown if unknown > covered.sum() / 2 else 0
