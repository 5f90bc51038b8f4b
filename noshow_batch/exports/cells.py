"""Reading an export's column by its kind. Kinds that depend on more than their own cells are read apart."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from noshow_batch.arrays import Mask
from noshow_batch.columns import Column, Kind
from noshow_batch.exports import texts, values

KINDS = (Kind.ID, Kind.WORD, Kind.NAME, Kind.PHONE, Kind.WHOLE, Kind.AGE, Kind.DECIMAL, Kind.YES_NO)


class Typed(NamedTuple):
    values: Any
    unreadable: Mask | None = None  # the rows whose cell is not blank, and was left missing


def read(column: Column, parts: list[pa.ChunkedArray]) -> Typed:
    """`parts` are the export's columns that make up this one."""
    match column.kind:
        case Kind.ID:
            return Typed(texts.ids(parts[0]))
        case Kind.WORD:
            return Typed(values.words(parts[0]))
        case Kind.NAME:
            return Typed(texts.names(parts))
        case Kind.PHONE:
            return Typed(*texts.phones(parts))
        case Kind.WHOLE:
            return _numbers(parts[0], partial(values.number, most=column.limit), "float32")
        case Kind.AGE:
            return _numbers(parts[0], partial(values.age, most=column.limit), "float32")
        case Kind.DECIMAL:
            return _numbers(parts[0], partial(values.number, most=column.limit, whole=False), "float64")
        case Kind.YES_NO:
            return _numbers(parts[0], values.yes_no, "float32")
    raise ValueError(column.kind)


def _numbers(cells: pa.ChunkedArray, read_one: Any, dtype: str) -> Typed:
    words = values.words(cells, values.EMPTY)
    numbers = values.convert(words, read_one, dtype)
    return Typed(numbers, np.isnan(numbers) & (words.codes >= 0))
