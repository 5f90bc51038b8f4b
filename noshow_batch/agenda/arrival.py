"""An export as it comes, and what it is judged to be."""

from dataclasses import dataclass, field
from datetime import datetime

import pandas as pd

from noshow_batch.db.schema import Export
from noshow_batch.vocabulary import Standing


@dataclass(frozen=True)
class Arrival:
    """An export, and how it came."""

    export: Export
    standing: Standing  # that the settings give it: snapshot, changes or correction
    original: Export | None = None  # the last taking of the same bytes

    @property
    def unchanged(self) -> bool:
        """It is its feed's newest, saved again on a day when nothing had to change."""
        return self.original is not None and self.original.saved_at < self.export.saved_at


@dataclass(frozen=True)
class Judgement:
    standing: Standing
    feed: int | None
    saved_at: datetime
    replaces: list[int] = field(default_factory=list)  # the feeds whose bookings it should show
    confirms: bool = False  # an absence that it shares with the export before it is certain
    adds_only: bool = False  # it changes no stored value
    corrects_outcomes: bool = True
    taken_before: bool = False

    def overrules(self, changed_at: pd.Series) -> pd.Series:
        """Whether it may change rows that were last changed by exports saved at these times."""
        return (changed_at <= self.saved_at) & (not self.adds_only)

    @property
    def is_snapshot(self) -> bool:
        return self.standing in (Standing.snapshot, Standing.stranger)
