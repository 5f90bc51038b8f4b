import pyarrow as pa
import pytest

from noshow_batch.exports import free_text
from tests.clinic import MON, TUE, WED, visit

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
    assert dict(zip(texts, found, strict=True)) == dict.fromkeys(texts, states)


@pytest.mark.parametrize("cure", [{"source__unused": ["Notas"]}, {"source__columns": {"remarks": "Notas"}}])
def test_a_death_noted_on_another_visit_puts_the_booking_in_doubt_until_the_column_is_settled(lite, cure):
    rows = [visit(1, "2026-02-20", "no_show", Notas="Exitus. Marker"), visit(2, TUE, patient="P1"), visit(3, WED)]
    outcome = lite.run(MON, rows, status=3)
    assert "Marker" not in outcome.text + lite.page(MON) + str(lite.sql("SELECT * FROM v_appointments"))
    assert lite.sql("SELECT patient_id, doubt FROM v_call_list") == [("P1", "column")]
    lite.set(**cure)
    lite.run(MON)
    assert lite.sql("SELECT patient_id, doubt FROM v_call_list") == [("P1", None)]


def test_a_note_on_a_patient_who_is_marked_or_has_no_booking_raises_nothing(lite):
    rows = [visit(1, "2026-02-20", "no_show", Notas="Exitus"), visit(2, Notas="Exitus", deceased="S"), visit(3)]
    assert "Notas" not in lite.run(MON, rows).text
    assert lite.listed(MON) == ["P3"]
