"""Stored bookings that an export should show, and does not."""

from datetime import datetime
from itertools import takewhile

import numpy as np
import pandas as pd

from noshow_batch.agenda import repeats
from noshow_batch.agenda.arrival import FEW, Judgement
from noshow_batch.agenda.comparison import Comparison
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.frames import plain
from noshow_batch.agenda.judge import is_compared
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.spans import Span
from noshow_batch.db.schema import Export
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, WITHDRAWN, Doubt

LAST_ROWS = 200


def unshown(comparison: Comparison, export: Export, judgement: Judgement, feeds: Feeds) -> pd.DataFrame:
    """The stored appointments that change because the export has no readable row for them."""
    stored = comparison.match.stored
    unreadable = stored[comparison.unreadable].assign(doubt=Doubt.unreadable.value, missing_in=np.nan)
    renumbered = stored.loc[comparison.renumbered.index.unique()]
    renumbered = renumbered[(renumbered.status == BOOKED) & judgement.overrules(renumbered.exported_at)]
    parts = [
        *_lacking(comparison, export, judgement, feeds),
        unreadable[judgement.overrules(unreadable.exported_at)],
        withdrawn(renumbered, export),
    ]
    changed = pd.concat([plain(part) for part in parts if len(part)] or [stored[:0]])
    return changed[~changed.index.duplicated(keep="last")]


def settle(stored: pd.DataFrame, export: Export) -> pd.DataFrame:
    """Withdraw what the export was the first to lack, unless that is so much that the next one must agree.

    It may be asked again, when a late file has brought some of them back.
    """
    lacked = stored[(stored.missing_in == export.id) & stored.status.isin([BOOKED, WITHDRAWN])]
    missing = lacked[lacked.status == BOOKED]
    if missing.empty or export.forced:
        return withdrawn(missing, export)
    shown = stored[(stored.feed == export.feed) & stored.status.isin([BOOKED, *OUTCOMES]) & stored.missing_in.isna()]
    agenda = pd.concat([shown[Span.of(export).covers(shown)], lacked.assign(status=BOOKED)])
    if len(lacked) > len(agenda) / 2 or _has_lost_a_part(missing, stored, export):
        return missing[:0]
    too_many = _too_many(lacked, coming_rows(agenda, export.saved_at))
    return withdrawn(missing[~too_many[missing.index]], export)


def coming_rows(rows: pd.DataFrame, saved_at: datetime) -> pd.DataFrame:
    """Those still to come when an export was saved. If a copy has lost that date, every booking may be."""
    coming = rows[rows.starts_at >= saved_at]
    return coming if len(coming) else rows[rows.status == BOOKED]


def withdrawn(rows: pd.DataFrame, export: Export) -> pd.DataFrame:
    """Without ids, a move shows only as one appointment withdrawn and another booked."""
    moment = np.datetime64(export.saved_at, "s")
    moved_in = rows.moved_in.mask(repeats.is_derived(rows.appointment_id), export.id)
    return rows.assign(status=WITHDRAWN, cancelled_at=moment, exported_at=moment, moved_in=moved_in, doubt=None)


def _lacking(comparison: Comparison, export: Export, judgement: Judgement, feeds: Feeds) -> list[pd.DataFrame]:
    """A booking that a snapshot lacks goes into doubt, until `settle` or the feed's next export withdraws it."""
    if not judgement.replaces:
        return []
    match, stored = comparison.match, comparison.match.stored
    expected = stored.feed.isin(judgement.replaces).to_numpy() & is_compared(stored, export)
    absent = stored[expected & ~match.shown & ~comparison.unreadable & Span.of(export).covers(stored)]
    absent = absent[absent.exported_at <= export.saved_at]
    if absent.empty:
        return []
    is_booked = absent.status == BOOKED
    cut_off = _may_be_cut_off(absent, match, export, feeds) | _were_its_last_rows(absent, match, export, feeds)
    lacked_before = absent.doubt == Doubt.missing
    cut_off |= lacked_before & _has_lost_a_part(absent[lacked_before], stored, export)

    marked_ahead = absent.status.isin(OUTCOMES) & (absent.starts_at.dt.normalize() > export.saved_at)
    agreed = lacked_before & (~cut_off | export.forced) & judgement.confirms
    gone = marked_ahead | (is_booked & (agreed | comparison.moved[absent.index]))
    may_settle = (~cut_off | export.forced) & ~lacked_before
    missing_in = pd.Series(export.id, absent.index, "float32").where(may_settle)
    missing = absent.assign(doubt=Doubt.missing.value, feed=judgement.feed, missing_in=missing_in)[is_booked & ~gone]
    # When one file becomes two, the other half's outcomes must not make it look like this one's successor.
    left_behind = absent[absent.status.isin([*OUTCOMES, CANCELLED]) & ~gone].assign(feed=np.nan)
    return [withdrawn(absent[gone], export), missing, left_behind]


def _may_be_cut_off(absent: pd.DataFrame, match: Match, export: Export, feeds: Feeds) -> pd.Series:
    """An export that ends earlier than the one before it may have lost the rest of its last day too."""
    newest, last_start = feeds.newest(export.feed), match.rows.starts_at.max()
    if feeds.looks_cut(export) or not newest or Span.of(newest).last_day <= Span.of(export).last_day:
        return pd.Series(feeds.looks_cut(export), absent.index)
    stored = match.stored
    bookings = stored.starts_at[(stored.feed == export.feed) & (stored.status == BOOKED)]
    if _is_mass((bookings > last_start).sum(), (bookings >= export.saved_at).sum()):
        return absent.starts_at >= last_start.normalize()
    return absent.starts_at > last_start


def _were_its_last_rows(absent: pd.DataFrame, match: Match, export: Export, feeds: Feeds) -> pd.Series:
    """A file that is cut at the end of a line loses the rows that came last in the one before it."""
    newest, stored = feeds.newest(export.feed), match.stored
    numbers = newest.last_rows if newest else []
    last = stored[np.isin(stored.id, numbers) & (stored.status == BOOKED)]
    expected = set(last.id[Span.of(export).covers(last)])
    backwards = [number for number in reversed(numbers) if number in expected]
    lost = list(takewhile(set(absent.id).__contains__, backwards))
    if len(lost) <= FEW:
        return pd.Series(False, absent.index)
    return absent.id.isin(lost) | (len(lost) == len(backwards))


def _has_lost_a_part(missing: pd.DataFrame, stored: pd.DataFrame, export: Export) -> bool:
    """A cancellation takes no past outcome with it. If these patients' have left every feed too, a site has gone."""
    if missing.patient.nunique() <= FEW:
        return False
    outcomes = stored[stored.status.isin(OUTCOMES) & Span.of(export).covers(stored) & is_compared(stored, export)]
    theirs = outcomes[outcomes.patient.isin(missing.patient)]
    lost = theirs[theirs.feed.isna()]
    return bool(outcomes.feed.notna().any() and _is_mass(len(lost), len(theirs)) and lost.patient.nunique() > FEW)


def last_rows(rows: pd.DataFrame, numbers: np.ndarray) -> list[int]:
    """The `id` of the last bookings in an export, in its own order."""
    bookings = np.flatnonzero(rows.status == BOOKED)
    in_order = bookings[np.argsort(rows.line.to_numpy()[bookings], kind="stable")]
    return [int(number) for number in numbers[in_order[-LAST_ROWS:]]]


def _too_many(missing: pd.DataFrame, coming: pd.DataFrame) -> pd.Series:
    """Which of the missing are part of a mass absence. If a few days explain it, as a sick leave does, only theirs."""
    lost = coming[coming.id.isin(missing.id)]
    if not _is_mass(len(lost), len(coming)):
        return pd.Series(False, missing.index)
    lost_by_day = lost.starts_at.dt.normalize().value_counts()
    coming_by_day = coming.starts_at.dt.normalize().value_counts()
    emptied = [
        day
        for day, count in lost_by_day.items()
        if _is_mass(count, coming_by_day[day]) or 1 < count == coming_by_day[day]
    ]
    if lost_by_day.drop(emptied).sum() > FEW:
        return pd.Series(True, missing.index)
    return missing.starts_at.dt.normalize().isin(emptied)


def _is_mass(lost: int, of: int) -> bool:
    return lost > FEW and lost > of / 5
