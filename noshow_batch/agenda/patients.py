"""What an export says about patients, merged with what is stored."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.agenda.arrival import Judgement
from noshow_batch.agenda.frames import differ
from noshow_batch.agenda.shares import is_most
from noshow_batch.arrays import Array
from noshow_batch.columns import MARKS, PATIENT_DETAILS
from noshow_batch.db.schema import NEVER_SHOWN, Export
from noshow_batch.exports.validate import Validated
from noshow_batch.vocabulary import Standing


class People(NamedTuple):
    """Two frames with one row for each category of the export's `patient_id`."""

    given: pd.DataFrame  # the latest details given, the marks, `has_rows` and `no_phone`
    stored: pd.DataFrame  # the fields of `Patient`; for a new one, only the `id` that it will have, and `is_new`


def identify(rows: pd.DataFrame, valid: Validated, known: pd.DataFrame, next_id: int) -> People:
    codes = rows.patient_id.cat.codes.to_numpy()
    given = pd.DataFrame({"patient_id": rows.patient_id.cat.categories})
    given["has_rows"] = np.bincount(codes, minlength=len(given)) > 0
    for name in PATIENT_DETAILS:
        given[name] = _latest(rows[name], codes, len(given)) if name in rows else known[name][:0]
    for name in MARKS:
        given[name] = given.patient_id.isin(valid.marked.get(name, []))
    given["no_phone"] = given.patient_id.isin(valid.phoneless)

    stored = given[["patient_id"]].merge(known, how="left", on="patient_id")
    is_new = stored.id.isna() & given.has_rows
    ids = stored.id.mask(is_new, next_id + is_new.cumsum() - 1).fillna(0).astype("int32")
    flags = {name: stored[name].eq(True) for name in (*MARKS, "phone_removed")}
    return People(given, stored.assign(id=ids, is_new=is_new, **flags))


def merge(people: People, export: Export, judgement: Judgement) -> pd.DataFrame:
    """The patients as they should be stored. An export sets a mark, and never lifts one."""
    given, old = people
    # Another hospital's record numbers may be the same as ours.
    is_trusted = is_unseen(old) | (judgement.standing != Standing.stranger)
    overrules = is_unseen(old) | (is_trusted & judgement.overrules(old.exported_at))
    merged = old.copy()
    for name in PATIENT_DETAILS:
        merged[name] = old[name].mask(given[name].notna() & (overrules | (is_trusted & old[name].isna())), given[name])
    # A phone that the hospital has removed stays removed, whatever an older export says.
    stays_removed = old.phone_removed & ~(overrules & given.phone.notna())
    merged["phone_removed"] = stays_removed | (overrules & given.no_phone & old.phone.notna())
    merged["phone"] = merged.phone.mask(merged.phone_removed)
    merged["exported_at"] = old.exported_at.mask(overrules & (is_unseen(old) | differ(old, merged)), judgement.saved_at)
    is_news = (old.lifted_after < export.id) & overrules & (not judgement.taken_before)
    for name in MARKS:
        merged[name] = old[name] | (given[name] & (old.lifted_after.isna() | is_news))
    return merged


def is_unseen(stored: pd.DataFrame) -> pd.Series:
    return stored.is_new | (stored.exported_at == NEVER_SHOWN)


def loses_most_phones(people: People) -> bool:
    """That is a broken column, and not the hospital removing them one by one."""
    had_one = people.stored.phone.notna() & people.given.has_rows
    lost = (had_one & people.given.no_phone).sum()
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


def _latest(column: pd.Series, codes: Array, count: int) -> pd.Series:
    given = np.flatnonzero(column.notna())
    last = np.full(count, -1)
    np.maximum.at(last, codes[given], given)
    latest = pd.Series(column.array.take(last, allow_fill=True))
    return latest.astype("str") if latest.dtype == "category" else latest


def _calendar_number(moments: Array) -> Array:
    """20270104 for 4 January 2027."""
    codes, days = pd.factorize(moments.astype("datetime64[D]").astype("datetime64[s]"))
    days = pd.DatetimeIndex(days)
    return np.asarray(np.append(days.year * 10000 + days.month * 100 + days.day, np.nan)[codes])
