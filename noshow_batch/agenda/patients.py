"""What an export says about patients, merged with what is stored."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from noshow_batch.agenda.arrival import Judgement
from noshow_batch.agenda.frames import differ, plain_values
from noshow_batch.agenda.shares import is_most
from noshow_batch.arrays import Array, Mask
from noshow_batch.columns import MARKS, PATIENT_DETAILS
from noshow_batch.db.schema import NEVER_SHOWN, Export
from noshow_batch.exports.validate import Validated
from noshow_batch.vocabulary import Standing


class People(NamedTuple):
    """Two frames with one row for each category of the export's `patient_id`."""

    given: pd.DataFrame  # the latest details given, the marks, `has_rows` and `no_phone`
    stored: pd.DataFrame  # the fields of `Patient`; for a new one, only the `id` that it will have, and `is_new`


def identify(rows: pd.DataFrame, valid: Validated, known: pd.DataFrame, next_id: int) -> People:
    codes, names = rows.patient_id.array.codes, rows.patient_id.array.categories
    has_rows = np.bincount(codes, minlength=len(names)) > 0
    given = {"patient_id": names, "has_rows": has_rows, "no_phone": _are_among(names, valid.phoneless)}
    for name in PATIENT_DETAILS:
        given[name] = _latest(rows[name] if name in rows else known[name][:0], codes, len(names))
    for name in MARKS:
        given[name] = _are_among(names, valid.marked.get(name, []))

    places = pc.index_in(pa.array(names), pa.array(known.patient_id)).fill_null(-1).to_numpy()
    stored = {name: column.array.take(places, allow_fill=True) for name, column in known.items()}
    is_new = (places < 0) & has_rows
    ids = np.where(is_new, next_id + is_new.cumsum() - 1, np.append(known.id, 0)[places]).astype(np.int32)
    flags = {name: np.append(known[name].eq(True), False)[places] for name in (*MARKS, "phone_removed")}
    return People(
        pd.DataFrame(given), pd.DataFrame(stored | flags | {"id": ids, "patient_id": names, "is_new": is_new})
    )


def merge(people: People, export: Export, judgement: Judgement) -> pd.DataFrame:
    """The patients as they should be stored. An export sets a mark, and never lifts one."""
    given, old = people
    unseen = is_unseen(old)
    # Another hospital's record numbers may be the same as ours.
    is_trusted = unseen | (judgement.standing != Standing.stranger)
    overrules = unseen | (is_trusted & judgement.overrules(old.exported_at).to_numpy())
    merged = old.copy()
    for name in PATIENT_DETAILS:
        may_set = overrules | (is_trusted & old[name].array.isna())
        merged[name] = old[name].mask(may_set & ~given[name].array.isna(), given[name])
    # A phone that the hospital has removed stays removed, whatever an older export says.
    stays_removed = old.phone_removed.to_numpy() & ~(overrules & ~given.phone.array.isna())
    merged["phone_removed"] = stays_removed | (overrules & given.no_phone.to_numpy() & ~old.phone.array.isna())
    merged["phone"] = merged.phone.mask(merged.phone_removed)
    is_changed = unseen | differ(old, merged, (*PATIENT_DETAILS, "phone_removed"))
    merged["exported_at"] = old.exported_at.mask(overrules & is_changed, judgement.saved_at)
    lifted_after = old.lifted_after.to_numpy(float)
    may_mark = np.isnan(lifted_after) | ((lifted_after < export.id) & overrules & (not judgement.taken_before))
    for name in MARKS:
        merged[name] = old[name].to_numpy() | (given[name].to_numpy() & may_mark)
    return merged


def is_unseen(stored: pd.DataFrame) -> Mask:
    return np.asarray(stored.is_new.to_numpy() | (stored.exported_at.to_numpy() == np.datetime64(NEVER_SHOWN)))


def loses_most_phones(people: People) -> bool:
    """That is a broken column, and not the hospital removing them one by one."""
    had_one = ~people.stored.phone.array.isna() & people.given.has_rows.to_numpy()
    lost = (had_one & people.given.no_phone.to_numpy()).sum()
    return is_most(lost, had_one.sum())


def ages(rows: pd.DataFrame, stored_birth_dates: pd.Series) -> pd.Series:
    """Age on the day: from the row's birth date, else its age, else the patient's stored birth date."""
    day = _calendar_number(rows.starts_at.to_numpy())
    born = _calendar_number(stored_birth_dates.to_numpy())[rows.patient_id.cat.codes]
    years = pd.Series(np.floor((day - born) / 10000), rows.index, dtype="float32")
    years = years.where(years.between(0, 120))
    if "age" not in rows:
        return years
    own = rows.birth_date.notna() if "birth_date" in rows else False
    return rows.age.mask(years.notna() & (own | rows.age.isna()), years)


def _are_among(names: pd.Index, some: list[str]) -> Mask:
    return np.asarray(names.isin(some)) if some else np.zeros(len(names), bool)


def _latest(column: pd.Series, codes: Array, count: int) -> ExtensionArray:
    given = np.flatnonzero(~column.array.isna())
    last = np.full(count, -1)
    np.maximum.at(last, codes[given], given)
    return plain_values(column.array.take(last, allow_fill=True))


def _calendar_number(moments: Array) -> Array:
    """A year counts 10000, a month 100 and a day 1, so that a difference of 10000 is a birthday."""
    codes, distinct = pd.factorize(moments.astype("datetime64[D]").view(np.int64))
    days = distinct.view("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.view(np.int64), 12)
    numbers = year * 10000.0 + month * 100 + (days - months).view(np.int64)
    return np.asarray(np.where(np.isnat(days), np.nan, numbers)[codes])
