"""Folders, refusals, limits and the dry run."""

import io
import os
import pty
import subprocess
import zipfile
from contextlib import suppress

import openpyxl
import pytest

from noshow_batch.exports import reading
from tests.clinic import MON, NOSHOW, TUE, WED, as_csv, history, visit

SWAP = {"attended": "no_show", "no_show": "attended"}


def test_a_folder_is_taken_oldest_first_and_each_file_once(clinic):
    clinic.export([visit(1, WED, "cancelled")], TUE, "a.csv")
    first = clinic.export([visit(1, WED)], MON, "b.csv")
    for name in ("~$a.xlsx", ".~lock.a.csv#", ".hidden.csv", "notes.pdf"):
        clinic.export("not an export", name=name)
    said = clinic("ingest").out
    assert said.index("b.csv") < said.index("a.csv")
    assert clinic.statuses() == {"A1": "cancelled"}
    first.touch()
    assert clinic("ingest").out == "Skipped  2 files already taken\n"


def test_a_file_is_taken_again_when_it_or_the_mappings_change(clinic):
    clinic.ingest([visit(1, Otro="000333444")], name="citas.csv")
    clinic.ingest([visit(1, time="10:00", Otro="000333444")], name="citas.csv")
    clinic.set(source__columns={"phone": "Otro"})
    clinic("ingest")
    assert clinic.sql("SELECT starts_at, phone FROM v_appointments") == [(f"{TUE} 10:00:00", "000333444")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "Usuario;Fecha;Servicio;Estado\n7;3/3/2026;Fisio;Citada",
            'Headers found: Usuario, Fecha, Servicio, Estado. Under [source.columns] write patient_id = "',
        ),
        ("NHC;Fecha;Estado\n7;3/3/2026;Citada", "[source.defaults]"),
        ("NHC;Fecha;Fecha;Servicio;Estado\n7;1/3/2026;3/3/2026;Fisio;Citada", 'two columns are headed "Fecha"'),
        ("Paciente;Fecha;Servicio;Estado\nAna Ruiz;3/3/2026;Fisio;Citada", "namesakes would merge"),
        (as_csv([*history(10), *(visit(n, "pronto") for n in range(6))]), "6 of its 16 rows cannot be read"),
        (as_csv(history(9)).replace("PH3", '"PH3'), "quote on line 5 is never closed"),
        (as_csv([visit(1, patient_name="x" * 20_000)]), "longer than 10,000"),
        ("", "empty"),
        ("<html><table><tr><td>NHC", "never ends"),
        (b"PK\x03\x04 cut short", "damaged"),
        (bytes(range(256)) * 9 + b"\x81", "neither a workbook nor text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_refused_file_names_its_cause_and_the_night_goes_on(lite, content, words):
    lite.export(content, name="bad.csv")
    said = lite.run(MON, [visit("good")], status=3).err
    assert "bad.csv was refused" in said
    assert words in said
    assert lite.sql("SELECT patient_id FROM patients") == [("Pgood",)]
    assert "no se pudo cargar" in lite.page(MON)


def test_swapped_statuses_refuse_the_file_whole_unless_forced(clinic):
    clinic.ingest(history(40))
    before = clinic.statuses()
    swapped = [row | {"status": SWAP[row["status"]]} for row in history(40)]
    assert "swapped" in clinic.ingest([*swapped, visit("new")], TUE, status=1).err
    assert clinic.statuses() == before
    assert clinic.one("SELECT count(*) FROM patients") == 40
    clinic("ingest", "--force")
    assert clinic.statuses() == {name: SWAP[status] for name, status in before.items()} | {"Anew": "booked"}


def test_ids_that_now_belong_to_other_patients_refuse_the_file(clinic):
    clinic.ingest([visit(n, patient=f"00{n}") for n in range(9)])
    assert "leading zeros" in clinic.ingest([visit(n, patient=f"{n}") for n in range(9)], TUE, status=1).err
    assert "row numbers" in clinic.ingest([visit(n, patient=f"X{n}") for n in range(9)], TUE, status=1).err


def test_input_past_a_limit_is_refused_unread(lite):
    os.truncate(lite.export("", name="huge.csv"), reading.MAX_FILE_BYTES + 1)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save(sparse := io.BytesIO())
    lite.export(sparse.getvalue(), name="sparse.xlsx")
    with zipfile.ZipFile(bomb := io.BytesIO(), "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.filelist[0].file_size = 3 << 30
    lite.export(bomb.getvalue(), name="bomb.xlsx")
    said = lite("ingest", status=1).err
    assert all(words in said for words in ("larger than 2 GB", "spans over", "unpacks to over"))


def test_a_file_with_only_its_header_is_no_error(clinic):
    assert "0 rows" in clinic.ingest("NHC,Fecha,Hora,Servicio,Estado,Teléfono,Móvil,Edad\n").out


def test_a_dry_run_shows_what_it_understood_and_writes_nothing(clinic):
    clinic.run(MON)
    before = clinic.sql("SELECT * FROM exports"), clinic.statuses(), sorted(clinic.out.iterdir())
    path = clinic.export("NHC;Fecha cita;Servicio;Estado\n1;13/02/2026;Fisio;No acude\n2;03/03/2026;Fisio;Citada\n")
    said = " ".join(clinic("ingest", path, "--dry-run").out.split())
    for words in (
        'patient_id column "NHC"',
        '"No acude" no_show (1)',
        "2026-02-13 to 2026-03-03",
        "2 rows, 2 new",
        "day-first",
    ):
        assert words in said
    assert (clinic.sql("SELECT * FROM exports"), clinic.statuses(), sorted(clinic.out.iterdir())) == before


def test_progress_shows_on_a_terminal_only(lite):
    lite.export(history(20))
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [NOSHOW, "ingest", "--dry-run"], stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
        while piece := screen.read(65536):
            shown += piece
    assert process.wait() == 0
    assert b"Storing appointments" in shown
    assert lite("ingest").err == ""


def test_a_sheet_of_appointments_with_a_missing_column_is_not_passed_over(lite):
    book = openpyxl.Workbook()
    for name, header in (("Mañana", "Fecha"), ("Tarde", "Cuándo")):
        sheet = book.create_sheet(name)
        sheet.append(["NHC", header, "Servicio", "Estado"])
        sheet.append([1, TUE, "Fisio", "Citada"])
    book.save(content := io.BytesIO())
    assert 'sheet "Tarde" has no column for starts_at' in lite.ingest(content.getvalue(), name="a.xlsx", status=1).err


def test_settings_that_find_nothing_and_unused_columns_are_told(lite):
    lite.set(source__columns={"deceased": "Defuncion (S/N)"}, calls__exclude_visit_types=["Domicilio"])
    path = lite.export([visit(1, Defunción="S", Diagnóstico="x", Asistencia="Ambulatoria", visit_type="En casa")])
    assert "Diagnóstico" in lite("ingest", path, "--dry-run").out
    lite.run(MON)
    said = lite.one("SELECT message FROM runs")
    assert 'no column "Defuncion (S/N)", which is mapped to deceased' in said
    assert 'visit type "Domicilio". Choose calls.exclude_visit_types among: En casa' in said
    assert lite.held_back(MON) == {"A1": "deceased"}


def test_a_rejected_row_of_a_workbook_has_its_sheet_and_row_number(lite):
    book = openpyxl.Workbook()
    rows = [["NHC", "Fecha", "Servicio", "Estado"], *([n or None, TUE, "Fisio", "Citada"] for n in range(70, -1, -1))]
    for line, row in enumerate(rows, 4):
        for column, cell in enumerate(row, 3):
            book.active.cell(line, column, cell)
    book.save(content := io.BytesIO())
    lite.ingest(content.getvalue(), name="a.xlsx")
    assert lite.sql("SELECT sheet, line, column_name FROM v_rejected_rows") == [("Sheet", 75, "NHC")]


@pytest.mark.parametrize("names", ["José Íñigo Ángel", "Martí Mercè Lluïsa", "Muñoz Pérez", "Ángel", "Mercè"])
def test_cp850_with_few_accents_is_right_or_refused(lite, names):
    rows = [visit(n, patient_name=f"{name} Gil") for n, name in enumerate([*names.split(), *["Ana"] * 300])]
    said = lite.ingest(as_csv(rows).encode("cp850"), status=None).err
    stored = {name for (name,) in lite.sql("SELECT patient_name FROM patients")}
    assert stored == {row["patient_name"] for row in rows} or (not stored and '"cp850" from DOS' in said)


def test_a_first_file_that_is_cut_just_before_its_last_phone_is_refused(lite):
    content = as_csv([visit(n) for n in range(30)]).rstrip().removesuffix("000111222")
    assert "middle of its last row" in lite.ingest(content, status=1).err


@pytest.mark.parametrize("name", ["Núñez", "NÚÑEZ", "ÁLVAREZ", "Gonçalves"])
def test_utf8_with_one_cut_character_is_refused_and_not_garbled(lite, name):
    content = as_csv([visit(1, patient_name=name), visit(2, patient_name="@")]).encode().replace(b"@", b"Jos\xc3")
    assert "garbled" in lite.ingest(content, status=1).err


def test_late_cancellations_that_cannot_be_told_are_noted(lite):
    lite.set(source__late_cancel_hours=24)
    assert "no cancelled_at" in lite.ingest([visit(1, status="cancelled")]).out
    assert "no cancelled_at" not in lite.ingest([visit(2, status="cancelled", cancelled_at="2026-03-01")]).out
