"""Reading do-not-call, deceased and cancelled cells. Whatever is not blank, and not a clear no, is a mark."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.exports import dates, names, values, words
from noshow_batch.vocabulary import fold

CLEAR_YES = set(map(fold, words.MARKS["yes"] + words.STATUSES["cancelled"]))
CLEAR_NO = set(map(fold, words.MARKS["no"]))
ALIVE = {"vivo", "viva", "alive"}


class Marks(NamedTuple):
    marked: Mask
    unclear: Mask  # marked only because the cell is no clear no


def read(cells: pa.ChunkedArray, years: range, header: str = "") -> Marks:
    """`years` are those in which a mark can have been set. A date outside them stands for "no date"."""
    column = values.words(cells, values.NOTHING)
    texts = column.categories.tolist()
    is_date = _are_dates(texts, years)
    is_stand_in = _are_dates(texts, range(1, 10_000)) & ~is_date
    marked, unclear = np.zeros(len(texts) + 1, bool), np.zeros(len(texts) + 1, bool)
    is_opposite = names.is_opposite(header)
    for place, text in enumerate(texts):
        answer = values.yes_no(text)
        is_no = answer is False or fold(text) in CLEAR_NO or is_stand_in[place] or re.fullmatch(r"[-0/.:, ]+", text)
        is_yes = answer is True or fold(text) in CLEAR_YES or is_date[place]
        if is_opposite:
            is_yes, is_no = answer is False, answer is True or fold(text) in ALIVE
        marked[place], unclear[place] = not is_no, not (is_no or is_yes)
    return Marks(marked[column.codes], unclear[column.codes])


def _are_dates(texts: list[str], years: range) -> Mask:
    moments = dates.read(pa.chunked_array([texts], pa.string()), years)
    return np.asarray(~(np.isnan(moments.day_first) & np.isnan(moments.month_first)))[moments.places]
