"""What has changed on a list since it was written."""

from datetime import date, datetime

import pandas as pd

from noshow_batch.db.schema import CallList, Listing, Printed
from noshow_batch.vocabulary import CANCELLED, WITHDRAWN

NOT_YET_PRINTED = Printed(state="gone", starts=[], specialty="")
CHANGES = ("barred", "gone", "moved", "doubt", "checked", "added")


def standing_visits(scores: pd.DataFrame, call_list: CallList, latest: date) -> pd.DataFrame:
    """The listed appointments as today's agenda has them. Those up to the `latest` list's day are a record."""
    listed = scores[scores.listed]
    is_open = listed.starts_at.dt.normalize() > pd.Timestamp(latest)
    in_window = listed.starts_now.dt.normalize().between(
        pd.Timestamp(call_list.first_day), pd.Timestamp(call_list.last_day)
    )
    went = is_open & (listed.status.isin([CANCELLED, WITHDRAWN]) | ~in_window)
    moved = is_open & (listed.starts_now != listed.starts_at)
    current = listed.assign(starts_at=listed.starts_at.mask(moved, listed.starts_now), result=listed.result.mask(moved))
    return current[~went].sort_values(["starts_at", "appointment"])


def as_printed(visits: pd.DataFrame, before: Printed | None, *, barred: bool) -> Printed:
    """A row that has gone remembers what it showed, to be struck through."""
    if visits.empty or barred:
        return (before or NOT_YET_PRINTED) | {"state": "barred" if barred else "gone"}
    return Printed(
        state="doubt" if visits.doubt.notna().any() else "plain",
        starts=[start.isoformat() for start in visits.starts_at],
        specialty=visits.specialty.iloc[0],
    )


def starts_of(printed: Printed | None) -> list[datetime]:
    return list(map(datetime.fromisoformat, printed["starts"])) if printed else []


def change_between(before: Printed, now: Printed) -> str | None:
    was = before["state"]
    if now["state"] in ("barred", "gone"):
        return None if was == now["state"] else now["state"]
    if was in ("barred", "gone"):
        return "added"
    if before["starts"] != now["starts"]:
        return "moved"
    if was == now["state"]:
        return None
    return "doubt" if now["state"] == "doubt" else "checked"


def revise(
    call_list: CallList, listings: list[Listing], printed: dict[int, Printed], phoned: set[int], now: datetime
) -> None:
    """A row that goes after it was phoned makes no new revision: nobody needs to be told."""
    revision = (call_list.revision or 0) + 1
    for listing in listings:
        # Nothing is known of how an earlier release printed it.
        before = listing.printed or printed[listing.patient] | {"state": "plain"}
        change = None if call_list.revision is None else change_between(before, printed[listing.patient])
        listing.printed = printed[listing.patient]
        if change:
            listing.change = change
            if listing.patient not in phoned or change in ("added", "moved"):
                listing.changed_in = revision
    if any(listing.changed_in == revision for listing in listings):
        call_list.revision, call_list.revised_at = revision, now
    call_list.revision = call_list.revision or 0
