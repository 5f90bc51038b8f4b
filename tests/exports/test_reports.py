"""What hospitals' report tools really write."""

import gzip
import io
import os
import resource
import zipfile

import odf.opendocument
import odf.table
import odf.text
import openpyxl
import pytest
import xlwt

from noshow_batch.exports import names, statuses
from noshow_batch.model import cancellations
from tests.clinic import MON, TUE, WED, as_csv, history, visit

PAST = "2026-02-20"


def stored(clinic, columns):
    return clinic.sql(f"SELECT {columns} FROM v_appointments ORDER BY patient_id, starts_at")


def bare(row, *names):
    return {name: value for name, value in row.items() if name not in names}


@pytest.mark.parametrize(
    ("header", "column"),
    [
        *(
            (header, "deceased")
            for header in ("Fallecido (S/N)", "F. defunción", "IND_EXITUS", "Óbito [0/1]", "Paciente fallecido")
        ),
        *((header, "area") for header in ("COD_POSTAL", "C.P.", "Codi postal")),
        *((header, "time") for header in ("Horario", "Hora (hh:mm)", "HoraPrevista")),
        *(
            (header, "starts_at")
            for header in ("Fecha programada", "FEC_CITA", "Data de la visita", "Fecha (dd/mm/aaaa)")
        ),
        *((header, "phone") for header in ("Tfno. móvil del paciente", "TELEFONO_3", "Telemóvel")),
        ("Edad (años)", "age"),
        ("Desc. servicio", "specialty"),
        ("Nombre del profesional", "clinician"),
        ("Fecha (anulación)", "cancelled_at"),
        *(
            (header, None)
            for header in ("Estado del paciente", "Edad (meses)", "Teléfono del médico", "Servicio solicitante")
        ),
    ],
)
def test_a_header_may_have_a_hint_an_abbreviation_or_a_qualifier(header, column):
    assert next(iter(names.meanings(header)), None) == column


def test_the_specific_header_beats_the_bare_and_a_repeated_phone_is_a_second(lite):
    lite.ingest(
        "NHC;Fecha;Fecha programada;Hora programada;Servicio;Estado;Teléfono;Teléfono;"
        "Paciente;Cód. médico;Nombre;Apellidos\n"
        "1;16/02/2026;03/03/2026;10:00;Fisio;Citada;000111222;000333444;Ana Peña;31;Olga;Terol\n"
    )
    assert stored(lite, "starts_at, phone, patient_name") == [(f"{TUE} 10:00:00", "000111222 / 000333444", "Ana Peña")]


@pytest.mark.parametrize(
    ("headers", "cells", "name"),
    [
        ("Paciente;Nombre;Apellidos", "77;Ana;Peña", "Ana Peña"),
        ("Apellido 1;Apellido 2;Nombre", "Peña;Lasa;Ana", "Ana Peña Lasa"),
        ("Nombre paciente;Apellidos", "Ana;Peña", "Ana Peña"),
        ("Cód. médico;Nombre;Apellidos", "31;Olga;Terol", None),
    ],
)
def test_whose_name_it_is(lite, headers, cells, name):
    lite.ingest(f"NHC;Fecha;Servicio;Estado;{headers}\n1;13/03/2026;Fisio;Citada;{cells}\n")
    assert stored(lite, "patient_name") == [(name,)]


@pytest.mark.parametrize(
    "header",
    [
        "NHC;Pacient;Data;Hora;Servei;Estat",
        "Nº de processo;Utente;Data;Hora;Serviço;Situação",
        "NHC;Doente;Data;Hora;Servizo;Estado",
    ],
)
@pytest.mark.parametrize("day", ["dimarts, 3 de març de 2026", "terça-feira, 3 de março de 2026", "3-mar-26"])
def test_other_languages_need_no_mapping(lite, header, day):
    lite.ingest(
        f"{header}\n1;Ana;{day};9:00;Fisioteràpia;Anul·lada\n2;Eva;12 d'abril de 2026;9:00;Fisioteràpia;Marcada\n"
    )
    assert stored(lite, "starts_at, status") == [(f"{TUE} 09:00:00", "cancelled"), ("2026-04-12 09:00:00", "booked")]


@pytest.mark.parametrize(
    ("header", "cell", "cure"),
    [("Situación vital", "Fallecido", {"deceased": "Situación vital"}), ("Cita desprogramada por", "Admisión", None)],
)
def test_an_unused_column_that_could_list_the_wrong_patient_is_a_fault_until_it_is_dealt_with(
    clinic, header, cell, cure
):
    clinic.set(source__every_days=2)
    clinic.export([visit(1, WED, **{header: cell}), visit(2, WED)])
    for day in (MON, TUE):
        assert f'"{header}" is not used' in clinic.run(day, status=3).err
    assert clinic.sql("SELECT patient_id, doubt FROM v_call_list ORDER BY 1") == [("P1", "column"), ("P2", None)]
    clinic.set(source__columns=cure, source__unused=None if cure else [header])
    clinic.run(TUE)
    assert clinic.listed(TUE) == (["P2"] if cure else ["P1", "P2"])


def test_an_unused_column_that_could_do_no_harm_is_only_named(lite):
    rows = [
        visit(1, time="", Tramo="mañana", **{"Tel. de avisos": "000111222"}),
        visit(2, status="cancelled", time="", **{"Usuario anula": "x"}),
    ]
    said = lite.run(MON, [bare(row, "phone") for row in rows]).out
    assert all(header in said for header in ('"Tramo"', '"Tel. de avisos"', '"Usuario anula"'))


@pytest.mark.parametrize(
    ("word", "status"),
    [
        *(("Llegó", "attended"), ("No llegó", "no_show"), ("Não compareceu", "no_show"), ("Agendado", "booked")),
        *(
            ("Confirmado vía SMS", "booked"),
            ("Anulado por el paciente", "cancelled"),
            ("Cancelled by provider", "cancelled"),
        ),
        *(
            ("No confirmada por teléfono", "booked"),
            ("Falta por confirmar", None),
            ("No anulada", None),
            ("Sin atender", None),
        ),
    ],
)
def test_a_status_is_read_whole_or_up_to_por(word, status):
    assert statuses.meaning(word, "status", {}) == status


def test_a_mapping_beats_every_built_in_reading(lite):
    lite.set(
        source__statuses={
            "?": "no_show",
            "NA": "no_show",
            "Realizada": "cancelled",
            "": "attended",
            "A-": "no_show",
            "A+": "attended",
        }
    )
    lite.ingest([visit(n, PAST, word) for n, word in enumerate(["?", "NA", "Realizada", "", "A-", "A+"])])
    assert [
        status for (status,) in stored(lite, "status")
    ] == "no_show no_show cancelled attended no_show attended".split()


def test_short_codes_are_named_even_if_they_look_like_record_numbers(lite):
    said = lite.ingest([visit(n, PAST, n % 3 + 1, patient=str(n + 1)) for n in range(6)], status=1).err
    assert all(f'status "{code}"' in said for code in "123")


def test_a_cancelled_column_and_columns_that_contradict_each_other(lite):
    cells = [
        (WED, "Sí;No;No"),
        (WED, "No;No;No"),
        (PAST, "Sí;No;No"),
        (PAST, "No;No;No"),
        (PAST, "No;No;Sí"),
        (PAST, "No;Sí;Sí"),
    ]
    text = "NHC;Fecha;Servicio;Anulado;Atendido;No asiste\n" + "".join(
        f"{n};{day};F;{own}\n" for n, (day, own) in enumerate(cells)
    )
    assert "no outcome for 2 of its rows, first on line 5" in lite.ingest(text).out
    assert [
        status for (status,) in stored(lite, "status")
    ] == "cancelled booked cancelled booked no_show booked".split()


def test_a_cancellation_date_beside_a_blank_status_cancels(lite):
    lite.ingest(
        [visit(1, status="", cancelled_at=PAST), visit(2, status="Citada", cancelled_at=PAST), visit(3, status="")]
    )
    assert lite.statuses() == {"A1": "cancelled", "A2": "booked", "A3": "booked"}


def test_an_error_cell_is_not_a_blank(lite):
    lite.ingest([visit(n) for n in range(9)])
    book = openpyxl.Workbook()
    errors = [{"status": "#N/A"}, {"phone": "#REF!"}, {"patient_id": "#REF!"}, *[{}] * 6]
    for row in [list(visit(0)), *(list((visit(n) | error).values()) for n, error in enumerate(errors))]:
        book.active.append(row)
    book.save(content := io.BytesIO())
    lite.ingest(content.getvalue(), name="a.xlsx")
    assert lite.sql("SELECT line, reason FROM v_rejected_rows ORDER BY 1") == [
        (2, "unknown status word"),
        (4, "no patient id"),
    ]
    assert lite.sql("SELECT DISTINCT phone FROM patients") == [("000111222",)]


MERGED = [
    ["NHC", "Fecha cita", "", "Servicio", "Estado"],
    ["", "Día", "Hora", "", ""],
    ["1", "13/03/2026", "16:30", "Fisio", "Anulada"],
    ["2", "", "17:30", "", ""],
    ["3", "", "18:30", "", "Citada"],
]
# First row, first column, rows, columns.
RANGES = [(0, 0, 2, 1), (0, 1, 1, 2), (0, 3, 2, 1), (0, 4, 2, 1), (2, 1, 3, 1), (2, 3, 3, 1), (2, 4, 2, 1)]


def merged_file(kind):
    spans = {(row, column): (down, across) for row, column, down, across in RANGES}
    own = [
        [(n, cell, *spans.get((line, n), (1, 1))) for n, cell in enumerate(row) if cell]
        for line, row in enumerate(MERGED)
    ]
    if kind == "html":
        rows = ("".join(f"<td rowspan={down} colspan={across}>{cell}" for _, cell, down, across in row) for row in own)
        return "<table><tr>" + "<tr>".join(rows) + "</table>"
    if kind == "xml":
        cell = '<Cell ss:Index="{}" ss:MergeDown="{}" ss:MergeAcross="{}"><Data>{}</Data></Cell>'
        rows = ("".join(cell.format(n + 1, down - 1, across - 1, text) for n, text, down, across in row) for row in own)
        space = "urn:schemas-microsoft-com:office:spreadsheet"
        body = "".join(f"<Row>{row}</Row>" for row in rows)
        return f'<Workbook xmlns="{space}" xmlns:ss="{space}"><Worksheet><Table>{body}</Table></Worksheet></Workbook>'
    if kind == "ods":
        book = odf.opendocument.OpenDocumentSpreadsheet()
        book.spreadsheet.addElement(sheet := odf.table.Table(name="Citas"))
        for line, row in enumerate(MERGED):
            sheet.addElement(element := odf.table.TableRow())
            for n, text in enumerate(row):
                down, across = spans.get((line, n), (1, 1))
                cell = odf.table.TableCell(valuetype="string", numberrowsspanned=down, numbercolumnsspanned=across)
                cell.addElement(odf.text.P(text=text))
                element.addElement(cell if text else odf.table.CoveredTableCell())
    else:  # away from the corner
        book = xlwt.Workbook() if kind == "xls" else openpyxl.Workbook()
        sheet = book.add_sheet("Citas") if kind == "xls" else book.active
        for line, n, text, down, across in (
            (line + 2, n + 1, *rest) for line, row in enumerate(own) for n, *rest in row
        ):
            if kind == "xls":
                sheet.write_merge(line, line + down - 1, n, n + across - 1, text)
            else:
                sheet.cell(line + 1, n + 1, text)
                sheet.merge_cells(None, line + 1, n + 1, line + down, n + across)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods", "html", "xml"])
def test_merged_cells_fill_their_range_and_two_header_rows_are_joined(lite, kind):
    lite.ingest(merged_file(kind), name=f"a.{kind}")
    assert stored(lite, "starts_at, specialty, status") == [
        ("2026-03-13 16:30:00", "Fisio", "cancelled"),
        ("2026-03-13 17:30:00", "Fisio", "cancelled"),
        ("2026-03-13 18:30:00", "Fisio", "booked"),
    ]


def test_a_heading_beats_the_default_and_may_give_several_columns(lite):
    lite.set(source__defaults={"specialty": "Fisioterapia"})
    lite.ingest(
        "Servicio: Terapia ocupacional  Fecha: 13/03/2026\nNHC;Hora;Estado\n1;9:00;Citada\nTotal: 1\n\n"
        "Servicio:;Cardiología;Profesional: Dra. Ruiz\nNHC;Hora;Estado\n2;9:00;Citada\nlunes 16/03/2026\n3;9:00;\n"
    )
    assert stored(lite, "starts_at, specialty, clinician") == [
        ("2026-03-13 09:00:00", "Terapia ocupacional", None),
        ("2026-03-13 09:00:00", "Cardiología", "Dra. Ruiz"),
        ("2026-03-16 09:00:00", "Cardiología", "Dra. Ruiz"),
    ]


def test_the_reports_own_date_is_not_taken_for_an_unknown_date_columns(lite):
    text = "Fecha: 02/03/2026\nNHC;Cuándo;Servicio;Estado\n1;13/03/2026;Fisio;Citada\n"
    assert "no column for starts_at" in lite.ingest(text, status=1).err


def test_a_date_left_out_by_mistake_is_not_filled(lite):
    lite.ingest([visit(n, "" if n in (3, 6) else TUE, time="") for n in range(8)])
    assert lite.sql("SELECT line FROM v_rejected_rows ORDER BY 1") == [(5,), (8,)]


def test_free_slots_are_skipped_and_raise_no_alarm(lite):
    free = [visit("", status=word, phone="") | {"patient_id": who} for word in ("Libre", "") for who in ("", "LIBRE")]
    assert "1 row, 1 new, 8 free slots" in lite.run(MON, [visit(1), *free, *free]).out


def test_fixed_width_text_is_refused_with_advice_that_works(lite):
    text = "NHC   FECHA     SERVICIO  ESTADO\n----- --------- --------- ------\n7001  11-MAR-26 Fisio     Citada\n"
    assert "fixed-width" in lite.ingest(text, name="a.txt", status=1).err


def test_an_archives_files_are_one_export(lite):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("norte.csv", as_csv([visit(1)]))
        archive.writestr("sur/sur.html", merged_file("html"))
        archive.writestr("LEEME.txt", "Exportado del sistema")
    assert "LEEME.txt" in lite.ingest(content.getvalue(), name="a.zip").out
    assert len(lite.statuses()) == 4
    assert "cut short" in lite.ingest(gzip.compress(as_csv(history()).encode())[:900], name="b.gz", status=1).err


def test_a_file_that_we_do_not_read_is_named_while_it_is_the_newest(lite):
    lite.export([visit(1)])
    lite.export("", name="citas.7z")
    assert "citas.7z" in lite.run(MON).out
    assert "citas.7z" not in lite.run(MON, [visit(1), visit(2)]).out


def test_a_damaged_character_is_refused_until_the_encoding_is_set(lite):
    content = as_csv([visit(1, patient_name="Aurora Peña", Obs="revisión")]).encode().replace("ón".encode(), b"\xc3")
    assert 'encoding = "utf-8"' in lite.ingest(content, status=1).err
    lite.set(source__encoding="utf-8")
    lite("ingest")
    assert stored(lite, "patient_name") == [("Aurora Peña",)]


@pytest.mark.parametrize("kind", ["stray.xlsx", "undeclared.xlsx", "stray.ods", "bomb.gz", "bomb.zip"])
def test_a_small_file_that_would_fill_the_memory_is_refused_within_a_gigabyte(lite, kind):
    content = io.BytesIO()
    if kind.endswith("xlsx"):
        book = openpyxl.Workbook()
        book.active["A1"] = book.active["CQ1000000"] = "stray"
        book.save(declared := io.BytesIO())
        with zipfile.ZipFile(declared) as parts, zipfile.ZipFile(content, "w") as archive:
            for name in parts.namelist():
                archive.writestr(
                    name, parts.read(name).replace(b"A1:CQ1000000", b"A1:B2" if "un" in kind else b"A1:CQ1000000")
                )
    elif kind.endswith("ods"):
        book = odf.opendocument.OpenDocumentSpreadsheet()
        book.spreadsheet.addElement(sheet := odf.table.Table(name="Citas"))
        sheet.addElement(row := odf.table.TableRow(numberrowsrepeated=1_000_000))
        row.addElement(odf.table.TableCell(valuetype="float", value=1, numbercolumnsrepeated=95))
        book.save(content)
    elif kind.endswith("gz"):
        content.write(gzip.compress(bytes(1 << 24)) * 129)
    else:
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr("citas.csv", "")
            archive.filelist[0].file_size = 3 << 30
    lite.export(content.getvalue(), name=kind)
    limit = (1 << 30, 1 << 30)
    process = lite.spawn(
        "ingest",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limit),
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    said, _ = process.communicate()
    assert (process.returncode, "spans over" in said or "unpacks to over" in said) == (1, True), said


@pytest.mark.parametrize(
    ("day", "time", "start"),
    [
        ("03-MAR-26 04.30.00.000000000 PM", "", "16:30"),
        ("03/03/26 16:30:00,000000", "", "16:30"),
        ("2026-03-03-16.30.00.000000", "", "16:30"),
        ("2026-03-03 01:00:00", "16:30", "16:30"),
        ("3/3/2026", "12:30-01:00", "12:30"),
        ("3/3/2026", "09:00:00-10:00", "09:00"),
        ("3/3/2026 12:30-01:00", "", "12:30"),
        ("3/3/2026", "4:00 - 4:30 pm", "16:00"),
    ],
)
def test_times_as_report_tools_write_them(lite, day, time, start):
    lite.ingest([visit(1, day, time="", Hora=time)])
    assert stored(lite, "starts_at") == [(f"{TUE} {start}:00",)]


def test_an_age_in_days_or_months_is_not_years(lite):
    lite.ingest([visit(n, age=cell) for n, cell in enumerate(["20 días", "8 meses", "30 m", "3 años y 2 meses"])])
    assert stored(lite, "age") == [(0,), (0,), (2,), (3,)]


def test_a_guessed_date_order_is_said_to_be_one(lite):
    assert "day first is a guess" in lite.ingest([visit(1, "3/4/2026")]).out
    assert "guess" not in lite.ingest([visit(2, "13/4/2026")]).out + lite.ingest([visit(3, "3/5/2026")]).out


def test_site_and_remarks_are_printed_and_remarks_obey_retention(clinic):
    clinic.set(source__columns={"remarks": ["Ambulancia", "Contacto", "Idioma"]})
    extra = {"Centro": "Norte", "Ambulancia": "S", "Contacto": "su hija Marker", "Idioma": "", "Observaciones": "VIH"}
    clinic.run(MON, [visit(1, **extra), visit(2, "2025-03-03", "attended", **extra), visit(3, Ambulancia="N")])
    assert all(words in clinic.page(MON) for words in ("Norte", "Ambulancia; Contacto: su hija Marker"))
    assert "VIH" not in str(stored(clinic, "*"))
    clinic.set(privacy__keep_contacts_days=30)
    for _ in range(2):
        clinic.run(MON)
        assert [bool(remarks) for (remarks,) in stored(clinic, "remarks")] == [True, False, False]
        clinic("ingest", "--force")


@pytest.mark.parametrize(
    ("reason", "hospitals"),
    [
        ("AUSENCIA DEL PROFESIONAL", True),
        ("Anulada por el centro", True),
        ("Obras", True),
        ("Enfermedad", False),
        ("Paciente cambia de centro", False),
    ],
)
def test_whose_cancellation_it_was(reason, hospitals):
    assert cancellations.is_the_hospitals(reason, ["obras"]) == hospitals


def test_only_the_patients_late_cancellations_count_and_none_is_worded_as_a_miss(lite):
    def cancelled(patient, status="Anulada", **more):
        days = [f"2026-02-{day}" for day in range(23, 28)]
        return [visit(f"{patient}{day}", day, status, patient, cancelled_at=f"{day} 08:00", **more) for day in days]

    lite.set(source__late_cancel_hours=24, calls__threshold=0)
    habits = [row | {"patient_id": f"H{row['age'] // 3}", "age": ""} for row in history(800)]
    rows = cancelled("own") + cancelled("reason", cancel_reason="Huelga") + cancelled("word", "Anulada por el hospital")
    lite.run(MON, habits + rows + [visit(name, patient=name) for name in ("own", "reason", "word")])
    assert lite.one("SELECT row_count FROM model_versions") == 805
    assert "faltó" not in lite.page(MON)
    assert lite.page(MON).count("anuló con poca antelación 5 citas recientes") == 1


def test_distance_comes_from_the_postcode_also_for_rows_already_stored(clinic):
    places = [("05001", 40.0, -4.0), ("05002", 40.5, -4.0), ("05002", 41.5, -4.0)]
    (clinic.folder / "ES.txt").write_text(
        "".join(f"ES\t{code}\t\t\t\t\t\t\t\t{lat}\t{lon}\t4\n" for code, lat, lon in places)
    )
    far = [row | {"area": "5002" if row["status"] == "no_show" else "05001 Ávila", "age": ""} for row in history()]
    own = [visit(1, area="5002"), visit(2, area="5002", distance_km=3), visit(3, area="99999")]
    clinic.ingest(far + own)
    clinic.set(distance__postcodes="ES.txt", distance__hospital_postcode=5001)
    assert "not found in ES.txt: 1, on 1 appointment" in clinic.run(MON).out
    assert clinic.sql(f"SELECT distance_km FROM v_appointments WHERE starts_at > '{MON}' ORDER BY patient_id") == [
        (111.2,),
        (3,),
        (None,),
    ]
    assert "vive a 111 km" in clinic.page(MON)
    clinic.set(distance__hospital_postcode="28001")
    assert "is not in distance.postcodes" in clinic.run(MON, status=3).err


HEAD = "NHC;Fecha cita;Hora;Servicio;Estado"
ROW = "1;03/03/2026;9:00;Fisio;Citada"
UNDATED = "Servicio: Fisio\nNHC;Hora;Paciente;Estado\n03/03/2026;;;\n1;9:00;Ana;Citada\n{};;\n2;9:00;Bea;Citada\n"


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("NHC;Fecha;Fecha actual;Hora;Servicio;Estado\n1;03/03/2026;02/03/2026;9:00;Fisio;Citada\n", [TUE]),
        ("NHC;Fecha;Hora;Actual time;Servicio;Estado\n1;03/03/2026;9:00;9:47;Fisio;Citada\n", [TUE]),
        ("NHC;Fecha (mm/dd/aaaa);Hora;Servicio;Estado\n1;03/04/2026;9:00;Fisio;Citada\n", [WED]),
        ("Fecha: 02/03/2026\nServicio: F\nCitas del día 03/03/2026\nNHC;Hora;Estado\n1;9:00;Citada\n", [TUE]),
        (UNDATED.format("04/03/2026 (miércoles);"), [TUE, WED]),
        (UNDATED.format("Día 04/03/2026;"), [TUE, WED]),
        (UNDATED.format("Fecha: 02/03/2026 22:15;Página 1"), [TUE, TUE]),
        (UNDATED.format("Impreso el 02/03/2026;"), [TUE, TUE]),
        (UNDATED.format("Lo que toca el 04/03/2026;"), [TUE]),
        (
            "Servicio;Fecha;Hora;NHC;Estado\nA;03/03/2026;9:00;1;Citada\n;;9:00;2;Citada\nB;03/03/2026;9:00;3;Citada\n"
            "C;03/03/2026;9:00;4;Citada\n;;9:00;5;Citada\n",
            [TUE] * 5,
        ),
    ],
)
def test_a_row_gets_its_own_date_or_none(lite, text, days):
    lite.ingest(text, status=None)
    assert stored(lite, "starts_at") == [(f"{day} 09:00:00",) for day in days]


def test_a_heading_gives_the_name_alone_and_ends_the_clinicians_run(lite):
    lite.ingest(
        "NHC;Fecha;Hora;Estado\nServicio: Fisio (1 cita);;;\nProfesional: Dr. Uno;;;\n1;03/03/2026;9:00;Citada\n"
        "Servicio:;0412;Cardio;\n2;03/03/2026;9:00;Citada\nServicio Trauma;;;\n3;03/03/2026;9:00;Citada\n"
    )
    assert stored(lite, "specialty, clinician") == [("Fisio", "Dr. Uno"), ("Cardio", None), ("Trauma", None)]


def test_a_default_beats_a_letterhead(lite):
    lite.set(source__defaults={"specialty": "Fisio"})
    lite.ingest("Unidad: Admisión\nNHC;Fecha cita;Hora;Estado\n1;03/03/2026;9:00;Citada\n")
    assert stored(lite, "specialty") == [("Fisio",)]


@pytest.mark.parametrize(
    ("header", "against", "harmless"),
    [
        ("FEC_FALLEC", "01/02/2026", ""),
        ("Estado paciente", "Fallecido", "Ingresado"),
        ("Motivo baja", "Defunción", "Traslado"),
        ("Observaciones", "EXITUS", "Padre fallecido"),
        ("Preferencia de contacto", "No llamar", "Teléfono"),
        ("Vivo", "N", "S"),
        ("Permite llamadas", "N", "S"),
        ("Se puede llamar", "N", "S"),
        ("Motivo anulación", "Lo pide el paciente", "Ninguno"),
    ],
)
def test_a_column_that_speaks_against_a_booking_puts_it_in_doubt(lite, header, against, harmless):
    lite.set(calls__specialties=["Fisio"])
    lite.export(f"{HEAD};{header}\n1;03/03/2026;9:00;Fisio;;{against}\n2;03/03/2026;9:30;Fisio;;{harmless}\n", MON)
    lite.run(MON, status=3)
    assert lite.sql("SELECT patient_id FROM v_call_list WHERE doubt IS NULL") == [("2",)]


def test_a_ticked_box_in_a_web_report_is_a_yes(lite):
    rows = [[*HEAD.split(";"), "Anulada"], [*ROW.split(";"), '<input type="checkbox" checked>']]
    rows.append(["2", *ROW.split(";")[1:], '<span><input type="checkbox"></span>'])
    lite.ingest("<table>" + "".join("<tr><td>" + "<td>".join(row) + "</tr>" for row in rows) + "</table>", name="a.xls")
    assert stored(lite, "status") == [("cancelled",), ("booked",)]


@pytest.mark.parametrize(
    ("word", "status"),
    [
        *((word, None) for word in ("Ausente por vacaciones del médico", "Falta por huelga", "Pendiente por anular")),
        *((word, None) for word in ("Citada por error", "Atendida por equivocación", "Pendiente por reprogramar")),
        *((word, "booked") for word in ("Citada por teléfono", "Citada por cambio de agenda")),
        *((word, None) for word in ("Pendiente por reprogramación", "No acude por fallecimiento")),
        ("Anulada por error", "cancelled"),
    ],
)
def test_a_status_whose_tail_may_undo_it_is_unknown(word, status):
    assert statuses.meaning(word, "status", {}) == status


def test_a_hint_that_turns_the_meaning_round_is_no_hint():
    assert names.meanings("Asistencia (1=Sí, 0=No)").keys() == {"attended"}
    assert not names.meanings("Asistencia (0=Sí, 1=No)")
