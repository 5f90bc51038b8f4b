"""Outcomes to learn from, and the two ways of holding some of them out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noshow_batch.arrays import Array

MIN_OUTCOMES, MIN_OF_EACH = 200, 20
HELD_OUT_DAYS, HELD_OUT_ROWS = 28, 2000


@dataclass(frozen=True)
class Examples:
    """In the order of their days. The pilot's own table has no days."""

    x: Array
    y: Array
    days: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Array) -> "Examples":
        return Examples(self.x[:, rows], self.y[rows], None if self.days is None else self.days[rows])

    def before(self, day: int) -> int:
        """How many lie before a day."""
        return len(self) if self.days is None else int(np.searchsorted(self.days, day))

    @property
    def enough(self) -> bool:
        return len(self) >= MIN_OUTCOMES and MIN_OF_EACH <= self.y.sum() <= len(self) - MIN_OF_EACH


class Split(NamedTuple):
    learn: slice | Array
    test: slice | Array


def random_quarter(examples: Examples) -> Split:
    from sklearn.model_selection import train_test_split  # it takes a second to import

    return Split(*train_test_split(np.arange(len(examples)), test_size=0.25, random_state=42, stratify=examples.y))


def newest_days(examples: Examples) -> Split:
    """The last weeks, or enough rows to measure on if that is more, but no more than about a quarter."""
    assert examples.days is not None
    count = len(examples)
    last_weeks = examples.before(examples.days[-1] - HELD_OUT_DAYS + 1)
    cut = max(min(last_weeks, count - HELD_OUT_ROWS), count * 3 // 4)
    start_of_that_day = examples.before(examples.days[cut])
    if start_of_that_day >= count // 2:
        cut = start_of_that_day
    return Split(slice(cut), slice(cut, None))
