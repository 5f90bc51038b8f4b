"""Reading ids, text, numbers and yes/no from cells. Each distinct cell is read once."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noshow_batch.arrays import Array
from noshow_batch.vocabulary import fold, unaccented

YES = frozenset({"1", "si", "s", "yes", "y", "true", "t", "verdadero", "v", "x", "sim"})
NO = frozenset({"0", "no", "n", "false", "f", "falso", "nao", "non"})
EMPTY = ("", "NULL", "\\N")
NOTHING = (*EMPTY, "null", "Null", "N/A", "n/a", "NA", "N/D", "n/d", "NaN", "nan", "None", "-")
UNKNOWN = (*NOTHING, "?")
ERROR = r"^#(?:#+|N/[AD]|[¡¿]?[A-ZÁ_]{3,}[!?]|[¡¿]?DIV/0!|GETTING_DATA)$"  # a spreadsheet's


def distinct(cells: pa.ChunkedArray | pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct cells, and each row's place among them."""
    coded = pc.dictionary_encode(cells.fill_null("") if cells.null_count else cells)
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return coded.dictionary, coded.indices.to_numpy()


def tidy(cells: pa.Array) -> pa.Array:
    """Without control characters, stray spaces, or the quotes that keep Excel from eating zeros."""
    untidy = pc.invert(pc.utf8_is_alnum(cells))
    if not untidy.true_count:
        return cells
    spaced = pc.replace_substring_regex(
        cells.filter(untidy), r"[\pZ\p{Cc}\x{FEFF}\x{200B}]{2,}|[^\PZ ]|[\p{Cc}\x{FEFF}\x{200B}]", " "
    )
    bare = pc.replace_substring_regex(
        pc.utf8_trim_whitespace(spaced), r"""^=?"([^"]*)"$|^'(\d+)$|^(\d+)[.,]00?$""", r"\1\2\3"
    )
    return pc.replace_with_mask(cells, untidy, bare)


def blank_to_null(cells: pa.Array, blanks: tuple[str, ...] | None = None) -> pa.Array:
    """By default, whatever says that the value is not known: errors too, for columns that can do without it."""
    is_blank = pc.is_in(cells, pa.array(UNKNOWN if blanks is None else blanks, pa.string()))
    if blanks is None and pc.any(pc.starts_with(cells, "#")).as_py():
        is_blank = pc.or_(is_blank, pc.match_substring_regex(cells, ERROR))
    return pc.if_else(is_blank, None, cells)


def words(cells: pa.ChunkedArray, blanks: tuple[str, ...] | None = None) -> pd.Categorical:
    texts, places = distinct(cells)
    coded = blank_to_null(tidy(texts), blanks).dictionary_encode()
    categories = pd.Index(pd.array(coded.dictionary, dtype="str"))
    return pd.Categorical.from_codes(coded.indices.fill_null(-1).to_numpy()[places], categories, validate=False)


def convert(column: pd.Categorical, read: Callable[[str], Any], dtype: str = "float64") -> Array:
    """`read` of each row's word. None, and a blank, become NaN."""
    return np.asarray(np.array([*map(read, column.categories.tolist()), None], dtype)[column.codes])


def rename(column: pd.Categorical, read: Callable[[str], str | None]) -> pd.Categorical:
    """`read` of each row's word, as words again."""
    renamed = pd.Categorical(pd.array([*map(read, column.categories.tolist()), None], dtype="str"))
    return renamed[column.codes]


def yes_no(text: str) -> bool | None:
    word = fold(text)
    return True if word in YES else False if word in NO else None


def number(text: str, most: float, *, whole: bool = True) -> float | None:
    """From 0 to `most`, with a decimal point or comma and perhaps a unit. A whole one may mark its thousands."""
    plain = unicodedata.normalize("NFKC", text).lower()
    match = re.fullmatch(
        r"\+?(\d*)(?:[.,](\d+))?(e[-+]?\d+)? ?(km|años?|anys?|anos?|a|years?|y|d[ií]as?|days?)?", plain
    )
    if not match or not (match[1] or match[2]):
        return None
    units, decimals, exponent, _ = match.groups("")
    marks_thousands = whole and len(decimals) == 3 and int(decimals) and not exponent and most > 1000
    value = float(units + decimals if marks_thousands else f"{units or 0}.{decimals}{exponent}")
    return None if value > most else int(value) if whole else value


def age(text: str, most: float) -> float | None:
    """In whole years, though an infant's is given in days, weeks or months."""
    a_year = {"d": 365, "s": 52, "w": 52, "m": 12}
    plain = unaccented(text)
    if young := re.fullmatch(r"(\d+) ?(d|dias?|dies|days?|s|sem|semanas?|weeks?|m|mes|meses|mesos|months?)\.?", plain):
        return number(str(int(young[1]) // a_year[young[2][0]]), most)
    years_and_months = re.fullmatch(r"(\d+) ?(?:a|anos?|y|years?),? ?(?:y )?\d+ ?m[a-z]*\.?", plain)
    return number(years_and_months[1] if years_and_months else text, most)


def meaning_of_m(column: pd.Categorical) -> str | None:
    """M is mujer beside H or V, and male beside F. Alone it proves nothing."""
    letters = set(map(fold, column.categories))
    return "F" if letters & {"h", "v"} else "M" if "f" in letters else None


def sex(column: pd.Categorical, m_means: str) -> pd.Categorical:
    """F or M."""
    meanings = dict.fromkeys(
        ["f", "d", "female", "mujer", "dona", "muller", "mulher", "femenino", "femeni", "feminino", "woman"], "F"
    )
    meanings |= dict.fromkeys(
        ["male", "h", "hombre", "home", "homem", "masculi", "v", "varon", "masculino", "man"], "M"
    )
    meanings["m"] = m_means
    return rename(column, lambda text: meanings.get(fold(text)))
