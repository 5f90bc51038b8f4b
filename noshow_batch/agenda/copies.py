"""Files whose bytes were taken before."""

import hashlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pandas as pd

from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.spans import Span
from noshow_batch.db.schema import Export
from noshow_batch.errors import Fault, Refused
from noshow_batch.exports import reading
from noshow_batch.moments import have_times
from noshow_batch.vocabulary import BOOKED, Standing


def original(export: Export, earlier: list[Export]) -> Export | None:
    """The last taking of the same bytes, under any name. A file with no rows is the same every quiet day."""
    for other in reversed(earlier):
        if export.digest and other.digest == export.digest and other.standing not in (None, Standing.copy):
            return other if other.counts["rows"] else None
    return None


def may_be_unchanged(original: Export, saved_at: datetime, feeds: Feeds) -> bool:
    """Whether it is its feed's newest snapshot, saved again on a later day, and need not have moved on since."""
    was, now = original.saved_at.date(), saved_at.date()
    is_newest = original.standing == Standing.snapshot and feeds.newest(original.feed) is original
    return is_newest and was < now and not was < Span.of(original).first_day <= now


def nothing_took_place(stored: pd.DataFrame, original: Export, saved_at: datetime) -> bool:
    """A tiny clinic's export can be the same two days running. Once a booking has passed, it is stuck."""
    over_at = stored.starts_at.where(have_times(stored.starts_at), stored.starts_at + pd.Timedelta(hours=20))
    between = over_at.between(pd.Timestamp(original.saved_at.date()), saved_at)
    return not (between & (stored.feed == original.feed) & (stored.status == BOOKED)).any()


def faults(copy: Export, original: Export, feeds: Feeds) -> list[Fault]:
    newest = feeds.newest(original.feed)
    if not newest or newest.digest == original.digest or copy.saved_at <= newest.saved_at:
        return []
    detail = (
        f"{copy.name} is newly saved, but is the same as the older {original.name} of {original.saved_at:%Y-%m-%d}, "
        "so it changed nothing. Check the export or, if it is right, take it with `noshow ingest --force`."
    )
    return [Fault("copy", detail)]


def digest(path: Path) -> str | None:
    """None for a file that cannot be read; reading it will say why."""
    with suppress(OSError, Refused), path.open("rb") as content:
        reading.check_size(path)
        return hashlib.file_digest(content, "sha256").hexdigest()
    return None
