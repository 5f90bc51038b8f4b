"""Logistic regression in NumPy.

A feature matrix has one row per feature and one column per appointment, so that each feature is
contiguous. It is standardised a block at a time, which keeps the work in the cache and makes no copy.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BLOCK = 4096
CONVERGED = 1e-9  # how far from its minimum the mean loss may be before the last step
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
        mean, std = np.zeros(len(x)), np.ones(len(x))
        for number, values in enumerate(x):
            if np.isnan(total := values.sum()):
                values = values[~np.isnan(values)]
                total = values.sum()
            if len(values):
                mean[number] = centre = total / len(values)
                spread = np.sqrt(np.vdot(centred := values - centre, centred) / len(values))
                std[number] = max(spread, least_std) if spread > 1e-5 * max(1, abs(centre)) else 1
        return cls(mean, std)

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

    def log_odds(self, x: Array) -> Array:
        parts = [self.weights @ self.scaler.apply(x[:, rows].astype(np.float64)) for rows in _blocks(x.shape[1])]
        return np.asarray(np.concatenate([np.zeros(0), *parts]) + self.bias)

    def probabilities(self, x: Array) -> Array:
        return sigmoid(self.log_odds(x))

    def rescaled(self, scaler: Scaler) -> Array:
        """The weights and bias that give the same predictions behind another scaler."""
        per_unit = self.weights / self.scaler.std
        return np.append(per_unit * scaler.std, self.bias + per_unit @ (scaler.mean - self.scaler.mean))


class Objective:
    """(Weighted sum of log losses + l2 / 2 * |weights|^2) / total weight. The bias comes last, unpenalised."""

    def __init__(
        self, x: Array, y: Array, l2: float = 0.0, row_weights: Array | None = None, least_std: float = 0.0
    ) -> None:
        self.x, self.y, self.scaler = x, y.astype(x.dtype), Scaler.fit(x, least_std)
        self.row_weights = np.ones(len(y), x.dtype) if row_weights is None else row_weights.astype(x.dtype)
        self.total = float(self.row_weights.sum(dtype=np.float64))
        self.penalty = np.append(np.full(len(x), max(l2, RIDGE)), 0)

    def evaluate(self, theta: Array, *, curvature: bool = False) -> tuple[float, Array, Array]:
        """The loss, its gradient and, if asked for, its Hessian."""
        loss, gradient = 0.5 * float(self.penalty @ theta**2), self.penalty * theta
        hessian = np.diag(np.maximum(self.penalty, RIDGE))
        weights, bias = theta[:-1].astype(self.x.dtype), self.x.dtype.type(theta[-1])
        for rows in _blocks(len(self.y)):
            x, y, share = self.scaler.apply(self.x[:, rows]), self.y[rows], self.row_weights[rows]
            z = weights @ x + bias
            p = sigmoid(z)
            residual = share * (p - y)
            loss += float((share * log_losses(z, y)).sum(dtype=np.float64))
            gradient += np.append(x @ residual, residual.sum())
            if curvature:
                root = np.sqrt(share * p * (1 - p))
                x *= root
                edge = np.append(x @ root, root @ root)
                hessian[:-1, :-1] += x @ x.T
                hessian[-1] += edge
                hessian[:-1, -1] += edge[:-1]
        return loss / self.total, gradient / self.total, hessian / self.total

    def fit(self, theta: Array, losses: list[float], converged: bool) -> Fit:
        return Fit(self.scaler, theta[:-1], float(theta[-1]), tuple(losses), converged)


def newton(objective: Objective, start: Fit | None = None, max_steps: int = 60) -> Fit:
    """Damped Newton: find a direction, stop if it promises nothing, else halve the step until it helps."""
    theta = start.rescaled(objective.scaler) if start else np.zeros(len(objective.penalty))
    loss, gradient, hessian = objective.evaluate(theta, curvature=True)
    if start and not loss < np.log(2):  # worse than knowing nothing
        return newton(objective, None, max_steps)
    losses = [loss]
    for _ in range(max_steps):
        if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
            break
        direction = -np.linalg.solve(hessian, gradient)
        promise = -float(gradient @ direction) / 2
        if abs(promise) < CONVERGED:
            return objective.fit(theta + direction, losses, True)
        near = 0 < promise < 1e-5  # so close that the Hessian will not change, and rounding hides the gain
        for step in 0.5 ** np.arange(30):
            tried = objective.evaluate(theta + step * direction, curvature=not near)
            if tried[0] <= loss + 1e-7 * near:
                break
        else:
            break
        theta, (loss, gradient), hessian = theta + step * direction, tried[:2], hessian if near else tried[2]
        losses.append(loss)
    return objective.fit(theta, losses, False)


def gradient_descent(objective: Objective, rate: float = 0.1, steps: int = 3000) -> Fit:
    """Batch gradient descent from zero."""
    theta, losses = np.zeros(len(objective.penalty)), []
    for step in range(steps + 1):
        loss, gradient, hessian = objective.evaluate(theta, curvature=step == steps)
        losses.append(loss)
        if step < steps:
            theta = theta - rate * gradient
    still_to_gain = gradient @ np.linalg.solve(hessian, gradient) / 2
    return objective.fit(theta, losses, bool(still_to_gain < 1e-3))


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))
