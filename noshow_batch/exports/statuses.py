"""Reading an export's status words. A word that is not known is never guessed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.exports import deaths, names, values, words
from noshow_batch.printable import counted
from noshow_batch.vocabulary import ATTENDED, BOOKED, CANCELLED, NO_SHOW, OUTCOMES, STATUSES, fold, split_words

RESCHEDULED = "rescheduled"
MEANINGS = {fold(word): status for status, usual in words.STATUSES.items() for word in usual}
CONNECTIVES = set(map(fold, words.OTHER["connectives"]))
FREE_SLOTS = set(map(fold, words.OTHER["free_slots"]))
UNKNOWN = "unknown status word"
YES_NO = {"attended": {True: ATTENDED, False: NO_SHOW}, "missed": {True: NO_SHOW, False: ATTENDED}}
SHORT_CODE, SEVERAL_PATIENTS, MOST_WORDS = 3, 3, 20


class Statuses(NamedTuple):
    status: pd.Categorical  # missing where its word is unknown
    unstated: Mask  # booked only because no column says anything
    rescheduled: Mask  # cancelled by a word that may also stand on the new date
    contradicted: Mask  # one column says that they came, and another that they did not


class Unknown(NamedTuple):
    word: str | None  # None if the column is not one of statuses
    rows: int
    patients: int

    @property
    def is_impersonal(self) -> bool:
        """A short code, or what several patients share. A family shares a phone."""
        word = self.word or ""
        return len(word) <= SHORT_CODE or (self.patients >= SEVERAL_PATIENTS and len(re.findall(r"\d", word)) < 5)


def column(cells: pa.ChunkedArray, mapping: Mapping[str, str]) -> pd.Categorical:
    """What is mapped is no blank. Nor is an error, or a question mark."""
    mapped = {word.strip().casefold() for word in mapping}
    return values.words(cells, tuple(blank for blank in values.NOTHING if blank.casefold() not in mapped))


def meaning(word: str, name: str, mapping: Mapping[str, str]) -> str | None:
    """The status that a word stands for, in the column of that name."""
    found = _meaning(word, name, mapping)
    return CANCELLED if found == RESCHEDULED else found


def read(
    columns: dict[str, pd.Categorical], mapping: Mapping[str, str], not_past: Mask, cancelled: Mask | None = None
) -> Statuses:
    """`cancelled` is what a yes/no column of that meaning says."""
    says = {status: np.zeros(len(not_past), bool) for status in (*STATUSES, RESCHEDULED, None)}
    came_in_words = np.zeros(len(not_past), bool)
    for name, cells in columns.items():
        # A "no" on a day that has not passed is the column's default, not an outcome.
        is_no = _where(cells, [values.yes_no(word) is False for word in cells.categories])
        found = [_meaning(word, name, mapping) for word in cells.categories]
        for status in set(found):
            rows = _where(cells, [meant == status for meant in found])
            says[status] |= (rows & ~(is_no & not_past)) if status in OUTCOMES else rows
            if status == ATTENDED:
                came_in_words |= rows & ~is_no
    is_cancelled = says[CANCELLED] | says[RESCHEDULED] | (False if cancelled is None else cancelled)
    contradicted = np.where(is_cancelled, came_in_words, says[ATTENDED] & says[NO_SHOW])
    first_that_holds = [
        (is_cancelled, STATUSES.index(CANCELLED)),
        (says[None], -1),  # an unknown word
        (contradicted, STATUSES.index(BOOKED)),  # and so no outcome
        (says[ATTENDED], STATUSES.index(ATTENDED)),
        (says[NO_SHOW], STATUSES.index(NO_SHOW)),
    ]
    conditions, choices = zip(*first_that_holds, strict=True)
    codes = np.select(conditions, choices, STATUSES.index(BOOKED))
    stated = np.any(list(says.values()), axis=0) | (cancelled is not None)
    status = pd.Categorical.from_codes(codes, pd.Index(STATUSES, dtype="str"))
    return Statuses(status, ~stated, says[RESCHEDULED] & ~says[CANCELLED], contradicted)


def says_who_cancelled(word: str) -> bool:
    """Whether a cancellation's status word may say more than that it is one."""
    return fold(word) not in MEANINGS or fold(word) == fold("entered in error")


def unknown_words(
    columns: dict[str, pd.Categorical], rows: pd.DataFrame, places: pd.Index, mapping: Mapping[str, str]
) -> list[Unknown]:
    """Those at these places, the commonest first."""
    found = []
    for name, cells in columns.items():
        counts = rows.patient_id[places].groupby(cells[places], observed=True).agg(["size", "nunique"])
        if len(counts) > MOST_WORDS or _holds_details(counts.index, rows):
            return [Unknown(None, len(places), 0)]
        found += [Unknown(*count) for count in counts.itertuples() if not meaning(count[0], name, mapping)]
    return sorted(found, key=lambda unknown: -unknown.rows)


def notes_on(unknown: list[Unknown], *, quote_all: bool) -> list[str]:
    """A run's notes are stored and logged, so they quote nothing that may be about one patient."""
    if any(word is None for word, _, _ in unknown):
        return ["the status column holds text that is no status; name the right one under [source.columns]"]
    quoted = [own for own in unknown if quote_all or own.is_impersonal]
    notes = [
        f'unknown status "{word}" in {counted(count, "row")}. Under [source.statuses] write '
        f'"{word}" = "attended", "no_show", "booked" or "cancelled"'
        for word, count, _ in quoted
    ]
    if withheld := sum(own.rows for own in unknown if own not in quoted):
        rows = counted(withheld, "row")
        notes.append(f"an unknown status in {rows} may be personal: `noshow ingest --dry-run` shows it")
    return notes


def _holds_details(words: pd.Index, rows: pd.DataFrame) -> bool:
    known = [rows[name].cat.categories for name in ("patient_id", "patient_name", "phone") if name in rows]
    long_words = [word for word in words if len(word) > SHORT_CODE]
    return any(re.fullmatch(r"[\d\W]{6,}", word) or any(word in own for own in known) for word in long_words)


def _meaning(word: str, name: str, mapping: Mapping[str, str]) -> str | None:
    """Always of the whole word, or of all that stands before "por" or "vía": "No confirmada" is no no."""
    own = {fold(theirs): ours for theirs, ours in mapping.items()}
    answer = values.yes_no(word)
    whole = mapping.get(word) or own.get(fold(word)) or MEANINGS.get(fold(word))
    if whole or answer is not None:
        return whole or YES_NO.get(name, {}).get(bool(answer))
    terms = split_words(word)
    for place, term in enumerate(terms[1:-1], 1):
        if term in CONNECTIVES and (found := own.get(head := "".join(terms[:place])) or MEANINGS.get(head)):
            return None if _may_undo(found, head, terms[place + 1 :]) else found
    return None


def _may_undo(status: str, head: str, rest: tuple[str, ...]) -> bool:
    """`Falta por confirmar` and `Ausente por huelga` are no no-shows, and `Citada por error` is no booking."""
    if status in (CANCELLED, RESCHEDULED):
        return False
    if deaths.is_the_patients(" ".join(rest)) or names.begins_any(rest, words.OTHER["mistakes"]):
        return True
    is_still_to_do = rest[0].endswith(("ar", "er", "ir"))
    if status == NO_SHOW:
        blamed = {split_words(phrase)[-1] for phrase in words.CANCELLATIONS["hospital"]}
        return is_still_to_do or not blamed.isdisjoint(rest)
    awaits_a_move = (is_still_to_do or head.startswith("pend")) and names.begins_any(rest, words.OTHER["moves"])
    return status == BOOKED and (awaits_a_move or names.begins_any(rest, words.SUSPECTS["cancelled"]))


def _where(cells: pd.Categorical, holds: list[bool]) -> Mask:
    return np.asarray(np.array([*holds, False])[cells.codes])
