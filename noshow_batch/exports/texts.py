"""Reading the columns that stay text: ids, names and phones."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noshow_batch.arrays import Mask
from noshow_batch.errors import Refused
from noshow_batch.exports import values
from noshow_batch.vocabulary import fold

ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"


def ids(cells: pa.ChunkedArray) -> pd.Series:
    return values.blank_to_null(values.tidy(cells.fill_null("").combine_chunks())).to_pandas()


def names(parts: list[pa.ChunkedArray]) -> pd.Categorical:
    columns = [values.words(part, values.EMPTY) for part in parts]
    return _join([_without(column, values.ERROR) for column in columns], " ")


def remarks(parts: dict[str, pa.ChunkedArray]) -> pd.Categorical:
    """`parts` are by header. A yes stands for its header, and a no for nothing. Of several, each says what it is."""

    def worded(header: str, text: str) -> str | None:
        if (answer := values.yes_no(text)) is not None:
            return header if answer else None
        return f"{header}: {text}" if len(parts) > 1 or fold(header) != "remarks" else text

    labels = {header: header.replace("_", " ").capitalize() for header in parts}
    return _join(
        [values.rename(values.words(part), partial(worded, labels[name])) for name, part in parts.items()], "; "
    )


def _without(column: pd.Categorical, pattern: str) -> pd.Categorical:
    unwanted = _matching(pa.array(column.categories), pattern)
    return column.remove_categories(unwanted) if unwanted else column


def _matching(texts: pa.Array, pattern: str) -> list[str]:
    return list(texts.filter(pc.match_substring_regex(texts, pattern)).to_pylist())


class Phones(NamedTuple):
    numbers: pd.Categorical
    rounded: Mask  # or turned into an error, by a spreadsheet. It is left out: it would ring a stranger


def phones(parts: list[pa.ChunkedArray]) -> Phones:
    whole, rounded = [], np.zeros(len(parts[0]), bool)
    for part in parts:
        column = values.words(part, (*values.UNKNOWN, "0"))
        whole.append(_without(column, f"{ROUNDED}|{values.ERROR}"))
        rounded |= whole[-1].isna() & ~column.isna()
    return Phones(_join(whole, " / "), rounded)


def _join(parts: list[pd.Categorical], joiner: str) -> pd.Categorical:
    if len(parts) == 1:
        return parts[0]
    joined = pc.binary_join_element_wise(*(pa.array(part).cast(pa.string()).fill_null("") for part in parts), joiner)
    trimmed = pc.utf8_trim(joined, joiner)
    return values.words(pc.replace_substring_regex(trimmed, f"(?:{joiner}){{2,}}", joiner), ("",))


def refuse_ids_that_would_merge(rows: pd.DataFrame, headers: dict[str, str]) -> None:
    for name in (name for name in ("patient_id", "appointment_id") if name in rows):
        texts = pa.array(rows[name].cat.categories if name == "patient_id" else rows[name])
        rounded = _matching(texts.filter(pc.match_substring(texts, "+")), ROUNDED)
        if rounded:
            raise Refused(
                f'a spreadsheet has rounded the ids in "{headers.get(name, name)}" to the form 1,23457E+13, first on '
                f"line {rows.line[rows[name].isin(rounded).idxmax()]}; they would merge patients or appointments. "
                "Export again with that column as text."
            )
    ids, header = rows.patient_id.cat.categories, headers.get("patient_id", "")
    if (
        fold(header) in ("paciente", "patient", "pacient", "utente", "doente")
        and ids.str.contains(r"\d").sum() < len(ids) / 2
    ):
        raise Refused(
            f'"{header}" holds names, and namesakes would merge. Add the record number to the '
            'export, or name its column under [source.columns]: patient_id = "<its header>".'
        )
