"""Deaths and refusals of calls that an export tells of in passing."""

import io

import openpyxl
import pyarrow as pa
import pytest

from noshow_batch.exports import statements
from tests.clinic import MON, TUE, WED, as_csv, history, visit

PAST = "2026-02-20"
STATEMENTS = [
    *("EXITUS", "Èxitus", "Exitus\u00a0", "Exitus letalis", "Exitus: Sí", "Fallecimiento", "Alta por defunción"),
    *("Fallecido en domicilio", "Fallece el 30/12", "PACIENTE FALLECIDO NO CITAR", "Llama la hija: ha fallecido"),
    *("Exitus. Vivía con su hija", "Patient died", "*** NO LLAMAR ***", "No llamar, es sordo", "Não contactar"),
    *("Lumbalgia\nOjo: no desea que le llamen", "No desea recibir llamadas", "Defuncio\u0301n"),
]
OTHER_TEXTS = [
    *("Padre fallecido", "Madre (fallecida) con cáncer", "No fallecido", "Exitus - no", "Exitus (N)", "Óbito fetal"),
    *("Duelo por fallecimiento", "Riesgo de muerte súbita", "Dead bug, 3 series", "Finado, José"),
    *("No llamar antes de las 10", "No llamar al fijo", "No llamar el 3/2", "Llamar por la tarde", ""),
]


def doubts(clinic, day):
    return dict(clinic.sql(f"SELECT patient_id, doubt FROM v_call_list WHERE run_date = '{day}'"))


def test_a_death_counts_unless_it_is_anothers_and_a_refusal_only_as_a_whole_clause():
    assert statements.among(statements.sift(pa.array([*STATEMENTS, *OTHER_TEXTS, None]))) == STATEMENTS


@pytest.mark.parametrize(
    "said",
    [
        {"Notas": "Exitus. Marker"},
        {"status": "Anulada", "Causa": "Defunción"},
        {"status": "Exitus"},
        {"status": "No acude por fallecimiento"},
    ],
)
def test_a_death_stated_on_another_visit_puts_the_booking_in_doubt_until_the_patient_is_marked(lite, said):
    rows = [visit(1, PAST, "no_show") | said, visit(2, TUE, patient="P1"), visit(3), visit(4, WED), *history(20)]
    outcome = lite.run(MON, rows, status=3)
    assert "in 1 row, first on line 2" in outcome.out
    assert "Marker" not in outcome.text + lite.page(MON) + str(lite.sql("SELECT * FROM statements"))
    assert doubts(lite, MON) == {"P1": "stated", "P3": None}
    assert "Una anotación habla de fallecimiento" in lite.page(MON)
    lite("calls", "record", "P1", "deceased")
    lite.run(MON)
    assert lite.listed(MON) == ["P3"]


@pytest.mark.parametrize("mode", ["snapshot", "changes"])
def test_it_outlasts_its_row_and_reaches_a_booking_that_another_export_brings(clinic, mode):
    clinic.set(source__mode=mode)
    clinic.run(MON, [visit("then", PAST, "no_show", patient="P1", Notas="Exitus"), visit(2), visit(3, WED)])
    clinic.run(TUE, [visit(1, WED), visit(3, WED)], status=3)
    assert doubts(clinic, TUE) == {"P1": "stated", "P3": None}


def test_one_that_is_dismissed_stays_so_until_something_else_is_said(clinic):
    rows = [visit(1, WED, Notas="Por las mañanas, no llamar"), visit(2, TUE), visit(3, WED)]
    clinic.run(MON, rows)
    clinic("calls", "allow", "P1")
    clinic.run(TUE, [*rows, visit(4, WED)])
    clinic.run(TUE, [rows[0] | {"Notas": "Exitus"}, *rows[1:], visit(4, WED)], status=3)
    clinic("exports", "undo", "export-3.csv")
    clinic.run(TUE)
    assert doubts(clinic, TUE) == {"P1": None, "P3": None, "P4": None}


@pytest.mark.parametrize(
    ("setting", "doubt"),
    [({"source__unused": ["Notas"]}, None), ({"source__columns": {"deceased": "Notas"}}, "stated")],
)
def test_once_its_file_has_gone_only_declaring_the_column_unused_ends_it(lite, setting, doubt):
    lite.run(MON, [visit(1, Notas="Exitus")], status=3)
    next(lite.inbox.iterdir()).unlink()
    lite.set(**setting)
    lite.run(MON, status=3 if doubt else 0)
    assert doubts(lite, MON) == {"P1": doubt}


def test_it_follows_a_new_record_number_and_shows_in_the_scores_of_the_unlisted(clinic):
    clinic.set(calls__max_per_day=1)
    rows = [visit(1), visit(2, WED), visit(3, WED, time="10:00", patient_name="Ana Peña")]
    clinic.run(MON, [*rows, visit("then", PAST, "no_show", patient="P3", patient_name="Ana Peña", Notas="Exitus")])
    clinic.run(TUE, [*rows[:2], rows[2] | {"patient_id": "N3"}], status=3)
    assert clinic.sql("SELECT patient_id, doubt FROM v_scores WHERE NOT listed AND doubt IS NOT NULL") == [
        ("N3", "stated")
    ]


def test_it_waits_for_a_patient_whose_only_row_was_rejected(clinic):
    clinic.set(source__mode="changes")
    clinic.run(MON, [*history(20), visit("then", PAST, "Exitus", patient="P1")])
    clinic.run(TUE, [visit(1, WED)], status=3)
    assert doubts(clinic, TUE) == {"P1": "stated"}


def test_lifting_a_mark_does_not_dismiss_it(lite):
    lite.run(MON, [visit(1, do_not_call="S"), visit(2)])
    lite.run(MON, [visit(1, do_not_call="", Notas="Exitus"), visit(2)])
    lite("calls", "allow", "P1")
    lite.run(MON, status=3)
    assert "dismissed" in lite("calls", "allow", "P1").out
    lite.run(MON)


def test_each_of_two_columns_with_one_long_header_is_searched_and_can_be_declared(lite):
    header = "Observaciones generales del profesional que atiende"
    text = as_csv([visit(1, first="Exitus", second="")]).replace("first", header).replace("second", header)
    assert f'"{header}"' in lite.run(MON, text, status=3).out
    lite.set(source__unused=[header])
    lite.run(MON)


def test_a_workbook_is_searched_as_text_is(lite):
    book, dead, other = openpyxl.Workbook(), visit(1, Alertas="EXITUS"), visit(2, Alertas=7)
    for row in (dead.keys(), dead.values(), other.values()):
        book.active.append(list(row))
    book.save(content := io.BytesIO())
    lite.export(content.getvalue(), name="citas.xlsx")
    lite.run(MON, status=3)
    assert doubts(lite, MON) == {"P1": "stated", "P2": None}


def test_nothing_is_said_of_a_patient_who_is_marked_nor_of_a_relative(lite):
    said = lite.run(MON, [visit(1, Notas="Exitus", deceased="S"), visit(2, Cónyuge="Fallecido")]).text
    assert "unused column" not in said
    assert doubts(lite, MON) == {"P2": None}
