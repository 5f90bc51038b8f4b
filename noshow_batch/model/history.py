"""The stored history as the model sees it: the one way to features for training, scoring and backtests."""

from datetime import date
from functools import cached_property

import numpy as np

from noshow_batch import memory
from noshow_batch.arrays import Array
from noshow_batch.model import facts
from noshow_batch.model.examples import Examples
from noshow_batch.model.facts import Facts
from noshow_batch.model.fitting import Model
from noshow_batch.model.recipes import Recipe
from noshow_batch.model.timeline import Timeline, day_number

MOST_EXAMPLES = 1_000_000  # more would not move a few dozen weights, and would only take memory
GOLDEN = 2654435769  # 2**32 over the golden ratio: ids times this are spread evenly, whatever their pattern


class History:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline

    @cached_property
    def facts(self) -> Facts:
        """Of the rows that the timeline is asked about."""
        described = facts.describe(self.timeline)
        memory.give_back(len(self.timeline.day))
        return described

    def facts_of(self, rows: Array) -> Facts:
        places = self.timeline.places(rows)
        return {name: values[places] for name, values in self.facts.items()}

    def outcome_rows(self, before: date = date.max) -> Array:
        return np.flatnonzero(self.timeline.examples & (self.timeline.day < day_number(before)))

    def example_rows(self, before: date = date.max) -> Array:
        """Every outcome or, in a very large history, an even sample that changes little from night to night."""
        rows = self.outcome_rows(before)
        if len(rows) <= MOST_EXAMPLES:
            return rows
        draws = self.timeline.rows.id.to_numpy()[rows].astype(np.uint32) * np.uint32(GOLDEN)
        return np.asarray(rows[draws < MOST_EXAMPLES * 2**32 // len(rows)])

    def examples(self, recipe: Recipe, before: date = date.max) -> Examples:
        rows = self.example_rows(before)
        return Examples(self._matrix(recipe, rows), self.timeline.missed[rows], self.timeline.day[rows])

    def uncalled(self, recipe: Recipe, rows: Array) -> Array:
        return recipe.uncalled(self._matrix(recipe, rows))

    def risks(self, model: Model, rows: Array) -> Array:
        """The probability of a no-show if nobody phones."""
        return model.fit.probabilities(self.uncalled(model.recipe, rows))

    def for_one_night(self, run_date: date, days_back: int) -> "History":
        """It describes only what that night learns from, and the appointments from so many days before it."""
        if len(self.timeline.day) <= MOST_EXAMPLES * 1.5:  # too few would be left out to pay for the choosing
            return self
        wanted = self.timeline.day >= day_number(run_date) - days_back
        wanted[self.example_rows(run_date)] = True
        return History(self.timeline.asked_about(np.flatnonzero(wanted)))

    def _matrix(self, recipe: Recipe, rows: Array) -> Array:
        return recipe.matrix(self.facts, self.timeline.places(rows))
