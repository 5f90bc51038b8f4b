"""Gathering what the report shows, and writing it."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch import files
from noshow_batch.calls import collection, selection
from noshow_batch.calls.risks import threshold_for
from noshow_batch.db import appointments, exports, lists, patients, versions
from noshow_batch.model import stored, train
from noshow_batch.pages import folder
from noshow_batch.report import appraisal, capacity, effect, losses, page
from noshow_batch.settings import Settings


def write_report(db: Session, settings: Settings, today: date) -> Path:
    collection.collect(db, settings)
    newest = lists.newest(db)
    day = max(today, newest.run_date) if newest else today
    history = train.load_history(db, settings)
    rows = history.timeline.rows
    sex = appointments.load(db, ["id", "sex"]).set_index("id").sex[rows.id]
    wanted = selection.is_chosen(rows.specialty, settings.calls).to_numpy()
    outcomes = appraisal.outcomes(history, day, wanted, sex.array)

    version = versions.current(db)
    model = stored.load(db, version) if version else None
    holdout = appraisal.hold_out(history, model, day, outcomes) if model else None
    threshold = None
    if version and settings.calls.threshold is None and newest and newest.model_version == version.id:
        threshold = newest.threshold  # as it was printed
    elif model:
        risks = holdout.rows.risk.to_numpy() if holdout else np.zeros(0)
        threshold = threshold_for(settings, history, model, day, risks)

    reach = None
    if model and threshold is not None and len(outcomes):
        reach = capacity.replay(history, model.recipe, settings, outcomes.index.to_numpy(), threshold, patients.ids(db))

    contents = page.Contents(
        today=today,
        synthetic=exports.is_synthetic(db),
        outcomes=outcomes,
        version=version.id if version else None,
        model=model,
        trial=holdout,
        threshold=threshold,
        desk=effect.review(lists.past_scores(db, day)),
        losses=losses.measure(history.timeline, wanted, day),
        capacity=reach,
        subjects=appraisal.subjects(history, model, outcomes) if model else pd.Series(dtype=float),
    )
    path = folder.report(settings)
    files.write(path, page.render_report(contents, settings).encode(), settings.privacy.group)
    return path
