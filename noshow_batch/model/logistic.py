"""Logistic regression in NumPy.

A feature matrix has one row per feature and one column per appointment, so that each feature is
contiguous. It is standardised a block at a time, which keeps the work in the cache and makes no copy.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from noshow_batch import parallel
from noshow_batch.arrays import Array

BLOCK = 16384
CONVERGED = 1e-9  # how far from its minimum the mean loss may be before the last step
NEAR = 1e-5  # so close to the minimum that the Hessian will not change,
ROUNDING = 1e-7  # and that a step's gain may be lost in this much rounding
MOST_HALVINGS = 30
RIDGE = 1e-6  # with no penalty at all, separable or collinear data has no single optimum


def sigmoid(z: Array) -> Array:
    small = np.exp(-np.abs(z))
    return np.asarray(np.where(z >= 0, 1, small) / (1 + small))


def log_losses(z: Array, y: Array) -> Array:
    """Each row's loss, from its log odds."""
    return np.asarray(np.maximum(z, 0) - y * z + np.log1p(np.exp(-np.abs(z))))


@dataclass(frozen=True)
class Scaler:
    """A missing value (NaN) counts as the mean, and a constant feature becomes zero."""

    mean: Array
    std: Array

    @classmethod
    def fit(cls, x: Array, least_std: float = 0.0) -> "Scaler":
        def measure(values: Array) -> tuple[float, float]:
            if np.isnan(total := values.sum()):
                values = values[~np.isnan(values)]
                total = values.sum()
            if not len(values):
                return 0, 1
            mean = total / len(values)
            spread = np.sqrt(np.vdot(centred := values - mean, centred) / len(values))
            return mean, max(spread, least_std) if spread > 1e-5 * max(1, abs(mean)) else 1

        measures = parallel.for_each(measure, x, x.shape[1])
        return cls(*np.array(measures, np.float64).reshape(-1, 2).T)

    def apply(self, x: Array) -> Array:
        z = x - self.mean.astype(x.dtype)[:, None]
        z *= (1 / self.std).astype(x.dtype)[:, None]
        np.copyto(z, 0, where=np.isnan(z))
        return np.asarray(z)


@dataclass(frozen=True)
class Fit:
    scaler: Scaler
    weights: Array
    bias: float
    losses: tuple[float, ...] = ()  # the mean loss at the start and after each step
    converged: bool = True

    @property
    def odds_ratios(self) -> Array:
        return np.asarray(np.exp(self.weights.clip(max=700)))  # any more would overflow

    def log_odds(self, x: Array) -> Array:
        parts = [self.weights @ self.scaler.apply(x[:, rows].astype(np.float64)) for rows in _blocks(x.shape[1])]
        return np.asarray(np.concatenate([np.zeros(0), *parts]) + self.bias)

    def probabilities(self, x: Array) -> Array:
        return sigmoid(self.log_odds(x))

    def rescaled(self, scaler: Scaler) -> Array:
        """The weights and bias that give the same predictions behind another scaler."""
        per_unit = self.weights / self.scaler.std
        return np.append(per_unit * scaler.std, self.bias + per_unit @ (scaler.mean - self.scaler.mean))


@dataclass(frozen=True)
class Point:
    """The objective at `theta`: the weights, then the bias."""

    theta: Array
    loss: float
    gradient: Array
    hessian: Array

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.gradient).all() and np.isfinite(self.hessian).all())

    def newton_step(self) -> Array:
        return -np.linalg.solve(self.hessian, self.gradient)

    def promised_gain(self, step: Array) -> float:
        return -float(self.gradient @ step) / 2


class Objective:
    """(Weighted sum of log losses + l2 / 2 * |weights|^2) / total weight. The bias comes last, unpenalised."""

    def __init__(
        self, x: Array, y: Array, l2: float = 0.0, row_weights: Array | None = None, least_std: float = 0.0
    ) -> None:
        self.x, self.y, self.scaler = x, y.astype(x.dtype), Scaler.fit(x, least_std)
        self.row_weights = np.ones(len(y), x.dtype) if row_weights is None else row_weights.astype(x.dtype)
        self.total = float(self.row_weights.sum(dtype=np.float64))
        self.l2 = l2

    @property
    def penalty(self) -> Array:
        return np.append(np.full(len(self.x), max(self.l2, RIDGE)), 0)

    def with_l2(self, l2: float) -> "Objective":
        other = copy(self)
        other.l2 = l2
        return other

    def evaluate(self, theta: Array, *, curvature: bool = False) -> Point:
        """The Hessian, which costs most, is complete only with `curvature`."""
        parts = parallel.for_each(lambda rows: self._sums(theta, rows, curvature), _blocks(len(self.y)), len(self.y))
        loss = sum((part.loss for part in parts), 0.5 * float(self.penalty @ theta**2))
        gradient = sum((part.gradient for part in parts), self.penalty * theta)
        hessian = sum((part.hessian for part in parts), np.diag(np.maximum(self.penalty, RIDGE)))
        return Point(theta, loss / self.total, gradient / self.total, hessian / self.total)

    def _sums(self, theta: Array, rows: slice, curvature: bool) -> Point:
        """Over some rows, with no penalty."""
        x, y, share = self.scaler.apply(self.x[:, rows]), self.y[rows], self.row_weights[rows]
        z = theta[:-1].astype(x.dtype) @ x + x.dtype.type(theta[-1])
        p = sigmoid(z)
        residual = share * (p - y)
        gradient, hessian = np.append(x @ residual, residual.sum()), np.zeros((len(theta), len(theta)))
        if curvature:
            root = np.sqrt(share * p * (1 - p))
            x *= root
            hessian[:-1, :-1] = x @ x.T
            hessian[-1] = hessian[:, -1] = np.append(x @ root, root @ root)
        return Point(theta, float((share * log_losses(z, y)).sum(dtype=np.float64)), gradient, hessian)

    def fit(self, theta: Array, losses: list[float], *, converged: bool) -> Fit:
        return Fit(self.scaler, theta[:-1], float(theta[-1]), tuple(losses), converged)


def newton(objective: Objective, start: Fit | None = None, max_steps: int = 60) -> Fit:
    """Damped Newton: find a step, stop if it promises nothing, else shorten it until it helps."""
    point = _starting_point(objective, start)
    losses = [point.loss]
    for _ in range(max_steps):
        if not point.is_finite:
            break
        step = point.newton_step()
        if abs(point.promised_gain(step)) < CONVERGED:
            return objective.fit(point.theta + step, losses, converged=True)
        better = _line_search(objective, point, step)
        if better is None:
            break
        point = better
        losses.append(point.loss)
    return objective.fit(point.theta, losses, converged=False)


def gradient_descent(objective: Objective, rate: float = 0.1, steps: int = 3000) -> Fit:
    """Batch gradient descent from zero."""
    theta, losses = np.zeros(len(objective.penalty)), []
    for _ in range(steps):
        point = objective.evaluate(theta)
        losses.append(point.loss)
        theta = theta - rate * point.gradient
    end = objective.evaluate(theta, curvature=True)
    return objective.fit(theta, [*losses, end.loss], converged=end.promised_gain(end.newton_step()) < 1e-3)


def _starting_point(objective: Objective, start: Fit | None) -> Point:
    """An earlier fit, unless it is worse than knowing nothing."""
    if start:
        point = objective.evaluate(start.rescaled(objective.scaler), curvature=True)
        if point.loss < np.log(2):
            return point
    return objective.evaluate(np.zeros(len(objective.penalty)), curvature=True)


def _line_search(objective: Objective, point: Point, step: Array) -> Point | None:
    """Halve the step until the loss does not rise."""
    near = 0 < point.promised_gain(step) < NEAR
    allowed_loss = point.loss + ROUNDING if near else point.loss
    for length in 0.5 ** np.arange(MOST_HALVINGS):
        tried = objective.evaluate(point.theta + length * step, curvature=not near)
        if tried.loss <= allowed_loss:
            return replace(tried, hessian=point.hessian) if near else tried
    return None


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))
