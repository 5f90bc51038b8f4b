"""Columns that are not used but look as if they should be, and reasons that speak against a booking."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.exports import marks, names, values
from noshow_batch.exports.headers import SUSPECT
from noshow_batch.exports.senses import Sense
from noshow_batch.vocabulary import ATTENDED, BOOKED, digits, fold

LOOKS_LIKE = {"deceased": "a death", "do_not_call": "a wish not to be phoned", "cancelled": "a cancellation"}
PHONE_DIGITS = 9
NO_REASON = values.NO | marks.CLEAR_NO | {"ninguno", "ninguna", "none", "sinmotivo", "noanulada"}


class Suspicion(NamedTuple):
    rows: Mask  # bookings that such a column speaks against
    notes: list[str]
    faults: list[str]


def weigh(
    columns: dict[str, pa.ChunkedArray], rows: pd.DataFrame, marked: dict[str, list[str]], has: list[str], years: range
) -> Suspicion:
    """`has` are our columns that the export does have."""
    suspicion = Suspicion(np.zeros(len(rows), bool), [], [])
    for key, cells in columns.items():
        _, name, header = key.split(SUSPECT, 2)
        says_yes = _says_yes(name, header, cells, years) if name in LOOKS_LIKE else _speak_of_death(values.words(cells))
        if name == "patient_state":
            if not says_yes.any():
                continue
            name = "deceased"
        ours = "may_call" if name == "do_not_call" and names.sense(name, header) == Sense.PERMISSION else name
        cure = f'Under [source.columns] write {ours} = "{header}" or, under [source], unused = ["{header}"]'
        if name not in LOOKS_LIKE:
            if name not in has:
                suspicion.notes.append(f'it has no {name}, but "{header}" may be that. {cure}')
            continue
        against = _speaks_against(name, says_yes, rows, marked)
        said = f'its column "{header}" is not used, but looks like {LOOKS_LIKE[name]}. {cure}'
        (suspicion.faults if against.any() else suspicion.notes).append(said)
        np.logical_or(suspicion.rows, against & (rows.status == BOOKED).to_numpy(), out=suspicion.rows)
    return suspicion


def weigh_reasons(rows: pd.DataFrame, is_coming: Mask) -> Suspicion:
    """The bookings that a reason for cancelling speaks against."""
    suspicion = Suspicion(np.zeros(len(rows), bool), [], [])
    if "cancel_reason" not in rows:
        return suspicion
    reasons = pd.Categorical(rows.cancel_reason)
    has_one = values.convert(reasons, lambda text: fold(text) not in NO_REASON) == 1
    checks = {
        "a row has a reason for cancelling, but no status. Export its status too": has_one & rows.unstated.to_numpy(),
        "a patient has a cancellation for a death, and still has bookings. Check the agenda": (
            is_coming & _outlive_their_patient(rows, _speak_of_death(reasons))
        ),
    }
    for fault, against in checks.items():
        if against.any():
            suspicion.faults.append(fault)
            np.logical_or(suspicion.rows, against, out=suspicion.rows)
    return suspicion


def _outlive_their_patient(rows: pd.DataFrame, is_a_death: Mask) -> Mask:
    """If they have attended since, the death was someone else's."""
    if not is_a_death.any():
        return is_a_death
    died = rows[is_a_death].groupby("patient_id", observed=True).starts_at.min()
    came = rows[rows.status == ATTENDED].groupby("patient_id", observed=True).starts_at.max()
    dead = died.index[~(came.reindex(died.index) > died)]
    return np.asarray(rows.patient_id.isin(dead) & (rows.status == BOOKED))


def _says_yes(name: str, header: str, cells: pa.ChunkedArray, years: range) -> Mask:
    """The phones under `Teléfono de contacto autorizado` are no answers."""
    marked, unclear = marks.read(cells, years, names.sense(name, header))
    if name != "do_not_call":
        return marked
    is_a_phone = values.convert(values.words(cells), lambda text: len(digits(text)) >= PHONE_DIGITS) == 1
    return np.asarray(marked & ~(unclear & is_a_phone))


def _speak_of_death(cells: pd.Categorical) -> Mask:
    def is_a_death(text: str) -> bool:
        return names.suspected(text) == "deceased" and fold(text) not in marks.CLEAR_NO

    return np.asarray(values.convert(cells, is_a_death) == 1)


def _speaks_against(name: str, says_yes: Mask, rows: pd.DataFrame, marked: dict[str, list[str]]) -> Mask:
    if name == "cancelled":
        return np.asarray(says_yes & (rows.status == BOOKED))
    return np.asarray(rows.patient_id.isin(set(rows.patient_id[says_yes].dropna()) - set(marked.get(name, []))))
