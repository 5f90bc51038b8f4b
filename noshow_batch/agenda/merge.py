"""All that an export does to the stored appointments: those that it updates, displaces, adds and lacks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from noshow_batch import stored_ids
from noshow_batch.agenda import absence, updates
from noshow_batch.agenda.arrival import Judgement
from noshow_batch.agenda.comparison import Comparison
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.frames import differ, plain, stacked
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.spans import Span
from noshow_batch.arrays import Array, Mask
from noshow_batch.db.schema import Export
from noshow_batch.vocabulary import BOOKED, WITHDRAWN, Doubt, Standing


@dataclass(frozen=True)
class Merge:
    updated: pd.DataFrame  # whole rows, under their index in the stored frame
    before: pd.DataFrame  # the same rows, as they are stored
    added: pd.DataFrame
    numbers: Array  # for each of the export's rows, the `id` of its appointment


def merge(
    comparison: Comparison, export: Export, judgement: Judgement, feeds: Feeds, guessed: tuple[str, ...]
) -> Merge:
    """`guessed` is as for `updates.of_known`."""
    match = comparison.match
    id_is_free = (match.holders < 0) & ~_repeats_an_id(match.rows)
    updated, rebooked = updates.of_known(match, id_is_free, export, judgement, guessed)

    is_new = ~match.placed | rebooked
    displaced = _displaced(match, is_new, judgement)
    id_is_free |= np.isin(match.holders, [*match.places[rebooked], *displaced.index])
    added = _add(match, comparison.last_id, is_new, id_is_free, judgement)
    numbers = np.append(match.stored.id.to_numpy(), np.int32(0))[match.places]
    numbers[is_new] = added.id

    updated = _with_unshown(stacked(updated, displaced), absence.unshown(comparison, export, judgement, feeds))
    added = _less_those_gone(added, judgement, feeds)
    if updated.empty:
        return Merge(updated, updated, added, numbers)
    before = plain(match.stored.loc[updated.index])
    changed = differ(before, updated, before.columns)
    return Merge(updated[changed], before[changed], added, numbers)


def _with_unshown(updated: pd.DataFrame, unshown: pd.DataFrame) -> pd.DataFrame:
    """One that is both displaced and not shown keeps its new id."""
    if unshown.empty:
        return updated
    ids = updated.appointment_id.combine_first(unshown.appointment_id)
    return stacked(updated.drop(index=unshown.index, errors="ignore"), unshown.assign(appointment_id=ids))


def _displaced(match: Match, is_new: Mask, judgement: Judgement) -> pd.DataFrame:
    """Appointments whose id has passed to another patient, as a freed slot's does. They give up the name."""
    takers = np.flatnonzero(is_new & (match.holders >= 0) & ~match.rows.shares_id.to_numpy())
    if judgement.standing == Standing.stranger or not len(takers):
        return match.stored[:0]
    holders = plain(match.stored.take(match.holders[takers]))
    other_patient = holders.patient != match.rows.patient.to_numpy()[takers]
    holders = holders[other_patient & ~match.shown[holders.index] & judgement.overrules(holders.exported_at)]
    # It may instead be a group that has gained its second patient.
    doubt = holders.doubt.mask(holders.doubt.isna() & (holders.status == BOOKED), Doubt.replaced.value)
    return holders.assign(appointment_id=stored_ids.numbered(holders.appointment_id, holders.id), doubt=doubt)


def _add(match: Match, last_id: int, is_new: Mask, id_is_free: Mask, judgement: Judgement) -> pd.DataFrame:
    rows = match.rows if is_new.all() else match.rows[is_new]
    numbers = np.arange(last_id + 1, last_id + len(rows) + 1, dtype=np.int32)
    added = rows[["patient", *match.columns]].assign(
        id=numbers, exported_at=np.datetime64(judgement.saved_at, "s"), feed=np.float32(judgement.feed or np.nan)
    )
    if (taken := ~id_is_free[is_new]).any():
        added.loc[taken, "appointment_id"] = stored_ids.numbered(added.appointment_id[taken], added.id[taken])
    if rows.suspect.any():
        added["doubt"] = pd.Series(Doubt.column.value, rows.index).where(rows.suspect)
    if (unsure := rows.rescheduled.to_numpy() & match.known[is_new]).any():
        added.loc[unsure, ["status", "doubt"]] = BOOKED, Doubt.rescheduled.value
    return added.reset_index(drop=True)


def _less_those_gone(added: pd.DataFrame, judgement: Judgement, feeds: Feeds) -> pd.DataFrame:
    """A booking that only an old export has is gone, if its feed's newest covers its day."""
    newest = feeds.newest(judgement.feed) if judgement.standing == Standing.old else None
    if not newest:
        return added
    return added.assign(status=added.status.mask(Span.of(newest).covers(added) & (added.status == BOOKED), WITHDRAWN))


def _repeats_an_id(rows: pd.DataFrame) -> Mask:
    repeated, shares_id = np.zeros(len(rows), bool), rows.shares_id.to_numpy()
    repeated[shares_id] = pd.Index(rows.appointment_id.array[shares_id]).duplicated()
    return repeated
