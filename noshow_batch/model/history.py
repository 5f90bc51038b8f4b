"""The stored history as the model sees it: the one way to features for training, scoring and backtests."""

from datetime import date
from functools import cached_property

import numpy as np

from noshow_batch.model import facts, features
from noshow_batch.model.logistic import Array
from noshow_batch.model.timeline import Timeline, day_number
from noshow_batch.model.training import Examples, Model


class History:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline

    @cached_property
    def facts(self) -> facts.Facts:
        return facts.describe(self.timeline)

    def example_rows(self, before: date = date.max) -> Array:
        return np.flatnonzero(self.timeline.examples & (self.timeline.day < day_number(before)))

    def examples(self, recipe: str, before: date = date.max) -> Examples:
        rows = self.example_rows(before)
        return Examples(features.matrix(recipe, self.facts, rows), self.timeline.missed[rows], self.timeline.day[rows])

    def uncalled(self, recipe: str, rows: Array) -> Array:
        return features.uncalled(recipe, features.matrix(recipe, self.facts, rows))

    def risks(self, model: Model, rows: Array) -> Array:
        """The probability of a no-show if nobody phones."""
        return model.fit.probabilities(self.uncalled(model.recipe, rows))
