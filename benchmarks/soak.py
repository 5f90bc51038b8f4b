"""A year of nights in one process, as the scheduler runs them: python -m benchmarks.soak [DATABASE_URL]

Each night's export is a snapshot of a changing agenda, and the clerk fills in each working day's workbook, which
is collected that day. Once a month a wrong file is taken in and undone, and the database is copied and compared.
"""

import resource
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from tests import simulation
from tests.clinic import Clinic

FIRST_NIGHT, NIGHTS = date(2025, 6, 2), 365
SIZE = {
    True: "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    False: "SELECT pg_database_size(current_database())",
}


def views(clinic):
    return [sorted(clinic.sql(f"SELECT * FROM {view}"), key=str) for view in ("v_appointments", "v_call_attempts")]


def undo_and_copy(clinic, export, day):
    before = views(clinic)
    wrong = clinic.export(export.assign(age=1).to_csv(index=False), day)
    clinic("ingest")
    assert views(clinic) != before
    clinic("exports", "undo", wrong.name)
    wrong.unlink()
    assert views(clinic) == before
    with tempfile.TemporaryDirectory() as elsewhere:
        backup = Clinic(Path(elsewhere))
        clinic("copy", backup.url)
        assert [len(rows) for rows in views(backup)] == [len(rows) for rows in before]


rng, rows = np.random.default_rng(0), simulation.appointments(date(2024, 6, 3), 560, a_day=80, patients=2500)
with tempfile.TemporaryDirectory() as folder:
    clinic, seconds = Clinic(Path(folder), *sys.argv[1:]), []
    clinic.set(calls__specialties="all", calls__control_share=0.1)
    print("nights  median s  peak MB  appointments  scores  database MB  bytes a row")
    for night in range(1, NIGHTS + 1):
        day = FIRST_NIGHT + timedelta(days=night - 1)
        coming = rows.index[rows.starts_at.between(str(day + timedelta(days=1)), str(day + timedelta(days=20)))]
        rows.loc[rng.choice(coming, 5), "starts_at"] += pd.Timedelta(days=7)
        rows = rows.drop(rng.choice(coming, 2))
        shown = rows if night == 1 else rows[rows.starts_at > str(day - timedelta(days=7))]
        clinic.export(simulation.export(shown, day).to_csv(index=False), day)
        started = time.perf_counter()
        clinic.run(day)
        seconds.append(time.perf_counter() - started)
        if not clinic.is_sqlite:  # as autovacuum would, given a real day between nights
            with clinic.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM")
        if day.weekday() < 5:
            clinic.fill_in(day, {name: str(rng.choice(["Confirma", "No contesta"])) for name in clinic.listed(day)})
            clinic("calls", "collect")
        if night % 30 == 0:
            undo_and_copy(clinic, simulation.export(shown, day), day)
        if night % 73 == 0:
            stored, scores = (clinic.one(f"SELECT count(*) FROM {table}") for table in ("appointments", "risk_scores"))
            size, peak = clinic.one(SIZE[clinic.is_sqlite]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"{night:6}{np.median(seconds[-73:]):10.2f}{peak:9.0f}{stored:14,}{scores:8,}"
                f"{size / 2**20:13.1f}{size / (stored + scores):13.0f}",
                flush=True,
            )
