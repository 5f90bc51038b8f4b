"""Comparing and mixing frames that hold the same columns."""

import numpy as np
import pandas as pd


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for categories, so that values can pass between frames."""
    columns = {name: column.array for name, column in frame.items()}
    for name, values in columns.items():
        if isinstance(values, pd.Categorical):
            columns[name] = values.categories.array.astype("str").take(values.codes, allow_fill=True)
    return pd.DataFrame(columns, frame.index)


def differ(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """For each row of two frames with the same index. Two blanks are alike."""
    differs = np.zeros(len(old), bool)
    for name in old.columns if len(old) else ():
        before, after = old[name].array, new[name].array
        differs |= np.asarray(before != after) & ~(before.isna() & after.isna())
    return pd.Series(differs, old.index)


def stacked(*frames: pd.DataFrame) -> pd.DataFrame:
    """One under another. An empty one is left out, as its types could spoil the others'."""
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1])
