"""Telling one person under a new record number from another patient in the same slot."""

import numpy as np
import pandas as pd

from noshow_batch import stored_ids
from noshow_batch.agenda.patients import People
from noshow_batch.agenda.repeats import Match
from noshow_batch.vocabulary import BOOKED, fold


def candidates(match: Match) -> pd.DataFrame:
    """Stored appointments that are not shown, though a new row has their id or, without ids, their start."""
    stored, new = match.stored, match.rows[~match.known]
    if stored.empty:
        return stored
    derived = stored_ids.is_derived(new.appointment_id)
    possible = np.zeros(len(stored), bool)
    possible[match.holders[~match.known & (match.holders >= 0)]] = True
    if derived.any():
        possible |= ((stored.status == BOOKED) & stored.starts_at.isin(new.starts_at[derived])).to_numpy()
    if (shared := new.appointment_id[new.shares_id | (match.holders[~match.known] >= 0)]).size:
        possible |= stored_ids.given(stored).isin(shared).to_numpy()
    return stored[possible & ~match.shown]


def find(match: Match, unshown: pd.DataFrame, holders: pd.DataFrame, people: People) -> pd.DataFrame:
    """By their place among the stored, the candidates whose `patient` is now `new_patient`.

    One person has the same name, and the same phone or birth date. `holders` are the candidates' patients.
    """
    if unshown.empty:
        return pd.DataFrame(np.zeros((0, 2), int), columns=["patient", "new_patient"])
    earlier = unshown.assign(given=stored_ids.given(unshown), place=unshown.index)
    earlier = earlier[["place", "patient", "given", "starts_at"]].merge(_person(holders, holders.id))
    new = match.rows[~match.known]
    later = new[new.appointment_id.isin(earlier.given) | new.starts_at.isin(earlier.starts_at)]
    later = later[["patient", "appointment_id", "starts_at"]].merge(
        _person(people.given[people.stored.id.isin(later.patient)], people.stored.id)
    )
    pairs = earlier.merge(later, on="name", suffixes=("", "_new"))
    same_slot = stored_ids.is_derived(pairs.appointment_id) & (pairs.starts_at == pairs.starts_at_new)
    same_person = (pairs.phone == pairs.phone_new) | (pairs.birth_date == pairs.birth_date_new)
    pairs = pairs[
        ((pairs.given == pairs.appointment_id) | same_slot) & same_person & (pairs.patient != pairs.patient_new)
    ]
    return pairs.rename(columns={"patient_new": "new_patient"}).set_index("place")[["patient", "new_patient"]]


def _person(patients: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    named = patients[patients.patient_name.notna()]
    digits = named.phone.str.replace(r"\D", "", regex=True)
    name = named.patient_name.map(fold).astype("str")
    return pd.DataFrame({"patient": ids[named.index], "name": name, "phone": digits, "birth_date": named.birth_date})
