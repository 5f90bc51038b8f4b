import io

import openpyxl
import pyarrow as pa
import pytest

from noshow_batch.exports import free_text
from tests.clinic import MON, TUE, WED, history, visit

PAST = "2026-02-20"

STATE_A_MARK = [
    "EXITUS",
    "Èxitus",
    "Paciente fallecido el 03/02/2026",
    "Silla de ruedas. Falleció; avisa su hija",
    "*** NO LLAMAR ***",
    "No llamar, es sordo",
    "Lumbalgia\nOjo: no desea que le llamen",
    "Não contactar",
    "Patient died on 3/2",
]
DO_NOT = [
    "Padre fallecido",
    "Marido: fallecido",
    "No fallecido",
    "Duelo por fallecimiento de su esposa",
    "No llamar antes de las 10",
    "No llamar al fijo",
    "Dead bug, 3 series",
    "Llamar por la tarde",
    "",
    None,
]


@pytest.mark.parametrize(("texts", "states"), [(STATE_A_MARK, True), (DO_NOT, False)])
def test_only_a_clause_that_says_nothing_else_states_a_mark(texts, states):
    found = free_text.states_a_mark(pa.chunked_array([texts], pa.string()))
    assert dict(zip(texts, found.fill_null(False).to_pylist(), strict=True)) == dict.fromkeys(texts, states)


def doubts(clinic):
    return dict(clinic.sql("SELECT patient_id, doubt FROM v_call_list"))


@pytest.mark.parametrize(
    "said",
    [
        {"Notas": "Exitus. Marker"},
        {"Circunstancia al alta": "Alta por exitus"},
        {"status": "Anulada", "Causa": "Defunción"},
        {"status": "Exitus"},
        {"status": "No acude por fallecimiento"},
    ],
)
def test_a_death_stated_on_another_visit_puts_the_booking_in_doubt_until_the_patient_is_marked(lite, said):
    rows = [visit(1, PAST, "no_show") | said, visit(2, TUE, patient="P1"), visit(3), visit(4, WED), *history(20)]
    outcome = lite.run(MON, rows, status=3)
    assert "for 1 patient, first on line 2" in outcome.err
    assert "Marker" not in outcome.text + lite.page(MON) + str(lite.sql("SELECT * FROM v_appointments"))
    assert doubts(lite) == {"P1": "column", "P3": None}
    lite("calls", "record", "P1", "deceased")
    lite.run(MON, [*rows, visit(5, WED)])
    assert lite.listed(MON) == ["P3"]


@pytest.mark.parametrize("cure", [{"source__unused": ["Notas"]}, {"source__columns": {"remarks": "Notas"}}])
def test_a_column_that_is_declared_unused_or_printed_is_not_searched(lite, cure):
    lite.run(MON, [visit(1, Notas="No llamar")], status=3)
    lite.set(**cure)
    lite.run(MON)
    assert doubts(lite) == {"P1": None}


def test_a_workbook_is_searched_as_text_is(lite):
    book = openpyxl.Workbook()
    dead, other = visit(1, Alertas="EXITUS"), visit(2, Alertas=7)
    for row in (dead.keys(), dead.values(), other.values()):
        book.active.append(list(row))
    book.save(content := io.BytesIO())
    lite.export(content.getvalue(), name="citas.xlsx")
    lite.run(MON, status=3)
    assert doubts(lite) == {"P1": "column", "P2": None}


def test_nothing_is_said_of_a_patient_who_is_marked_or_has_no_booking_nor_of_a_relative(lite):
    rows = [visit(1, PAST, "no_show", Notas="Exitus"), visit(2, Notas="Exitus", deceased="S")]
    assert "Notas" not in lite.run(MON, [*rows, visit(3, Cónyuge="Fallecido")]).text
    assert lite.listed(MON) == ["P3"]


def test_a_file_of_changes_need_not_show_the_booking_for_the_death_to_be_reported(lite):
    lite.set(source__mode="changes")
    lite.run(MON, [visit(1, WED)])
    assert "first on line 2" in lite.run(TUE, [visit(2, MON, "no_show", patient="P1", Notas="Exitus")], status=3).err
