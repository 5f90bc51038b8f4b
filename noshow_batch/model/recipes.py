"""The recipes. Each says all that there is to say about how one kind of model is made."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from noshow_batch import parallel
from noshow_batch.arrays import Array
from noshow_batch.model.examples import Examples, Split, newest_days, random_quarter
from noshow_batch.model.facts import Facts
from noshow_batch.model.features import FEATURES
from noshow_batch.model.logistic import Objective
from noshow_batch.vocabulary import RecipeName, Solver

PIECE_ROWS = 32768  # few enough to stay in the cache
OLDEST_IN_HALF_LIVES = 30  # older outcomes count as this old, so that no weight reaches zero


@dataclass(frozen=True)
class Recipe:
    name: RecipeName
    features: tuple[str, ...]
    precision: type[np.floating]
    solver: Solver
    split: Callable[[Examples], Split]
    held_out: str  # how to word the rows that it is measured on
    l2_choices: tuple[float, ...]
    memory_days: int | None  # an outcome's weight halves in this time
    least_std: float  # a feature that has barely varied would be magnified without limit once it does
    refitted: bool  # on every outcome, once it has been measured
    judged: bool  # against the current model and the base rate, before it may be used

    def __str__(self) -> str:
        return self.name

    def matrix(self, facts: Facts, rows: Array) -> Array:
        """The features of the chosen rows."""
        x = np.empty((len(self.features), len(rows)), self.precision)

        def fill(start: int) -> None:
            piece = slice(start, start + PIECE_ROWS)
            chosen = {name: values[rows[piece]] for name, values in facts.items()}
            for number, name in enumerate(self.features):
                x[number, piece] = FEATURES[name].value(chosen)

        parallel.for_each(fill, range(0, len(rows), PIECE_ROWS), len(rows))
        return x

    def uncalled(self, x: Array) -> Array:
        """The same appointments if nobody phoned them: that is the risk that decides whom to phone."""
        if "reached" in self.features:
            x = x.copy()
            x[self.features.index("reached")] = 0
        return x

    def described(self, given: Facts) -> Array:
        """One appointment of which only some facts are given. The others count as average."""
        facts = defaultdict(lambda: np.array([np.nan]), given)
        return self.uncalled(np.array([FEATURES[name].value(facts) for name in self.features]))

    def objective(self, examples: Examples, l2: float) -> Objective:
        return Objective(examples.x, examples.y, l2, self.row_weights(examples), self.least_std)

    def row_weights(self, examples: Examples) -> Array | None:
        if self.memory_days is None or examples.days is None:
            return None
        age = (examples.days[-1] - examples.days).astype(np.float32)
        return np.asarray(np.exp2(-np.minimum(age / self.memory_days, OLDEST_IN_HALF_LIVES)))


HISTORY = Recipe(
    name=RecipeName.history,
    features=(
        "age",
        "age_to_5",
        "age_to_18",
        "age_from_65",
        "distance_to_100_km",
        "hour",
        "hour_from_16",
        "first_visit",
        "days_since_last_to_365",
        "previous_no_shows_to_6",
        "patient_rate",
        "patient_visits",
        "course_rate",
        "course_visits",
        "clinic_rate",
        "session_rate",
        "log_lead_days",
        "lead_days_to_7",
        "lead_days_30_to_90",
        "lead_by_age",
        "seen_since_booking",
        "booked_hour",
        "booked_hour_to_9",
        "same_day",
        "same_day_and_specialty",
        "reminded_share",
        "reached",
    ),
    precision=np.float32,  # it halves the memory
    solver=Solver.newton,
    split=newest_days,
    held_out="{from} to {to}",
    l2_choices=(3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0),
    memory_days=180,
    least_std=0.2,
    refitted=True,
    judged=True,
)
COURSES = replace(
    HISTORY,
    name=RecipeName.courses,
    features=(
        *HISTORY.features,
        "missed_last",
        "missed_last_two",
        "misses_lately",
        "cancelled_lately",
        "visit_type_rate",
        "clinician_rate",
        "location_rate",
        "site_rate",
        "groups_after_a_miss",
        "weekday_rate",
    ),
    memory_days=365,
)
PILOT = Recipe(
    name=RecipeName.pilot,
    features=("age", "days_since_last", "distance_km", "hour", "first_visit", "previous_no_shows"),
    precision=np.float64,  # its published figures need it
    solver=Solver.gradient_descent,
    split=random_quarter,
    held_out="a random quarter",
    l2_choices=(0.0,),
    memory_days=None,
    least_std=0.0,
    refitted=False,
    judged=False,
)
RECIPES: dict[str, Recipe] = {recipe.name: recipe for recipe in (COURSES, HISTORY, PILOT)}
