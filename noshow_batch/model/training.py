"""From examples to a model, with its evaluation and the verdict on whether it may be used."""

from dataclasses import asdict, dataclass, field
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from noshow_batch.model import metrics
from noshow_batch.model.logistic import Array, Fit, Objective, gradient_descent, log_losses, newton
from noshow_batch.model.timeline import day_number, to_date

MIN_OUTCOMES, MIN_OF_EACH = 200, 20
MEMORY_DAYS = 180  # an outcome's weight halves in this time
# A feature that has barely varied, as with the first few calls, would be magnified without limit once it does.
LEAST_STD = 0.2
HELD_OUT_DAYS, HELD_OUT_ROWS = 28, 2000
L2_CHOICES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
FOLDS, SEARCH_ROWS, SEARCH_GROWTH = 4, 50_000, 1.25
PATIENCE_DAYS = 14  # how long a current model is preferred to a candidate that loses to the base rate
THRESHOLDS = (0.5, 0.4, 0.3, 0.2)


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


@dataclass(frozen=True)
class Model:
    recipe: str
    solver: str
    fit: Fit
    l2: float
    row_count: int
    trained_from: date | None
    trained_to: date | None
    metrics: dict[str, Any] = field(default_factory=dict)
    rejection: str | None = None


def train(recipe: str, solver: str | None, examples: Examples, current: Model | None) -> Model:
    """`current` is the model in use: the start of the search, and the one to beat."""
    solver = solver or default_solver(recipe)
    learn, test = (examples[rows] for rows in split(recipe, examples))
    if recipe == "pilot":
        l2, rejection = 0.0, None
        fit = trial = _solve(solver, Objective(learn.x, learn.y))
    else:
        current = current if current and current.recipe == recipe else None
        same_search = current and _search_end(current.row_count) == _search_end(len(examples))
        l2 = current.l2 if current and same_search else choose_l2(examples[: _search_end(len(examples))])
        fit = _solve(solver, objective(examples, l2), current.fit if current else None)
        trial = newton(objective(learn, l2), fit)  # the start only saves steps: the optimum is the same
        rejection = _judge(trial, l2, examples, len(learn), current)
    if not (fit.converged and trial.converged):
        rejection = "the fit did not converge"
    first, last = (None, None) if examples.days is None else map(to_date, examples.days[[0, -1]])
    return Model(recipe, solver, fit, l2, len(examples), first, last, _evaluate(trial, test), rejection)


def default_solver(recipe: str) -> str:
    return "gradient-descent" if recipe == "pilot" else "newton"


def split(recipe: str, examples: Examples) -> tuple[slice | Array, slice | Array]:
    """Rows to fit on, and rows to be measured on."""
    count = len(examples)
    if recipe == "pilot":
        from sklearn.model_selection import train_test_split

        learn, test = train_test_split(np.arange(count), test_size=0.25, random_state=42, stratify=examples.y)
        return learn, test
    assert examples.days is not None
    cut = max(min(examples.before(examples.days[-1] - HELD_OUT_DAYS + 1), count - HELD_OUT_ROWS), count * 3 // 4)
    whole_days = examples.before(examples.days[cut])
    cut = whole_days if whole_days >= count // 2 else cut
    return slice(cut), slice(cut, None)


def refit(model: Model, examples: Examples) -> Fit:
    """The model's own method on other rows, from zero."""
    goal = Objective(examples.x, examples.y) if model.recipe == "pilot" else objective(examples, model.l2)
    return _solve(model.solver, goal)


def choose_l2(examples: Examples) -> float:
    """K-fold cross-validation in time order: each fold is predicted from the rows before it."""
    examples = examples[-SEARCH_ROWS:]
    edges = np.linspace(len(examples) // 2, len(examples), FOLDS + 1).astype(int)
    losses = np.zeros(len(L2_CHOICES))
    for start, end in pairwise(edges):
        fit, fold, goal = None, examples[start:end], objective(examples[:start], 0)
        for number, l2 in enumerate(L2_CHOICES):
            goal.penalty[:-1] = l2
            fit = newton(goal, fit)
            losses[number] += log_losses(fit.log_odds(fold.x), fold.y).sum()
    return L2_CHOICES[losses.argmin()]


def _solve(solver: str, goal: Objective, start: Fit | None = None) -> Fit:
    return newton(goal, start) if solver == "newton" else gradient_descent(goal)


def _search_end(count: int) -> int:
    """The search sees the history as it was when it last grew by a quarter, so most nights need none."""
    return int(SEARCH_GROWTH ** np.floor(np.log(count) / np.log(SEARCH_GROWTH)))


def objective(examples: Examples, l2: float) -> Objective:
    assert examples.days is not None
    age = (examples.days[-1] - examples.days).astype(np.float32)
    return Objective(examples.x, examples.y, l2, np.exp2(-np.minimum(age / MEMORY_DAYS, 30)), LEAST_STD)


def _judge(trial: Fit, l2: float, examples: Examples, cut: int, current: Model | None) -> str | None:
    """Why the candidate must not be used, if so. Both sides are compared on days that neither has seen."""
    assert examples.days is not None
    if current and current.trained_to:
        last_known = day_number(current.trained_to)
        start = max(cut, examples.before(last_known + 1))
        unseen = examples[start:]
        theirs = current.fit.log_odds(unseen.x)
        if _clearly_worse(trial.log_odds(unseen.x), theirs, unseen.y):
            # The current model has seen later days than the trial. Allow the candidate as many.
            even = newton(objective(examples[:start], l2), trial)
            if _clearly_worse(even.log_odds(unseen.x), theirs, unseen.y):
                return f"it is clearly worse than the current model on the {len(unseen):,} newest outcomes"
        if examples.days[-1] - last_known > PATIENCE_DAYS:
            return None  # the clinic has changed, and the old model is no better
    test, rate = examples[cut:], (examples.y[:cut].sum() + 1) / (cut + 2)
    if _clearly_worse(trial.log_odds(test.x), np.full(len(test), np.log(rate / (1 - rate))), test.y):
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
