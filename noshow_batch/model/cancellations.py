"""Which cancellations count as no-shows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from noshow_batch.arrays import Array
from noshow_batch.exports import words
from noshow_batch.vocabulary import CANCELLED, split_words


def are_late(rows: pd.DataFrame, hours: float, hospital_words: Iterable[str]) -> Array:
    """The patient's own, with less notice than that."""
    late = (rows.status == CANCELLED) & (rows.starts_at - rows.cancelled_at <= pd.Timedelta(hours=hours))
    reasons = rows.cancel_reason[late].dropna().unique()
    hospitals = [reason for reason in reasons if is_the_hospitals(reason, hospital_words)]
    return np.asarray(late & ~rows.cancel_reason.isin(hospitals))


def is_the_hospitals(reason: str, hospital_words: Iterable[str]) -> bool:
    """The analyst's own words come first."""
    if _has_any(reason, hospital_words):
        return True
    return _has_any(reason, words.CANCELLATIONS["hospital"]) and not _has_any(reason, words.CANCELLATIONS["patient"])


def _has_any(text: str, phrases: Iterable[str]) -> bool:
    spaced = f" {' '.join(split_words(text))} "
    return any(f" {' '.join(split_words(phrase))} " in spaced for phrase in phrases)
