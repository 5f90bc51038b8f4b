from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from noshow_batch.model import backtest, metrics
from noshow_batch.model.history import History
from noshow_batch.model.recipes import COURSES
from noshow_batch.model.timeline import GROUPS, day_number
from noshow_batch.workdays import Workdays
from tests import simulation
from tests.clinic import MON, TUE, WED, history, visit

END = date(2030, 1, 1)


@settings(max_examples=15)
@given(seed=st.integers(0, 9999), day=st.integers(25, 36), days_ahead=st.integers(1, 3))
def test_nothing_from_the_call_day_on_changes_a_score(seed, day, days_ahead):
    rng, workdays = np.random.default_rng(seed), Workdays("ES", days_ahead=days_ahead)
    rows = simulation.export(simulation.appointments(MON, 40, 20, patients=25, seed=seed), END)
    rows = rows.assign(**{name: rng.choice(["a", "b", "c", None], len(rows)) for name in GROUPS})
    target_day = np.busday_offset(MON, day)
    call_day = pd.Timestamp(workdays.call_days(np.array([target_day]))[0])
    last_day = target_day + np.timedelta64(5, "D")  # so the later sessions too
    is_covered = rows.starts_at.dt.normalize().between(target_day, last_day)
    targets = rows.index[is_covered & (rows.booked_at < call_day) & rows.cancelled_at.isna()]

    other = rows.copy()
    open_then = (other.starts_at >= call_day) & ~(other.cancelled_at < call_day)
    other.loc[open_then, "status"] = rng.choice(
        ["attended", "no_show", "booked", "cancelled", "withdrawn"], open_then.sum()
    )
    other.loc[open_then, "cancelled_at"] = pd.Series(call_day, other.index).where(other.status == "cancelled")
    kept = targets[::2]
    other.loc[kept, ["status", "cancelled_at"]] = [["no_show", pd.NaT]] * len(kept)
    booked_later = rows.loc[targets].assign(booked_at=call_day + timedelta(hours=9)).set_axis(targets + 10_000)
    other = pd.concat([other[~(other.booked_at >= call_day) | (rng.random(len(other)) < 0.5)], booked_later])
    earlier_calls = rows.index[(rows.starts_at < call_day) & (rows.index % 5 == 0)]

    def scores(version, reached):
        past = simulation.history(version, reached, workdays)
        refits = backtest.refit(past, COURSES, target_day.item(), 1000)
        assume(refits.fits)  # on so few rows, a model may be rejected
        days = workdays.between(call_day.date(), last_day.item()).astype(int).tolist()
        seen = backtest.outlook(past, refits, dict.fromkeys(days, int(last_day.astype(int))))
        seen = seen[seen.call_day == day_number(call_day.date())]
        risks = seen.risk.set_axis(past.timeline.rows.id[seen.row])[kept]
        nightly = History(past.timeline.asked_on(day_number(call_day.date())))
        assert refits.risks(nightly, seen.row.to_numpy()) == pytest.approx(seen.risk.to_numpy(), abs=1e-6)
        return risks.tolist()

    assert scores(other, [*earlier_calls, *kept]) == pytest.approx(scores(rows, earlier_calls), abs=1e-7)
    # The same check does notice a change from before the call day.
    rows.loc[rows.starts_at.between(call_day - timedelta(days=5), call_day), "status"] = "no_show"
    assert scores(other, earlier_calls) != pytest.approx(scores(rows, earlier_calls), abs=1e-3)


def test_a_tally_is_the_decayed_sum_even_over_decades():
    rows = simulation.export(simulation.appointments(MON, 60, 5, patients=6), END)
    rows.loc[:49, "starts_at"] -= timedelta(days=35 * 365)
    timeline = simulation.history(rows).timeline
    patient = timeline.rows.patient.to_numpy()
    misses, _ = timeline.tally(patient, timeline.missed, timeline.settled, 7)
    ago = timeline.call_day[:, None] - timeline.day
    counted = (ago > 0) & (patient[:, None] == patient) & timeline.missed
    assert misses == pytest.approx((counted * 0.5 ** (np.maximum(ago, 0) / 7)).sum(axis=1), abs=1e-5)


def test_supplied_values_are_used_and_the_others_come_from_history(lite):
    past = [
        visit(f"X{n}", day, status, patient="X")
        for n, (day, status) in enumerate([("2026-02-10", "no_show"), ("2026-02-21", "attended")])
    ]
    unknown = [visit("X2", MON, "no_show", patient="X"), visit("X3", "2026-02-25", "booked", patient="X")]
    supplied = {"previous_no_shows": 1, "days_since_last": 10, "first_visit": 0}
    varied = [
        row | {"previous_no_shows": n % 3, "days_since_last": n % 90, "first_visit": n % 2}
        for n, row in enumerate(history())
    ]
    lite.set(model__recipe="pilot")
    lite.run(
        MON,
        [
            *varied,
            *past,
            *unknown,
            visit("derived", TUE, patient="X"),
            visit("given", TUE, **supplied),
            visit("new", TUE),
        ],
    )
    risks = lite.probabilities(MON)
    assert risks["Aderived"] == risks["Agiven"] != risks["Anew"]


def test_sex_is_no_fact():
    assert "sex" not in simulation.history(simulation.export(simulation.appointments(MON, 2), END)).facts


def test_an_appointment_booked_on_its_own_day_is_not_learnt_from():
    rows = simulation.export(simulation.appointments(MON, 1, a_day=3), END).assign(status="attended")
    rows["booked_at"] = pd.to_datetime([f"{MON} 07:00", "2026-03-01 23:00", None])
    assert simulation.history(rows).example_rows().tolist() == [1, 2]


def test_a_patients_visit_counts_half_after_180_days_and_in_its_specialty_after_90():
    rows = simulation.export(simulation.appointments(MON, 1, a_day=2, patients=1), END)
    days = pd.to_datetime([MON - timedelta(days=180), TUE])  # the second is phoned on Monday
    facts = simulation.history(rows.assign(starts_at=days, booked_at=pd.NaT, status="attended", specialty="F")).facts
    assert (facts["patient_visits"][1], facts["course_visits"][1]) == pytest.approx((0.5, 0.25))


def test_a_run_of_misses_and_recent_cancellations_are_counted_as_of_the_call_day():
    rows = simulation.export(simulation.appointments(MON, 7, a_day=1, patients=1), END)
    statuses = ["no_show", "attended", "no_show", "cancelled", "no_show", "cancelled", "booked"]
    cancelled_at = pd.to_datetime([None] * 5 + [f"{WED} 10:00", None])  # the first has no date
    facts = simulation.history(rows.assign(status=statuses, cancelled_at=cancelled_at, specialty="F")).facts
    assert facts["run_of_misses"].tolist() == [0, 0, 1, 0, 1, 1, 2]
    assert facts["cancelled_lately"].tolist() == [0, 0, 0, 0, 1, 2, 2]


def auc_with(**columns):
    rows = simulation.appointments(MON, 200, a_day=50, patients=2000)
    pool = np.random.default_rng(1).random(len(rows)) < 0.4
    rows = simulation.export(rows.assign(risk=rows.risk * np.where(pool, 1, 0.3)), END)
    past = simulation.history(rows.assign(**{name: make(rows, pool) for name, make in columns.items()}))
    start = MON + timedelta(days=200)
    tested = backtest.tested_rows(past.timeline, start)
    return metrics.auc(past.timeline.missed[tested], backtest.refit(past, COURSES, start, 1000).risks(past, tested))


def test_a_telling_column_helps_and_a_useless_one_or_one_filled_on_arrival_changes_nothing():
    without = auc_with()
    assert auc_with(visit_type=lambda _, pool: np.where(pool, "Piscina", "Sala")) > without + 0.03
    assert auc_with(clinician=lambda rows, _: (rows.index % 37).astype(str)) == pytest.approx(without, abs=0.003)
    on_arrival = auc_with(location=lambda rows, _: rows.specialty.where(rows.status == "attended"))
    assert on_arrival == pytest.approx(without, abs=0.005)
