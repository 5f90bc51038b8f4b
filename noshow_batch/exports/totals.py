"""Whether `previous_no_shows` is as of each appointment, or the patient's total on the day of export."""

import numpy as np
from numpy.typing import NDArray

from noshow_batch.arrays import Mask

ENOUGH_NO_SHOWS = 30
STRAY_SHARE = 0.02
NOTE = (
    "previous_no_shows is hardly ever 0 on a no-show, so it is a total on the day of export. "
    "It was left empty, and the model uses stored history instead"
)


def is_total_at_export(previous_no_shows: NDArray[np.float32], missed: Mask) -> bool | None:
    """A total includes the appointment itself, and so gives its outcome away. None if there are too few to tell."""
    counts = previous_no_shows[missed & ~np.isnan(previous_no_shows)]
    return bool((counts == 0).mean() < STRAY_SHARE) if len(counts) >= ENOUGH_NO_SHOWS else None
