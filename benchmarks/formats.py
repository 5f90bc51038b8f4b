"""Writes the last rows of first.csv in each format that is read: python -m benchmarks.formats FOLDER ROWS

`daily` is a folder with the same rows in 250 files, by day.
"""

import os
import sqlite3
import sys
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import xlsxwriter

FILES = 250
SPREADSHEET = "urn:schemas-microsoft-com:office:spreadsheet"


def markup(rows, row_tag, cell):
    lines = [list(rows), *rows.itertuples(index=False)]
    return "".join(f"<{row_tag}>{''.join(cell.format(escape(text)) for text in line)}</{row_tag}>\n" for line in lines)


def write(source, count):
    folder = source.parent / str(count)
    (folder / "daily").mkdir(parents=True)
    texts = pd.read_csv(source, dtype=str).tail(count)
    for name in ("rows.csv", "rows.zip", "rows.csv.gz"):
        texts.to_csv(folder / name, index=False)
    texts.to_csv(folder / "rows.cp850.csv", index=False, sep=";", encoding="cp850")
    (folder / "rows.html").write_text(f"<html><table>{markup(texts, 'tr', '<td>{}</td>')}</table></html>", "utf-8")
    table = markup(texts, "Row", "<Cell><Data>{}</Data></Cell>")
    (folder / "rows.xml").write_text(
        f'<Workbook xmlns="{SPREADSHEET}"><Worksheet><Table>{table}</Table></Worksheet></Workbook>', "utf-8"
    )
    with (folder / "rows.grouped.csv").open("w", encoding="utf-8") as report:
        report.write(",".join(texts.columns.drop("specialty")) + "\n")
        for (_, specialty), rows in texts.groupby([texts.starts_at.str[:7], "specialty"]):
            report.write(f"Servicio: {specialty}\n{rows.drop(columns='specialty').to_csv(index=False, header=False)}")

    days, distinct = pd.factorize(texts.starts_at.str[:10])
    for number, rows in texts.groupby(days * FILES // len(distinct)):
        rows.to_csv(path := folder / f"daily/{number:03}.csv", index=False)
        os.utime(path, (source.stat().st_mtime - FILES + number,) * 2)

    typed = texts.astype(dict.fromkeys(["starts_at", "booked_at", "birth_date"], "datetime64[s]"))
    typed.to_sql("appointments", sqlite3.connect(folder / "rows.db"), index=False)
    options = {"default_date_format": "dd/mm/yyyy hh:mm", "constant_memory": True}
    with xlsxwriter.Workbook(folder / "rows.xlsx", options) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([list(typed), *typed.itertuples(index=False)]):
            sheet.write_row(number, 0, row)


write(Path(sys.argv[1]) / "first.csv", int(sys.argv[2]))
