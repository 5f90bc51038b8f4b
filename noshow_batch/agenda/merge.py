"""How an export's rows change the stored appointments that they repeat, and which they add."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from noshow_batch.agenda import absence, repeats
from noshow_batch.agenda.arrival import Judgement
from noshow_batch.agenda.comparison import Comparison
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.frames import differ, plain
from noshow_batch.agenda.judge import is_compared, was_settled_on_its_day
from noshow_batch.agenda.repeats import Match
from noshow_batch.agenda.spans import Span
from noshow_batch.columns import APPOINTMENT_COLUMNS
from noshow_batch.db.schema import Export
from noshow_batch.exports.values import Mask
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, WITHDRAWN, Doubt, Standing


@dataclass(frozen=True)
class Merge:
    updated: pd.DataFrame  # whole rows, under their index in the stored frame
    added: pd.DataFrame
    numbers: np.ndarray  # for each of the export's rows, the `id` of its appointment


def merge(
    comparison: Comparison, export: Export, judgement: Judgement, feeds: Feeds, guessed: tuple[str, ...]
) -> Merge:
    """`guessed` are the columns whose reading is not sure enough to overwrite a stored value."""
    match = comparison.match
    shown = _merge_rows(match, comparison.last_id, export, judgement, guessed)
    unshown = absence.unshown(comparison, export, judgement, feeds)
    updated = shown.updated
    if len(unshown):
        ids = updated.appointment_id.combine_first(unshown.appointment_id)  # one that is displaced has a new one
        unshown = unshown.assign(appointment_id=ids)
        updated = pd.concat([updated.drop(index=unshown.index, errors="ignore"), unshown])
    changed = differ(plain(match.stored.loc[updated.index]), updated)
    return Merge(updated[changed], _less_those_gone(shown.added, judgement, feeds), shown.numbers)


def _merge_rows(match: Match, last_id: int, export: Export, judgement: Judgement, guessed: tuple[str, ...]) -> Merge:
    names = [name for name in APPOINTMENT_COLUMNS if name in match.rows]
    id_is_free = (match.holders < 0) & ~_repeats_an_id(match.rows)
    if not match.placed.any() and (match.holders < 0).all():  # a history that comes as a file a day has only new rows
        added = _add(match, last_id, ~match.placed, id_is_free, names, judgement)
        return Merge(plain(match.stored[:0]), added, added.id.to_numpy())
    touched = np.flatnonzero(_may_change(match, names, export, judgement))
    old = plain(match.stored.take(match.places[touched]))
    new = plain(match.rows.take(touched)).set_axis(old.index)

    # Some systems give a missed appointment a new date under the same id. Both are kept.
    rebooked = _is_rebooked(old, new) & judgement.overrules(old.exported_at)
    retired = old[rebooked]
    retired = retired.assign(appointment_id=new.appointment_id[rebooked] + "@" + _as_text(retired.starts_at))
    is_new = ~match.placed
    is_new[touched[rebooked]] = True

    kept = ~rebooked.to_numpy()
    updated = _update(old[kept], new[kept].assign(id_is_free=id_is_free[touched[kept]]), names, judgement, guessed)
    updated = updated.assign(moved_in=updated.moved_in.mask(updated.starts_at != old.starts_at[kept], export.id))

    displaced = _displaced(match, is_new, judgement)
    id_is_free |= np.isin(match.holders, [*retired.index, *displaced.index])
    added = _add(match, last_id, is_new, id_is_free, names, judgement)
    numbers = np.append(match.stored.id.to_numpy(), np.int32(0))[match.places]
    numbers[is_new] = added.id
    return Merge(pd.concat([updated, *(part for part in (retired, displaced) if len(part))]), added, numbers)


def _may_change(match: Match, names: list[str], export: Export, judgement: Judgement) -> Mask:
    """The known rows that need a closer look. It is quick, as a whole history may come again unchanged."""
    stored, known = match.stored, match.placed
    places = match.places[known]
    changes = stored.doubt.notna().to_numpy()[places] | match.rows.suspect.to_numpy()[known]
    if judgement.is_snapshot:
        changes |= ((stored.feed != judgement.feed).to_numpy() & is_compared(stored, export))[places]
    for name in names:
        old, new = stored[name].array.take(places), match.rows[name].array[known]
        given = ~new.isna()
        if isinstance(new, pd.Categorical):
            new = new.set_categories(old.categories)
        changes |= given & np.asarray(old != new)
    touched = np.zeros(len(known), bool)
    touched[known] = changes
    return touched


def _is_rebooked(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    later_day = new.starts_at.dt.normalize() > old.starts_at
    return was_settled_on_its_day(old) & ((new.status == BOOKED) | new.rescheduled) & later_day


def _update(
    old: pd.DataFrame, new: pd.DataFrame, names: list[str], judgement: Judgement, guessed: tuple[str, ...]
) -> pd.DataFrame:
    """What the export leaves blank stays. Where it does not overrule, it only fills blanks and brings outcomes."""
    day_only = new.starts_at == old.starts_at.dt.normalize()
    new = new.assign(starts_at=new.starts_at.mask(day_only, old.starts_at))
    overrules = _overrules(old, new, judgement)
    merged = _with_values(old, new, names, overrules, guessed)

    in_doubt = overrules & _may_have_a_new_date(old, new)
    merged["status"] = _status(old, new, overrules, judgement).mask(in_doubt, BOOKED)
    merged["appointment_id"] = old.appointment_id.mask(overrules, _ids(old, new, day_only))
    reinstated = old.status.isin([CANCELLED, WITHDRAWN]) & merged.status.isin([BOOKED, *OUTCOMES])
    merged["cancelled_at"] = merged.cancelled_at.mask(reinstated, new.get("cancelled_at", pd.NaT))
    merged["exported_at"] = old.exported_at.mask(differ(old, merged), old.exported_at.clip(lower=judgement.saved_at))

    claimed = _is_claimed(old, judgement) | (reinstated & old.feed.isna())
    confirmed = overrules | (merged.status != BOOKED) | (claimed & (old.doubt != Doubt.rescheduled))
    doubt = old.doubt.mask(confirmed).mask(in_doubt, Doubt.rescheduled.value)
    return merged.assign(
        doubt=doubt.mask(new.suspect & confirmed, Doubt.column.value),
        missing_in=old.missing_in.mask(confirmed),
        feed=old.feed.mask(claimed, np.float32(judgement.feed or np.nan)),
    )


def _overrules(old: pd.DataFrame, new: pd.DataFrame, judgement: Judgement) -> pd.Series:
    """A withdrawal only said that another export lacked it. An outcome is never booked again."""
    is_shown_anew = (old.status == WITHDRAWN) & (judgement.is_snapshot and not judgement.taken_before)
    undoes_an_outcome = was_settled_on_its_day(old) & (new.status == BOOKED)
    return (judgement.overrules(old.exported_at) | is_shown_anew) & ~undoes_an_outcome


def _with_values(
    old: pd.DataFrame, new: pd.DataFrame, names: list[str], overrules: pd.Series, guessed: tuple[str, ...]
) -> pd.DataFrame:
    merged = old.copy()
    for name in set(names) - {"appointment_id", "status"}:
        may_overwrite = overrules & (name not in guessed)
        if name == "previous_no_shows":  # after the visit, it may count that visit too
            may_overwrite &= ~new.status.isin(OUTCOMES)
        merged[name] = old[name].mask(new[name].notna() & (may_overwrite | old[name].isna()), new[name])
    return merged


def _is_claimed(old: pd.DataFrame, judgement: Judgement) -> pd.Series:
    """A booking belongs to the feed that last showed it. Taking a file again does not show it anew."""
    return ((old.feed == judgement.feed) | (not judgement.taken_before)) & judgement.is_snapshot


def _status(old: pd.DataFrame, new: pd.DataFrame, overrules: pd.Series, judgement: Judgement) -> pd.Series:
    same_start = new.starts_at == old.starts_at
    says_nothing = new.unstated & same_start & (old.status != WITHDRAWN)
    corrects = (old.exported_at <= judgement.saved_at) & judgement.corrects_outcomes
    brings_outcome = new.status.isin(OUTCOMES) & same_start & (old.status.isin([BOOKED, WITHDRAWN]) | corrects)
    return old.status.mask((overrules & ~says_nothing) | brings_outcome, new.status)


def _may_have_a_new_date(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """Some systems write "rescheduled" on the slot that was left, and others on the one that it moved to."""
    return new.rescheduled & ((new.starts_at != old.starts_at) | (old.doubt == Doubt.rescheduled))


def _ids(old: pd.DataFrame, new: pd.DataFrame, day_only: pd.Series) -> pd.Series:
    """An export that has lost its ids or its times does not rename what it repeats."""
    loses = repeats.is_derived(new.appointment_id) & (day_only | ~repeats.is_derived(old.appointment_id))
    stays = loses | (~new.id_is_free & (repeats.given_ids(old) == new.appointment_id))
    ids = new.appointment_id.where(new.id_is_free, repeats.numbered(new.appointment_id, old.id))
    return ids.mask(stays, old.appointment_id)


def _displaced(match: Match, is_new: Mask, judgement: Judgement) -> pd.DataFrame:
    """Appointments whose id has passed to another patient, as a freed slot's does. They give up the name."""
    takers = np.flatnonzero(is_new & (match.holders >= 0) & ~match.rows.shares_id.to_numpy())
    if judgement.standing == Standing.stranger:
        takers = takers[:0]
    holders = plain(match.stored.take(match.holders[takers]))
    other_patient = holders.patient != match.rows.patient.to_numpy()[takers]
    holders = holders[other_patient & ~match.shown[holders.index] & judgement.overrules(holders.exported_at)]
    # It may instead be a group that has gained its second patient.
    doubt = holders.doubt.mask(holders.doubt.isna() & (holders.status == BOOKED), Doubt.replaced.value)
    return holders.assign(appointment_id=repeats.numbered(holders.appointment_id, holders.id), doubt=doubt)


def _add(
    match: Match, last_id: int, is_new: Mask, id_is_free: Mask, names: list[str], judgement: Judgement
) -> pd.DataFrame:
    rows = match.rows if is_new.all() else match.rows[is_new]
    numbers = np.arange(last_id + 1, last_id + len(rows) + 1, dtype=np.int32)
    added = rows[["patient", *names]].assign(
        id=numbers, exported_at=np.datetime64(judgement.saved_at, "s"), feed=np.float32(judgement.feed or np.nan)
    )
    if (taken := ~id_is_free[is_new]).any():
        added.loc[taken, "appointment_id"] = repeats.numbered(added.appointment_id[taken], added.id[taken])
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
    repeated = np.zeros(len(rows), bool)
    repeated[rows.shares_id] = rows.appointment_id[rows.shares_id].duplicated()
    return repeated


def _as_text(moments: pd.Series) -> pd.Series:
    return moments.dt.strftime("%Y-%m-%d %H:%M:%S").astype("str")
