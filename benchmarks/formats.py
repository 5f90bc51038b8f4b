"""Writes the first million rows of first.csv as first.xlsx and first.db: python -m benchmarks.formats FOLDER"""

import sqlite3
import sys
from pathlib import Path

import pandas as pd
import xlsxwriter

folder = Path(sys.argv[1])
if not (folder / "first.xlsx").exists():
    dates, texts = ["starts_at", "booked_at", "birth_date"], {"patient_id": str, "phone": str}
    rows = pd.read_csv(folder / "first.csv", nrows=1_000_000, dtype=texts, parse_dates=dates)
    rows.to_sql("appointments", sqlite3.connect(folder / "first.db"), index=False)
    with xlsxwriter.Workbook(folder / "first.xlsx", {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([list(rows), *rows.itertuples(index=False)]):
            sheet.write_row(number, 0, row)
