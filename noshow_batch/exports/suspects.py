"""What an export may say against a booking, in a column that is not used or a status that is not known."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.exports import deaths, marks, names, values
from noshow_batch.exports.headers import FREE_TEXT, SUSPECT
from noshow_batch.exports.senses import Sense
from noshow_batch.vocabulary import BOOKED, digits, fold

LOOKS_LIKE = {"deceased": "a death", "do_not_call": "a wish not to be phoned", "cancelled": "a cancellation"}
PHONE_DIGITS = 9
NO_REASON = values.NO | marks.CLEAR_NO | {"ninguno", "ninguna", "none", "sinmotivo", "noanulada"}


class Statement(NamedTuple):
    """Cells that say that a patient has died or must not be phoned, but are not read as a mark."""

    place: str
    cure: str  # for all of them at once
    lines: dict[str, int]  # by record number


class Suspicion:
    """It gathers the bookings that are spoken against, and what the analyst can do about it."""

    def __init__(self, rows: pd.DataFrame, marked: dict[str, list[str]], *, shows_every_booking: bool) -> None:
        self._rows, self._marked, self._shows_every_booking = rows, marked, shows_every_booking
        self._booked = (rows.status == BOOKED).to_numpy()
        self.doubted: Mask = np.zeros(len(rows), bool)
        self.notes: list[str] = []
        self.faults: list[str] = []
        self.statements: list[Statement] = []

    def weigh_columns(self, columns: dict[str, pa.ChunkedArray], has: list[str], years: range) -> None:
        """`has` are our columns that the export does have. A column of free text comes already searched."""
        for key, cells in columns.items():
            _, name, header = key.split(SUSPECT, 2)
            if name in LOOKS_LIKE:
                self._weigh_mark(name, header, _says_yes(name, header, cells, years))
            elif name == "patient_state":
                if (has_died := _speaks_of_death(values.words(cells))).any():
                    self._weigh_mark("deceased", header, has_died)
            elif name == FREE_TEXT:
                cure = f'To ignore that column, write unused = ["{header}"] under [source]'
                self._weigh_statement(cells.fill_null(False).to_numpy(), f'its unused column "{header}"', cure)
            elif name not in has:
                self.notes.append(f'it has no {name}, but "{header}" may be that. {_cure(name, header)}')

    def weigh_reasons(self) -> None:
        rows = self._rows
        if "cancel_reason" in rows and rows.unstated.any():
            reasons = values.convert(pd.Categorical(rows.cancel_reason), lambda text: fold(text) not in NO_REASON) == 1
            if (against := reasons & rows.unstated.to_numpy()).any():
                self._doubt(against, "a row has a reason for cancelling, but no status. Export its status too")

    def weigh_unknown_statuses(self, columns: Iterable[pd.Categorical]) -> None:
        """Such a row is rejected, and the death would go with it."""
        unknown = self._rows.status.isna().to_numpy()
        for words in columns if unknown.any() else ():
            cure = 'Or map that status to "cancelled" under [source.statuses]'
            self._weigh_statement(unknown & _speaks_of_death(words), "an unknown status", cure)

    def _weigh_mark(self, name: str, header: str, says_yes: Mask) -> None:
        against = says_yes & self._booked if name == "cancelled" else self._of_patients(says_yes, [name])
        ours = "may_call" if name == "do_not_call" and names.sense(name, header) == Sense.PERMISSION else name
        said = f'its column "{header}" is not used, but looks like {LOOKS_LIKE[name]}. {_cure(ours, header)}'
        if against.any():
            self._doubt(against, said)
        else:
            self.notes.append(said)

    def _weigh_statement(self, says_so: Mask, place: str, cure: str) -> None:
        """Nothing is said of a patient who is marked, is doubted already, or is known to have no booking."""
        theirs = self._of_patients(says_so, self._marked) & ~self.doubted
        at_stake = theirs & self._booked if self._shows_every_booking else theirs
        if at_stake.any():
            stating = self._rows[says_so & self._of_patients(at_stake, [])]
            self.statements.append(Statement(place, cure, dict(zip(stating.patient_id, stating.line, strict=True))))
            self.doubted |= theirs & self._booked

    def _of_patients(self, spoken_of: Mask, marks_that_settle: Iterable[str]) -> Mask:
        """Every row of those rows' patients, unless they have one of these marks."""
        if not spoken_of.any():
            return spoken_of
        patients = set(self._rows.patient_id[spoken_of].dropna())
        patients.difference_update(*(self._marked.get(name, []) for name in marks_that_settle))
        return np.asarray(self._rows.patient_id.isin(patients))

    def _doubt(self, against: Mask, fault: str) -> None:
        self.doubted |= against & self._booked
        self.faults.append(fault)


def _cure(name: str, header: str) -> str:
    return f'Under [source.columns] write {name} = "{header}" or, under [source], unused = ["{header}"]'


def _says_yes(name: str, header: str, cells: pa.ChunkedArray, years: range) -> Mask:
    """The phones under `Teléfono de contacto autorizado` are no answers."""
    marked, unclear = marks.read(cells, years, names.sense(name, header))
    if name != "do_not_call":
        return marked
    is_a_phone = values.convert(values.words(cells), lambda text: len(digits(text)) >= PHONE_DIGITS) == 1
    return np.asarray(marked & ~(unclear & is_a_phone))


def _speaks_of_death(words: pd.Categorical) -> Mask:
    return np.asarray(values.convert(words, deaths.is_the_patients) == 1)
