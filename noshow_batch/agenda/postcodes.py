"""Distances from postcodes, in a straight line."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from noshow_batch.db import appointments, distances
from noshow_batch.errors import Fault, Messages, NoshowError, describe
from noshow_batch.printable import counted
from noshow_batch.settings import Distance

EARTH_KM = 6371.0088


def refresh(db: Session, rules: Distance) -> Messages:
    """If the file cannot be used, the distances stay as they were."""
    if not (rules.postcodes and rules.hospital_postcode):
        distances.replace(db, {})
        return Messages()
    try:
        km = from_hospital(read(rules.postcodes), rules.hospital_postcode)
    except (NoshowError, OSError) as error:
        return Messages(faults=[Fault("distance", f"No distances were worked out. {describe(error)}")])
    stored = appointments.load(db, ["area", "distance_km"])
    counts = stored.area[stored.distance_km.isna()].value_counts().loc[lambda counts: counts > 0]
    found = {area: km[code] for area in counts.index if (code := look_up(area, km))}
    distances.replace(db, found)
    lost = counts.drop(list(found))
    if lost.empty:
        return Messages()
    return Messages(
        notes=[f"postcodes not found in {rules.postcodes.name}: {len(lost):,}, on {counted(lost.sum(), 'appointment')}"]
    )


def read(path: Path) -> pd.DataFrame:
    """Each code's latitude and longitude, in radians. A code may have several places."""
    try:
        table = pd.read_csv(
            path,
            sep="\t",
            header=None,
            usecols=[1, 9, 10],
            dtype={1: str, 9: float, 10: float},
            quoting=csv.QUOTE_NONE,
            encoding_errors="replace",
        )
    except ValueError:
        raise NoshowError(f"{path} is not a GeoNames file of postal codes. Correct distance.postcodes.") from None
    table = table.set_axis(["code", "latitude", "longitude"], axis="columns").dropna()
    return np.radians(table.assign(code=table.code.map(_plain)).groupby("code").mean())


def from_hospital(places: pd.DataFrame, hospital_postcode: str) -> dict[str, float]:
    code = look_up(hospital_postcode, dict.fromkeys(places.index, 0.0))
    if not code:
        raise NoshowError(f"distance.hospital_postcode, {hospital_postcode}, is not in distance.postcodes.")
    hospital = places.loc[code]
    across = (
        np.cos(places.latitude) * np.cos(hospital.latitude) * np.sin((places.longitude - hospital.longitude) / 2) ** 2
    )
    km = 2 * EARTH_KM * np.arcsin(np.sqrt(np.sin((places.latitude - hospital.latitude) / 2) ** 2 + across))
    return dict(zip(places.index, km.round(1).tolist(), strict=True))


def look_up(area: str, known: dict[str, float]) -> str | None:
    """A spreadsheet drops a leading zero, and people add the town."""
    number = re.search(r"\d[\d.-]*\d", area)
    digits = _plain(number[0]) if number else ""
    spellings = (_plain(area), digits, f"0{digits}", f"00{digits}") if len(digits) >= 3 else (_plain(area),)
    return next((code for code in spellings if code in known), None)


def _plain(code: str) -> str:
    return re.sub(r"[\s.-]", "", code).upper()
