"""From examples to a model, with its evaluation and the verdict on whether it may be used."""

from dataclasses import asdict, dataclass, field
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from noshow_batch.arrays import Array
from noshow_batch.model import metrics
from noshow_batch.model.examples import MIN_OF_EACH, Examples
from noshow_batch.model.logistic import Fit, gradient_descent, log_losses, newton
from noshow_batch.model.recipes import Recipe
from noshow_batch.model.timeline import day_number, to_date
from noshow_batch.vocabulary import Solver

FOLDS, SEARCH_ROWS, SEARCH_GROWTH = 4, 50_000, 1.25
PATIENCE_DAYS = 14  # how long a current model is preferred to a candidate that loses to the base rate
THRESHOLDS = (0.5, 0.4, 0.3, 0.2)


@dataclass(frozen=True)
class Model:
    recipe: Recipe  # with the features and the solver that this model was trained with
    fit: Fit
    l2: float
    row_count: int
    trained_from: date | None
    trained_to: date | None
    metrics: dict[str, Any] = field(default_factory=dict)
    rejection: str | None = None

    @property
    def solver(self) -> Solver:
        return self.recipe.solver


def train(recipe: Recipe, examples: Examples, current: Model | None) -> Model:
    """`current` is the model in use: the start of the search, and the one to beat."""
    if current and current.recipe.features != recipe.features:
        current = None
    split = recipe.split(examples)
    learn, test = examples[split.learn], examples[split.test]
    l2 = _penalty(recipe, examples, current)

    if recipe.refitted:
        fit = solve(recipe, examples, l2, current.fit if current else None)
        measured = newton(recipe.objective(learn, l2), fit)  # the start only saves steps: the optimum is the same
    else:
        fit = measured = solve(recipe, learn, l2)

    rejection = _judge(recipe, measured, l2, examples, len(learn), current) if recipe.judged else None
    if not (fit.converged and measured.converged):
        rejection = "the fit did not converge"
    first, last = (None, None) if examples.days is None else map(to_date, examples.days[[0, -1]])
    return Model(recipe, fit, l2, len(examples), first, last, _evaluate(measured, test), rejection)


def solve(recipe: Recipe, examples: Examples, l2: float, start: Fit | None = None) -> Fit:
    objective = recipe.objective(examples, l2)
    return newton(objective, start) if recipe.solver == Solver.newton else gradient_descent(objective)


def choose_l2(recipe: Recipe, examples: Examples) -> float:
    """K-fold cross-validation in time order: each fold is predicted from the rows before it."""
    examples = examples[-SEARCH_ROWS:]
    edges = np.linspace(len(examples) // 2, len(examples), FOLDS + 1).astype(int)
    losses = np.zeros(len(recipe.l2_choices))
    for start, end in pairwise(edges):
        fold, objective = examples[start:end], recipe.objective(examples[:start], 0)
        fit = None
        for number, l2 in enumerate(recipe.l2_choices):
            fit = newton(objective.with_l2(l2), fit)
            losses[number] += log_losses(fit.log_odds(fold.x), fold.y).sum()
    return recipe.l2_choices[losses.argmin()]


def _penalty(recipe: Recipe, examples: Examples, current: Model | None) -> float:
    if len(recipe.l2_choices) == 1:
        return recipe.l2_choices[0]
    searched = _search_end(len(examples))
    if current and _search_end(current.row_count) == searched:
        return current.l2
    return choose_l2(recipe, examples[:searched])


def _search_end(count: int) -> int:
    """The search sees the history as it was when it last grew by a quarter, so most nights need none."""
    return int(SEARCH_GROWTH ** np.floor(np.log(count) / np.log(SEARCH_GROWTH)))


def _judge(
    recipe: Recipe, candidate: Fit, l2: float, examples: Examples, cut: int, current: Model | None
) -> str | None:
    """Why the candidate, fitted on the examples before `cut`, must not be used, if so.

    Both sides are compared on days that neither has seen.
    """
    assert examples.days is not None
    if current and current.trained_to:
        last_known = day_number(current.trained_to)
        start = max(cut, examples.before(last_known + 1))
        unseen = examples[start:]
        theirs = current.fit.log_odds(unseen.x)
        if _clearly_worse(candidate.log_odds(unseen.x), theirs, unseen.y):
            # The current model has seen later days than the candidate. Allow the candidate as many.
            even = newton(recipe.objective(examples[:start], l2), candidate)
            if _clearly_worse(even.log_odds(unseen.x), theirs, unseen.y):
                return f"it is clearly worse than the current model on the {len(unseen):,} newest outcomes"
        if examples.days[-1] - last_known > PATIENCE_DAYS:
            return None  # the clinic has changed, and the old model is no better
    test = examples[cut:]
    rate = (examples.y[:cut].sum() + 1) / (cut + 2)
    if _clearly_worse(candidate.log_odds(test.x), np.full(len(test), np.log(rate / (1 - rate))), test.y):
        return f"it is clearly worse than the base rate on the {len(test):,} newest outcomes"
    return None


def _clearly_worse(ours: Array, theirs: Array, y: Array) -> bool:
    """By over 5% of the log loss, and by three standard errors."""
    if len(y) < MIN_OF_EACH:
        return False
    reference = log_losses(theirs, y)
    excess = log_losses(ours, y) - reference
    return bool(excess.mean() > max(0.05 * reference.mean(), 3 * excess.std() / np.sqrt(len(y))))


def _evaluate(fit: Fit, test: Examples) -> dict[str, Any]:
    p = fit.probabilities(test.x)
    tested = {} if test.days is None else {"from": str(to_date(test.days.min())), "to": str(to_date(test.days.max()))}
    confusions = [asdict(metrics.Confusion.at(threshold, test.y, p)) for threshold in THRESHOLDS]
    return metrics.summary(test.y, p) | tested | {"confusions": confusions}
