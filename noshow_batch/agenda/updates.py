"""How an export's rows change the stored appointments that they repeat."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch import stored_ids
from noshow_batch.agenda.arrival import Judgement
from noshow_batch.agenda.frames import differ, plain, stacked
from noshow_batch.agenda.judge import is_compared, was_settled_on_its_day
from noshow_batch.agenda.repeats import Match
from noshow_batch.arrays import Mask
from noshow_batch.db.schema import Export
from noshow_batch.vocabulary import BOOKED, CANCELLED, OUTCOMES, WITHDRAWN, Doubt


class Updates(NamedTuple):
    rows: pd.DataFrame  # whole, under their index in the stored frame
    rebooked: Mask  # the export's rows that give an outcome's id a new date, as some systems do. Both are kept


def of_known(match: Match, id_is_free: Mask, export: Export, judgement: Judgement, guessed: tuple[str, ...]) -> Updates:
    """`guessed` are the columns whose reading is not sure enough to overwrite a stored value."""
    touched, rebooked = np.flatnonzero(_may_change(match, export, judgement)), np.zeros(len(match.rows), bool)
    if not len(touched):
        return Updates(match.stored[:0], rebooked)
    old = plain(match.stored.take(match.places[touched]))
    new = plain(match.rows.take(touched)).set_axis(old.index).assign(id_is_free=id_is_free[touched])
    retires = _is_rebooked(old, new) & judgement.overrules(old.exported_at)
    rebooked[touched] = retires

    updated = _update(old[~retires], new[~retires], match.columns, judgement, guessed)
    updated["moved_in"] = updated.moved_in.mask(updated.starts_at != old.starts_at[~retires], export.id)
    retired = old[retires].assign(appointment_id=stored_ids.dated(new.appointment_id[retires], old.starts_at[retires]))
    return Updates(stacked(updated, retired), rebooked)


def _may_change(match: Match, export: Export, judgement: Judgement) -> Mask:
    """The known rows that need a closer look. It is quick, as a whole history may come again unchanged."""
    stored, known = match.stored, match.placed
    if not known.any():
        return known
    places = match.places[known]
    changes = stored.doubt.notna().to_numpy()[places] | match.rows.suspect.to_numpy()[known]
    if judgement.is_snapshot:
        changes |= ((stored.feed != judgement.feed).to_numpy() & is_compared(stored, export))[places]
    for name in match.columns:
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
    merged["exported_at"] = old.exported_at.mask(
        differ(old, merged, old.columns), old.exported_at.clip(lower=judgement.saved_at)
    )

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
    loses = stored_ids.is_derived(new.appointment_id) & (day_only | ~stored_ids.is_derived(old.appointment_id))
    stays = loses | (~new.id_is_free & (stored_ids.given(old) == new.appointment_id))
    ids = new.appointment_id.where(new.id_is_free, stored_ids.numbered(new.appointment_id, old.id))
    return ids.mask(stays, old.appointment_id)
