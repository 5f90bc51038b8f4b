"""The synthetic clinic: the pilot's 1,200 appointments, and a living agenda drawn by the same rule."""

from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from noshow_batch.arrays import Array
from noshow_batch.exports.table import RawTable
from noshow_batch.vocabulary import ATTENDED, BOOKED, NO_SHOW
from noshow_batch.workdays import Workdays

PILOT_SEED, PILOT_ROWS, PILOT_ROWS_A_DAY = 42, 1200, 30
DAILY_AGENDA = {"Fisioterapia": 48, "Traumatología": 14, "Dermatología": 10, "Cardiología": 8}
GIVEN_NAMES = {
    "F": "Lucía Carmen Elena Marta Pilar Nuria Inés Rosario Irene Teresa Alba Begoña Sonia Noelia Amparo".split(),
    "M": "Javier Andrés Manuel Sergio Rubén Íñigo Tomás Álvaro Emilio Joaquín Hugo Ramón Óscar Mateo Julián".split(),
}
SURNAMES = (
    "García Muñoz Ortega Ibáñez Navarro Serrano Molina Delgado Castaño Rubio Marín Núñez Iglesias Garrido "
    "Lozano Cano Prieto Méndez Vidal Peña Cabrera Fuentes Carrasco Aguilar Pascual Herrero Benítez Soler"
).split()


def draw(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """The pilot's generator. The order of the draws is part of it. `risk` is the hidden rule's."""
    age = rng.integers(18, 86, count)
    days = rng.integers(1, 181, count)
    km = rng.gamma(2, 6, count).clip(0.5, 60).round(1)
    hour = rng.integers(8, 20, count)
    first = rng.binomial(1, 0.35, count)
    previous = rng.poisson(0.6, count).clip(max=6)
    late = np.maximum(hour - 16, 0)
    z = -1.55 - 0.069 * (age - 50) + 0.026 * (days - 90) + 0.11 * (km - 12)
    z += 1.5 * (previous - 0.6) + 0.56 * (late - 0.75) + 0.63 * (first - 0.35)
    risk = 1 / (1 + np.exp(-z))
    return pd.DataFrame(
        {
            "age": age,
            "days_since_last": days,
            "distance_km": km,
            "hour": hour,
            "first_visit": first,
            "previous_no_shows": previous,
            "missed": rng.binomial(1, risk),
            "risk": risk,
        }
    )


def pilot_history(run_date: date, workdays: Workdays) -> pd.DataFrame:
    """The pilot's appointments, in the order drawn, over the working days before `run_date`."""
    days = workdays.between(run_date - timedelta(days=400), run_date - timedelta(days=1))
    days = np.repeat(days[-PILOT_ROWS // PILOT_ROWS_A_DAY :], PILOT_ROWS_A_DAY)
    rng = np.random.default_rng(PILOT_SEED)
    return _dress(draw(rng, PILOT_ROWS), rng, days, workdays.call_days(days), 0).assign(specialty="Fisioterapia")


def agenda(days: Iterable[date], workdays: Workdays) -> list[pd.DataFrame]:
    """Each day's appointments and outcomes. They depend on the day alone, so every night agrees on them."""
    specialties = np.repeat(list(DAILY_AGENDA), list(DAILY_AGENDA.values()))
    dated = np.array(sorted(days), "datetime64[D]")
    frames = []
    for day, call_day in zip(dated, workdays.call_days(dated), strict=True):
        rng = np.random.default_rng(number := day.item().toordinal())
        rows = _dress(draw(rng, len(specialties)), rng, day, call_day, number % 100_000 * 100)
        frames.append(rows.assign(specialty=specialties))
    return frames


def export(frames: list[pd.DataFrame], run_date: date) -> RawTable:
    """What the clinic's system would show on the morning of `run_date`."""
    rows = pd.concat(frames, ignore_index=True)
    rows = rows[rows.booked_at <= pd.Timestamp(run_date)]
    rows["status"] = np.select(
        [rows.starts_at >= pd.Timestamp(run_date), rows.missed == 1], [BOOKED, NO_SHOW], ATTENDED
    )
    rows = rows.drop(columns=["hour", "missed", "risk"])
    cells = {name: pa.array(rows[name]).cast(pa.string()) for name in rows}
    return RawTable({name: name for name in cells}, pa.table(cells | {"line": np.arange(len(rows))}))


def _dress(
    rows: pd.DataFrame, rng: np.random.Generator, days: Array, call_days: Array, first_number: int
) -> pd.DataFrame:
    count = len(rows)
    numbers = range(first_number + 1, first_number + count + 1)
    sexes = rng.choice(list(GIVEN_NAMES), count)
    names = zip(sexes, rng.integers(15, size=count), *rng.choice(SURNAMES, (2, count)), strict=True)
    minutes = rows.hour.to_numpy() * 60 + rng.integers(3, size=count) * 20
    return rows.assign(
        appointment_id=[f"DEMO-C{number:07}" for number in numbers],
        patient_id=[f"D{number:07}" for number in numbers],
        starts_at=(days + minutes.astype("timedelta64[m]")).astype("datetime64[s]"),
        booked_at=(call_days - rng.integers(1, 31, count).astype("timedelta64[D]")).astype("datetime64[s]"),
        patient_name=[f"{GIVEN_NAMES[sex][given]} {first} {second}" for sex, given, first, second in names],
        sex=sexes,
        # 00 starts an international call, and no country's code starts with 0.
        phone=[f"000{digits:06}" for digits in rng.integers(1_000_000, size=count)],
        location=[f"Sala {room}" for room in rng.integers(1, 5, count)],
    )
