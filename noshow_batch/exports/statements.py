"""Deaths and refusals of calls that an export states where no mark is read: in an unused column, or as a status."""

import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noshow_batch.exports import deaths, words
from noshow_batch.printable import counted
from noshow_batch.vocabulary import fold, unaccented

AS_A_STATUS = ""  # in place of a header
_VOWELS = ("aáàã", "eéèê", "ií", "oóòõ", "uú")
_SPELLINGS = {forms[0]: rf"[{forms}]\pM?" for forms in _VOWELS} | {" ": r"\s+"}  # a Mac writes an accent apart


class Statement(NamedTuple):
    patient_id: str
    line: int
    header: str
    digest: str  # the text is not kept, but is known when it comes again


def _any_of(group: str) -> str:
    """With or without accents: taking those off a million cells would be slow."""
    plain = map(unaccented, words.STATEMENTS[group])
    return "|".join("".join(_SPELLINGS.get(letter, letter) for letter in phrase) for phrase in plain)


def _as_a_clause(group: str) -> str:
    aside, gap, end = f"(?:{_any_of('asides')})", "[\\s:\u00a0]", r"[-,.;()|*!¡\r\n]"
    return f"(?:^|{end}){gap}*(?:{aside}{gap}+)*(?:{_any_of(group)})(?:{gap}+{aside})*{gap}*(?:$|{end})"


_REFUSAL = f"(?i){_as_a_clause('refusals')}"
_WORTH_READING = f"{_REFUSAL}|{_as_a_clause('deaths')}|{_any_of('anywhere')}"


def sift(cells: pa.Array) -> pa.Array:
    """Only the few cells of an unused column that may state one. In one piece, or each chunk compiles the pattern."""
    return pc.if_else(pc.match_substring_regex(cells, _WORTH_READING), cells, None)


def among(sifted: pa.Array | pa.ChunkedArray) -> list[str]:
    """The distinct texts that do state one."""
    texts = sifted.drop_null().unique()
    refusals = set(texts.filter(pc.match_substring_regex(texts, _REFUSAL)).to_pylist())
    return [text for text in texts.to_pylist() if text in refusals or deaths.is_the_patients(text)]


def find(
    rows: pd.DataFrame,
    sifted: Iterable[tuple[str, pa.ChunkedArray]],
    statuses: Iterable[pd.Categorical],
    marked: Mapping[str, list[str]],
) -> list[Statement]:
    """`sifted` are the unused columns, with their headers. Patients whom the export marks are left out."""
    found = []
    for header, cells in sifted:
        if cells.null_count < len(cells):
            found += _stated(rows, header, cells.to_pandas(), among(cells))
    is_unknown = rows.status.isna().to_numpy()
    if is_unknown.any():
        for column in statuses:
            for_a_death = list(filter(deaths.is_the_patients, column.categories))
            found += _stated(rows, AS_A_STATUS, pd.Series(column).where(is_unknown), for_a_death)
    if not found:
        return []
    settled = {patient_id for patients in marked.values() for patient_id in patients}
    return [statement for statement in found if statement.patient_id not in settled]


def notes_on(found: list[Statement]) -> list[str]:
    notes = []
    for header in dict.fromkeys(statement.header for statement in found):
        lines = [statement.line for statement in found if statement.header == header]
        place = "an unknown status" if header == AS_A_STATUS else f'its unused column "{header}"'
        notes.append(
            f"{place} tells of a death or a wish not to be phoned in {counted(len(lines), 'row')}, first on line "
            f"{min(lines)}. Any bookings of those patients are in doubt"
        )
    return notes


def _stated(rows: pd.DataFrame, header: str, texts: pd.Series, telling: list[str]) -> list[Statement]:
    stating = texts.isin(telling).to_numpy() & rows.patient_id.notna().to_numpy()
    return [
        Statement(patient_id, line, header, f"{zlib.crc32(fold(text).encode()):08x}")
        for patient_id, line, text in zip(rows.patient_id[stating], rows.line[stating], texts[stating], strict=True)
    ]
