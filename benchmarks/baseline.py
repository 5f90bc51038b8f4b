"""The script that a good analyst would write: python baseline.py URL EXPORT DATE logistic|utrecht

It is vectorised throughout and reads only the columns that it needs. It checks nothing and has no keys.
"""

import sqlite3
import sys

import numpy as np
import pandas as pd
from sqlalchemy import create_engine

url, export, today, recipe = sys.argv[1], sys.argv[2], pd.Timestamp(sys.argv[3]), sys.argv[4]
# Given a bare file name, it uses Python's own SQLite driver, on which pandas is faster.
engine = create_engine(url.replace("postgresql://", "postgresql+psycopg://")) if ":" in url else sqlite3.connect(url)
dates = ["starts_at", "booked_at", "birth_date"]

new = pd.read_csv(export, dtype={"patient_id": str, "phone": str}, parse_dates=dates)
new.to_sql("appointments", engine, if_exists="append", index=False, chunksize=50_000)
del new

columns = "appointment_id, patient_id, specialty, status, distance_km, first_visit, " + ", ".join(dates)
rows = pd.read_sql(f"SELECT {columns} FROM appointments", engine, parse_dates=dates)
rows = rows.drop_duplicates("appointment_id", keep="last").query("status != 'cancelled'").sort_values("starts_at")

rows["missed"], rows["settled"] = rows.status == "no_show", rows.status != "booked"
rows["day"] = rows.starts_at.dt.normalize()
patient = rows.groupby("patient_id", sort=False)
misses, visits = patient.missed.cumsum() - rows.missed, patient.settled.cumsum() - rows.settled
x = pd.DataFrame(
    {
        "hour": rows.starts_at.dt.hour,
        "weekday": rows.starts_at.dt.day_of_week,
        "age": (rows.starts_at - rows.birth_date).dt.days / 365.25,
        "distance_km": rows.distance_km,
        "first_visit": rows.first_visit,
        "misses": misses,
        "visits": visits,
        "miss_share": misses / np.maximum(visits, 1),
        "days_since_last": patient.day.diff().dt.days,
        "lead_days": (rows.starts_at - rows.booked_at).dt.days,
        "same_day": rows.groupby(["patient_id", "day"], sort=False).day.transform("size"),
    }
).fillna(0)

if recipe == "utrecht":
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(max_iter=300, learning_rate=0.05, categorical_features=["hour", "weekday"])
else:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression())
model.fit(x[rows.settled], rows.missed[rows.settled])

tomorrow = (rows.day == today + pd.offsets.BDay()) & (rows.specialty == "Fisioterapia")
scores = rows.loc[tomorrow, ["appointment_id", "patient_id", "starts_at"]]
scores = scores.assign(run_date=today, probability=model.predict_proba(x[tomorrow])[:, 1])
scores.to_sql("scores", engine, if_exists="append", index=False)
contacts = pd.read_sql(
    "SELECT DISTINCT appointment_id, patient_name, phone FROM appointments "
    f"WHERE starts_at >= '{today:%Y-%m-%d}' AND specialty = 'Fisioterapia'",
    engine,
)
scores.query("probability >= 0.3").merge(contacts).sort_values("probability", ascending=False).to_html("calls.html")
