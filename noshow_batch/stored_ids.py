"""Appointments' ids as they are stored. Each is unique there, though an export may share one out, or have none."""

import pandas as pd
import pyarrow as pa

DERIVED = "~"  # starts an id that we made
NUMBER = "#"  # and the row's own `id`, ends one that another appointment holds
START = "@"  # and its start, ends that of an outcome whose id was booked again
ANY_ENDING = f"[{NUMBER}{START}]"
_NUMBERED = rf"{NUMBER}\d+$"
_DATED = rf"{START}\d{{4}}-\d\d-\d\d( [\d:]{{8}})?$"


def derived(patient_ids: pd.Series, starts: pd.Series, specialties: pd.Series) -> pd.Series:
    return DERIVED + patient_ids.astype("str") + "|" + _as_text(starts) + "|" + specialties.astype("str")


def is_derived(ids: pd.Series) -> pd.Series:
    return ids.str.startswith(DERIVED)


def numbered(ids: pd.Series, numbers: pd.Series) -> pd.Series:
    return ids.astype("str") + NUMBER + numbers.astype("int64").astype("str")


def dated(ids: pd.Series, starts: pd.Series) -> pd.Series:
    return ids + START + _as_text(starts)


def given(stored: pd.DataFrame) -> pd.Series:
    """The ids as exports give them. A hospital's own may end in a number too, but not in its row's."""
    ids = stored.appointment_id
    odd = stored[ids.str.contains(NUMBER, regex=False) | ids.str.contains(START, regex=False)]
    if odd.empty:
        return ids
    bare = odd.appointment_id.str.replace(f"{_NUMBERED}|{_DATED}", "", regex=True)
    is_ours = ~odd.appointment_id.str.contains(_NUMBERED) | (odd.appointment_id == numbered(bare, odd.id))
    return ids.mask(is_ours.reindex(ids.index, fill_value=False), bare)


def _as_text(moments: pd.Series) -> pd.Series:
    return pa.array(moments).cast(pa.timestamp("s")).cast(pa.string()).to_pandas().set_axis(moments.index)
