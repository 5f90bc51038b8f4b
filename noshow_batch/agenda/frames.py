"""Comparing and mixing frames that hold the same columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from noshow_batch.arrays import Mask


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for categories, so that values can pass between frames."""
    return pd.DataFrame({name: plain_values(column.array) for name, column in frame.items()}, frame.index)


def plain_values(values: ExtensionArray) -> ExtensionArray:
    if isinstance(values, pd.Categorical):
        return values.categories.array.astype("str").take(values.codes, allow_fill=True)
    return values


def differ(old: pd.DataFrame, new: pd.DataFrame, columns: Iterable[str]) -> Mask:
    """For each row of two frames with the same index. Two blanks are alike."""
    differs = np.zeros(len(old), bool)
    for name in columns if len(old) else ():
        before, after = old[name].array, new[name].array
        differs |= np.asarray(before != after) & ~(before.isna() & after.isna())
    return differs


def stacked(*frames: pd.DataFrame) -> pd.DataFrame:
    """One under another. An empty one is left out, as its types could spoil the others'."""
    filled = [frame for frame in frames if len(frame)]
    return pd.concat(filled) if filled else frames[0]
