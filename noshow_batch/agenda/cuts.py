"""Signs that a snapshot is incomplete, so that what it lacks may not have been cancelled."""

from itertools import takewhile

import numpy as np
import pandas as pd

from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.judge import is_compared
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.shares import FEW, is_mass
from noshow_batch.agenda.spans import Span
from noshow_batch.arrays import Array
from noshow_batch.db.schema import Export
from noshow_batch.vocabulary import BOOKED, OUTCOMES, Doubt

LAST_ROWS = 200


def may_be_lost(absent: pd.DataFrame, match: Match, export: Export, feeds: Feeds) -> pd.Series:
    """Which of the stored appointments that the export lacks may be in a piece of it that never came."""
    if feeds.looks_cut(export):
        return pd.Series(True, absent.index)
    lacked_before = absent.doubt == Doubt.missing
    lost = lacked_before & has_lost_a_site(absent[lacked_before], match.stored, export)
    if previous := feeds.newest(export.feed):
        lost |= _after_its_end(absent, match, export, previous) | _came_last(absent, match, export, previous)
    return lost


def last_rows(rows: pd.DataFrame, numbers: Array) -> list[int]:
    """The `id` of the last bookings in an export, in its own order."""
    bookings = np.flatnonzero(rows.status == BOOKED)
    in_order = bookings[np.argsort(rows.line.to_numpy()[bookings], kind="stable")]
    return [int(number) for number in numbers[in_order[-LAST_ROWS:]]]


def has_lost_a_site(missing: pd.DataFrame, stored: pd.DataFrame, export: Export) -> bool:
    """A cancellation takes no past outcome with it. If these patients' have left every feed too, a site has gone."""
    if missing.patient.nunique() <= FEW:
        return False
    outcomes = stored[stored.status.isin(OUTCOMES) & Span.of(export).covers(stored) & is_compared(stored, export)]
    theirs = outcomes[outcomes.patient.isin(missing.patient)]
    lost = theirs[theirs.feed.isna()]
    return bool(outcomes.feed.notna().any() and is_mass(len(lost), len(theirs)) and lost.patient.nunique() > FEW)


def _after_its_end(absent: pd.DataFrame, match: Match, export: Export, previous: Export) -> pd.Series:
    """An export that ends earlier than the one before it may have lost the rest of its last day too."""
    if Span.of(previous).last_day <= Span.of(export).last_day:
        return pd.Series(False, absent.index)
    stored, last_start = match.stored, match.rows.starts_at.max()
    bookings = stored.starts_at[(stored.feed == export.feed) & (stored.status == BOOKED)]
    if is_mass((bookings > last_start).sum(), (bookings >= export.saved_at).sum()):
        return absent.starts_at >= last_start.normalize()
    return absent.starts_at > last_start


def _came_last(absent: pd.DataFrame, match: Match, export: Export, previous: Export) -> pd.Series:
    """A file that is cut at the end of a line loses the rows that came last in the one before it."""
    stored, numbers = match.stored, previous.last_rows
    last = stored[np.isin(stored.id, numbers) & (stored.status == BOOKED)]
    expected = set(last.id[Span.of(export).covers(last)])
    backwards = [number for number in reversed(numbers) if number in expected]
    lost = list(takewhile(set(absent.id).__contains__, backwards))
    if len(lost) <= FEW:
        return pd.Series(False, absent.index)
    return absent.id.isin(lost) | (len(lost) == len(backwards))
