"""Times tonight's fit from last night's weights beside scikit-learn's solvers, on the database in this folder.

Every solver gets the same rows, row weights, penalty and starting point, and its time includes scaling.
A solver counts only at the loosest tolerance at which its weights are within 0.001 of the optimum.
"""

import json
import time

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.history import FIRST_NIGHT, SECOND_NIGHT
from noshow_batch import configuration
from noshow_batch.db import versions
from noshow_batch.db.connection import open_database
from noshow_batch.model import stored
from noshow_batch.model.logistic import Scaler, newton
from noshow_batch.model.recipes import COURSES
from noshow_batch.model.train import load_history

configured = configuration.load()
with open_database(configured) as db:
    examples = load_history(db, configured).examples(COURSES, SECOND_NIGHT)
    last_night = stored.load(db, versions.current(db, FIRST_NIGHT))
row_weights = COURSES.row_weights(examples)


def ours():
    fit = newton(COURSES.objective(examples, last_night.l2), last_night.fit)
    return np.append(fit.weights, fit.bias)


def theirs(solver, tolerance):
    scaler = Scaler.fit(examples.x, COURSES.least_std)
    model = LogisticRegression(C=1 / last_night.l2, solver=solver, tol=tolerance, max_iter=2000, warm_start=True)
    start = last_night.fit.rescaled(scaler)
    model.coef_, model.intercept_ = start[None, :-1].astype(np.float32), start[-1:].astype(np.float32)
    model.fit(scaler.apply(examples.x).T, examples.y, row_weights)
    return np.append(model.coef_, model.intercept_)


def timed(fit, *arguments):
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        weights = fit(*arguments)
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), weights


times = {}
times["noshow"], optimum = timed(ours)
for solver in ("lbfgs", "newton-cholesky", "newton-cg"):
    for tolerance in (1e-4, 1e-5, 1e-6, 1e-7):
        seconds, weights = timed(theirs, solver, tolerance)
        if np.abs(weights - optimum).max() < 1e-3:
            times[solver] = seconds
            break
print(json.dumps(times))
