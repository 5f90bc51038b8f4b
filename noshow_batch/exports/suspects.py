"""Columns that are not used, but look as if they should be."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.exports import deaths, marks, names, values
from noshow_batch.exports.headers import SUSPECT
from noshow_batch.exports.senses import Sense
from noshow_batch.vocabulary import BOOKED, digits, fold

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
        says_yes = _says_yes(name, header, cells, years) if name in LOOKS_LIKE else _speaks_of_death(cells)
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
    if "cancel_reason" in rows and rows.unstated.any():
        reasons = values.convert(pd.Categorical(rows.cancel_reason), lambda text: fold(text) not in NO_REASON) == 1
        if (against := reasons & rows.unstated.to_numpy()).any():
            suspicion.faults.append("a row has a reason for cancelling, but no status. Export its status too")
            np.logical_or(suspicion.rows, against, out=suspicion.rows)
    return suspicion


def _says_yes(name: str, header: str, cells: pa.ChunkedArray, years: range) -> Mask:
    """The phones under `Teléfono de contacto autorizado` are no answers."""
    marked, unclear = marks.read(cells, years, names.sense(name, header))
    if name != "do_not_call":
        return marked
    is_a_phone = values.convert(values.words(cells), lambda text: len(digits(text)) >= PHONE_DIGITS) == 1
    return np.asarray(marked & ~(unclear & is_a_phone))


def _speaks_of_death(cells: pa.ChunkedArray) -> Mask:
    return np.asarray(values.convert(values.words(cells), deaths.is_the_patients) == 1)


def _speaks_against(name: str, says_yes: Mask, rows: pd.DataFrame, marked: dict[str, list[str]]) -> Mask:
    if name == "cancelled":
        return np.asarray(says_yes & (rows.status == BOOKED))
    return np.asarray(rows.patient_id.isin(set(rows.patient_id[says_yes].dropna()) - set(marked.get(name, []))))
