"""Stored bookings that an export should show, and does not."""

from datetime import datetime

import numpy as np
import pandas as pd

from noshow_batch import stored_ids
from noshow_batch.agenda import cuts
from noshow_batch.agenda.arrival import Judgement
from noshow_batch.agenda.comparison import Comparison
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.frames import plain, stacked
from noshow_batch.agenda.judge import is_compared
from noshow_batch.agenda.shares import FEW, is_mass
from noshow_batch.agenda.spans import Span
from noshow_batch.db.schema import Export
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, WITHDRAWN, Doubt


def unshown(comparison: Comparison, export: Export, judgement: Judgement, feeds: Feeds) -> pd.DataFrame:
    """The stored appointments that change because the export has no readable row for them."""
    stored = comparison.match.stored
    if stored.empty:
        return stored
    unreadable = stored[comparison.unreadable].assign(doubt=Doubt.unreadable.value, missing_in=np.nan)
    renumbered = stored.loc[comparison.renumbered.index.unique()]
    renumbered = renumbered[(renumbered.status == BOOKED) & judgement.overrules(renumbered.exported_at)]
    parts = [
        *_lacking(comparison, export, judgement, feeds),
        unreadable[judgement.overrules(unreadable.exported_at)],
        withdrawn(renumbered, export),
    ]
    changed = stacked(stored[:0], *(plain(part) for part in parts if len(part)))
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
    if len(lacked) > len(agenda) / 2 or cuts.has_lost_a_site(missing, stored, export):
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
    moved_in = rows.moved_in.mask(stored_ids.is_derived(rows.appointment_id), export.id)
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
    lacked_before = absent.doubt == Doubt.missing
    is_believed = ~cuts.may_be_lost(absent, match, export, feeds) | export.forced

    marked_ahead = absent.status.isin(OUTCOMES) & (absent.starts_at.dt.normalize() > export.saved_at)
    agreed = lacked_before & is_believed & judgement.confirms
    gone = marked_ahead | (is_booked & (agreed | comparison.moved[absent.index]))
    may_settle = is_believed & ~lacked_before
    missing_in = pd.Series(export.id, absent.index, "float32").where(may_settle)
    missing = absent.assign(doubt=Doubt.missing.value, feed=judgement.feed, missing_in=missing_in)[is_booked & ~gone]
    # When one file becomes two, the other half's outcomes must not make it look like this one's successor.
    left_behind = absent[absent.status.isin([*OUTCOMES, CANCELLED]) & ~gone].assign(feed=np.nan)
    return [withdrawn(absent[gone], export), missing, left_behind]


def _too_many(missing: pd.DataFrame, coming: pd.DataFrame) -> pd.Series:
    """Which of the missing are part of a mass absence. If a few days explain it, as a sick leave does, only theirs."""
    lost = coming[coming.id.isin(missing.id)]
    if not is_mass(len(lost), len(coming)):
        return pd.Series(False, missing.index)
    lost_by_day = lost.starts_at.dt.normalize().value_counts()
    coming_by_day = coming.starts_at.dt.normalize().value_counts()
    emptied = [
        day
        for day, count in lost_by_day.items()
        if is_mass(count, coming_by_day[day]) or 1 < count == coming_by_day[day]
    ]
    if lost_by_day.drop(emptied).sum() > FEW:
        return pd.Series(True, missing.index)
    return missing.starts_at.dt.normalize().isin(emptied)
