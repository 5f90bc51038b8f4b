"""Reading do-not-call, deceased and cancelled cells. A cell that is not blank, and cannot be read, is a mark."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.exports import dates, deaths, senses, values, words
from noshow_batch.exports.senses import Sense
from noshow_batch.vocabulary import fold, split_words

CLEAR_YES = set(map(fold, words.MARKS["yes"] + words.STATUSES["cancelled"]))
ACTIVE = set(map(fold, words.MARKS["active"]))
CLEAR_NO = set(map(fold, words.MARKS["no"])) | ACTIVE


class Marks(NamedTuple):
    marked: Mask
    unclear: Mask  # marked only because the cell cannot be read


def read(cells: pa.ChunkedArray, years: range, sense: Sense) -> Marks:
    """`years` are those in which a mark can have been set. A date outside them stands for "no date"."""
    column = values.words(cells, values.NOTHING)
    texts = column.categories.tolist()
    is_date = _are_dates(texts, years)
    is_stand_in = _are_dates(texts, range(1, 10_000)) & ~is_date
    marked, unclear = np.zeros(len(texts) + 1, bool), np.zeros(len(texts) + 1, bool)
    read_answer = _state_is_a_death if sense == Sense.STATES else values.yes_no
    for place, text in enumerate(texts):
        answer = True if is_date[place] else read_answer(text)
        if answer is None and (is_stand_in[place] or _is_a_clear_no(text, sense)):
            continue
        if answer is None and sense == Sense.PERMISSION:
            answer = senses.answer(split_words(text))
        if answer is not None:
            marked[place] = answer != (sense == Sense.PERMISSION)
        else:
            marked[place], unclear[place] = True, fold(text) not in CLEAR_YES
    return Marks(marked[column.codes], unclear[column.codes])


def _state_is_a_death(text: str) -> bool | None:
    """None for a code: F and V may be false and true, or Fallecido and Vivo."""
    if fold(text) in ("f", "v", "t"):
        return None
    answer = values.yes_no(text)
    if answer is None and re.search(r"[^\W\d_]{4}", text):
        return deaths.is_the_patients(text)
    return answer


def _is_a_clear_no(text: str, sense: Sense) -> bool:
    """In words, such as `Vivo`."""
    if fold(text) in ACTIVE:  # under `Oposición`, it is the refusal that is active
        return sense != Sense.DENIAL
    return fold(text) in CLEAR_NO or bool(re.fullmatch(r"[-0/.:, ]+", text))


def _are_dates(texts: list[str], years: range) -> Mask:
    moments = dates.read(pa.chunked_array([texts], pa.string()), years)
    return np.asarray(~(np.isnan(moments.day_first) & np.isnan(moments.month_first)))[moments.places]
