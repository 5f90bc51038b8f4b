"""The same appointments, however they were saved, give the same stored rows."""

import csv
import gzip
import html
import io
import shutil
import zipfile
from datetime import date, datetime, time

import odf.opendocument
import odf.table
import odf.text
import openpyxl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from noshow_batch.vocabulary import fold
from tests.clinic import Clinic

# id, patient, start, status, name, born, km, first visit
APPOINTMENTS = [
    ("C1", "00123", datetime(2026, 2, 13, 9), "attended", "Íñigo Muñoz, hijo", date(1980, 5, 4), 12.5, True),
    ("C2", "123", datetime(2026, 2, 27, 16), "no_show", 'Ana "Nana" Null', date(2015, 12, 1), 0.8, False),
    ("C3", "77", datetime(2026, 3, 3, 10), "booked", "Begoña Peña; Ríos", date(1949, 3, 2), 34.0, False),
    ("C4", "123", datetime(2026, 3, 4, 8), "cancelled", 'Ana "Nana" Null', date(2015, 12, 1), 0.8, True),
]
STORED = """SELECT appointment_id, patient_id, starts_at, status, patient_name, birth_date, distance_km, first_visit,
            specialty FROM v_appointments ORDER BY 1"""
EXPECTED = [(*(str(cell) if isinstance(cell, date) else cell for cell in row), "Fisioterapia") for row in APPOINTMENTS]
HEADERS = {
    "ours": "appointment_id,patient_id,date,time,specialty,status,patient_name,birth_date,distance_km,first_visit",
    "es": "Id cita,Nº Historia,Fecha cita,Hora,Servicio,Estado,Paciente,Fecha de nacimiento,Km,Primera visita",
    "en": "Appointment ID,MRN,Appointment date,Time,Specialty,Status,Name,DOB,Distance,First visit",
}
SPANISH = {"attended": "Atendida", "no_show": "No acudió", "booked": "Citada", "cancelled": "Anulada"}
FORMS = {
    "file": ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp850", "xlsx", "xls", "ods", "html", "xml"],
    "packed": ["", "zip", "gz"],
    "layout": ["flat", "headings", "printed once", "two header rows", "free slots"],
    "separator": [",", ";", "\t"],
    "newline": ["\n", "\r\n", "\r"],
    "headers": list(HEADERS),
    "case": [str, str.upper, str.lower, fold, " {} ".format],
    "date": ["%Y-%m-%d", "%d/%m/%Y", "%d-%m-%y", "%d.%m.%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", "serial", "native"],
    "time": ["{:02}:00", "{}", "{}:00", "{:02}:00:00", "{}.00", "native", "joined"],
    "yes_no": [("1", "0"), ("Sí", "No"), ("true", "false"), ("VERDADERO", "FALSO")],
    "decimal": [".", ","],
    **{name: [False, True] for name in ("title", "blank_rows", "totals", "trailing", "extra", "reversed")},
}
CLEAN = {name: choices[0] for name, choices in FORMS.items()}


def table(form):
    case, typed = form["case"], form["file"] in ("xlsx", "xls", "ods")

    def day(value):
        if form["date"] == "serial":
            return (value - date(1899, 12, 30)).days
        return value if form["date"] == "native" else value.strftime(form["date"])

    rows = [[case(name) for name in HEADERS[form["headers"]].split(",")]]
    for number, patient, start, status, name, born, km, first in APPOINTMENTS:
        when = [day(start.date()), start.time() if form["time"] == "native" else form["time"].format(start.hour)]
        if form["time"] == "joined":
            joined = {
                "native": start,
                "serial": day(start.date()) if form["date"] != "serial" else when[0] + start.hour / 24,
            }
            when = [joined.get(form["date"], f"{when[0]} {start:%H:%M}"), ""]
        word = case(SPANISH[status] if form["headers"] == "es" else status)
        patient = int(patient) if typed and patient[0] != "0" else patient
        km = km if typed else str(km).replace(".", form["decimal"])
        rows.append(
            [number, patient, *when, case("Fisioterapia"), word, name, day(born), km, form["yes_no"][not first]]
        )
    rows = lay_out(rows, form)
    if form["extra"]:
        cells = {0: "Observaciones", 1: "" if form["layout"] == "two header rows" else "línea 1\nlínea 2"}
        rows = [
            [*row[:2], cells.get(n, "línea 1\nlínea 2"), *row[2:]] if row[1:] else row for n, row in enumerate(rows)
        ]
    if form["reversed"]:
        rows = [row[::-1] for row in rows]
    if form["trailing"]:
        rows[1:] = [[*row, ""] for row in rows[1:]]
    if form["blank_rows"]:
        rows = [*rows[:2], [], *rows[2:3], [""] * 10, *rows[3:], []]
    title = [["Listado de citas, marzo"], ["Fecha:", "02/03/2026"], []]
    return title * form["title"] + rows + [["Total citas:", 4]] * form["totals"]


def lay_out(rows, form):
    header, *body = rows
    match form["layout"]:
        case "headings":
            header, first, *rest = ([*row[:4], *row[5:]] for row in rows)
            return [header, ["Servicio: Fisioterapia"], first, ["Especialidad: Fisioterapia"], *rest]
        case "printed once":
            return [header, body[0], *([*row[:4], "", *row[5:]] for row in body[1:])]
        case "two header rows":
            return [[*header[:2], "Cita", "", *header[4:]], ["", "", "Fecha", "Hora", *[""] * 6], *body]
        case "free slots":
            return [header, *body[:2], ["", "", *body[0][2:5], "Libre", "", "", "", ""], *body[2:]]
    return rows


def markup(rows, kind):
    def tags(name, contents):
        return "".join(f"<{name}>{content}</{name}>" for content in contents)

    texts = [[html.escape(str(cell)) for cell in row] for row in rows]
    if kind == "html":
        return f"<html><body><table>{tags('tr', (tags('td', row) for row in texts))}</table></body></html>".encode(
            "cp1252"
        )
    body = tags("Row", (tags("Cell", (tags("Data", [cell]) for cell in row)) for row in texts))
    start = '<?xml version="1.0" encoding="UTF-8"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">'
    return f"{start}<Worksheet><Table>{body}</Table></Worksheet></Workbook>".encode()


def pack(content, name, how):
    if how != "zip":
        return gzip.compress(content) if how else content
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def save(rows, form):
    content = io.BytesIO()
    if form["file"] in ("html", "xml"):
        return markup(rows, form["file"])
    if form["file"] == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.create_sheet("Notas", 0).append(["Exportado del sistema de citas"])
    elif form["file"] == "xls":
        sheet = (book := xlwt.Workbook()).add_sheet("Citas")
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                style = "hh:mm" if isinstance(cell, time) else "dd/mm/yyyy" if isinstance(cell, date) else "general"
                sheet.write(line, column, cell, xlwt.easyxf(num_format_str=style))
    elif form["file"] == "ods":
        (book := odf.opendocument.OpenDocumentSpreadsheet()).spreadsheet.addElement(
            sheet := odf.table.Table(name="Citas")
        )
        for row in rows:
            sheet.addElement(line := odf.table.TableRow())
            for cell in row or [""]:
                line.addElement(ods_cell(cell))
    else:
        csv.writer(
            text := io.StringIO(),
            delimiter=form["separator"],
            lineterminator=form["newline"],
            quoting=csv.QUOTE_ALL if form["newline"] == "\r" else csv.QUOTE_MINIMAL,
        ).writerows(rows)
        return text.getvalue().encode(form["file"])
    book.save(content)
    return content.getvalue()


def ods_cell(value):
    if isinstance(value, date):
        return odf.table.TableCell(valuetype="date", datevalue=value.isoformat())
    if isinstance(value, time):
        return odf.table.TableCell(valuetype="time", timevalue=f"PT{value:%HH%MM%SS}")
    if not isinstance(value, str):
        return odf.table.TableCell(valuetype="float", value=value)
    (cell := odf.table.TableCell(valuetype="string")).addElement(odf.text.P(text=value))
    return cell


def check(clinic, form):
    suffix = form["file"] if form["file"] in ("xlsx", "xls", "ods") else "csv"
    content = pack(save(table(form), form), f"citas.{suffix}", form["packed"])
    path = clinic.export(content, name=f"citas.{form['packed'] or suffix}")
    before = path.read_bytes(), path.stat().st_mtime_ns
    assert clinic("ingest").out.splitlines()[0].removesuffix(", 1 free slots").endswith("4 rows, 4 new")
    assert clinic.sql(STORED) == EXPECTED
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    "change",
    [{name: choice} for name, choices in FORMS.items() for choice in choices[1:]] + [{"headers": "es", "case": fold}],
    ids=lambda change: next(iter(change)),
)
def test_each_form_alone(lite, change):
    check(lite, CLEAN | change)


@settings(max_examples=40)
@given(st.fixed_dictionaries({name: st.sampled_from(choices) for name, choices in FORMS.items()}))
def test_forms_in_combination(tmp_path_factory, migrated_file, form):
    shutil.copy(migrated_file, folder := tmp_path_factory.mktemp("form"))
    check(Clinic(folder), form)


def test_a_workbook_with_a_sheet_a_month_is_read_whole(clinic):
    header, *rows = table(CLEAN)
    book = openpyxl.Workbook()
    for name, part in (("Febrero", rows[:2]), ("Marzo", rows[2:]), ("Borrador", [["C9", *rows[0][1:]]])):
        sheet = book.create_sheet(name)
        for row in [header, *part]:
            sheet.append(row)
    sheet.sheet_state = "hidden"
    book.save(content := io.BytesIO())
    clinic.ingest(content.getvalue(), name="citas.xlsx")
    assert clinic.sql(STORED) == EXPECTED
