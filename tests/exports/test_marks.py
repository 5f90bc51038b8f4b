"""Which way round a column of marks is read, and which unused columns may be one."""

import pytest

from noshow_batch.exports import names
from noshow_batch.exports.senses import Sense
from tests.clinic import MON, visit

PERMISSIONS = [
    *(
        "Quiere aviso",
        "Acepta recordatorios",
        "Consentimiento contacto",
        "Admite llamadas",
        "Llamar",
        "Se puede llamar",
    ),
    *("PERMITELLAMADAS", "Llamadas autorizadas (S/N)", "Vol recordatori", "Aceita contato", "OK to call"),
    *("Call opt-in", "wantsReminder"),
]
DENIALS = [
    *("No desea ser contactado", "No desea recordatorios", "Rechaza recordatorio", "NOACEPTAAVISOS", "Don't call"),
    *(
        "Bloqueo de llamadas",
        "Consentimiento de contacto revocado",
        "Baja avisos",
        "Reminder opt-out",
        "Não quer ligar",
    ),
    "Sin llamadas ni SMS",
]


@pytest.mark.parametrize("header", PERMISSIONS + DENIALS)
def test_a_wish_about_calls_is_suspected_and_read_the_way_that_its_header_says(header):
    assert names.suspected(header) == "do_not_call"
    assert names.sense(header) == (Sense.DENIAL if header in DENIALS else Sense.PERMISSION)


@pytest.mark.parametrize(
    "header",
    [
        *("Recordatorio enviado", "Recordatorio", "Acepta SMS", "No desea recordatorios por email", "Notas aviso"),
        *("Consentimiento informado", "Persona de contacto autorizada", "Sin calle", "Contactado", "Nº aviso"),
    ],
)
def test_other_headers_about_contact_or_consent_raise_no_alarm(header):
    assert names.suspected(header) is None


@pytest.mark.parametrize(
    ("name", "header", "marked", "free"),
    [
        ("do_not_call", "Quiere aviso", "N", "S"),
        ("do_not_call", "Recordatorio telefónico", "0", "1"),
        ("do_not_call", "Fecha consentimiento", "No", "03/02/2025"),
        ("do_not_call", "Contacto", "No llamar", "Llamar"),
        ("do_not_call", "Oposición", "Activa", "No"),
        ("do_not_call", "LOPD", "S", "N"),
        ("may_call", "LOPD", "N", "S"),
    ],
)
def test_a_mapped_column_marks_those_who_do_not_want_calls(lite, name, header, marked, free):
    lite.set(source__columns={name: header})
    lite.export([visit(n, **{header: cell}) for n, cell in enumerate([marked, free, ""])])
    answer = "no" if name == "may_call" or names.sense(header) == Sense.PERMISSION else "yes"
    assert f"a {answer} means do_not_call (1 patient)" in lite("ingest", "--dry-run").out
    lite.run(MON)
    assert lite.held_back(MON) == {"A0": "do_not_call"}


def test_a_column_that_would_mark_most_patients_is_refused_until_its_sense_is_stated(lite):
    lite.set(source__columns={"do_not_call": "LOPD"})
    rows = [visit(n, LOPD="S" if n else "N") for n in range(30)]
    assert "map it to may_call" in lite.ingest(rows, status=1).err
    lite.set(source__columns={"may_call": "LOPD"})
    lite.run(MON)
    assert lite.held_back(MON) == {"A0": "do_not_call"}


def test_a_usual_header_may_mark_everyone(lite):
    lite.run(MON, [visit(n, **{"No llamar": "S"}) for n in range(30)])
    assert len(lite.held_back(MON)) == 30


def test_a_column_of_active_bookings_is_suspected_and_cancels_by_its_no(lite):
    lite.run(MON, [visit(1, **{"Cita activa": "N"}), visit(2, **{"Cita activa": "S"})], status=3)
    assert lite.sql("SELECT patient_id FROM v_call_list WHERE doubt IS NULL") == [("P2",)]
    lite.set(source__columns={"cancelled": "Cita activa"})
    lite.run(MON)
    assert lite.statuses() == {"A1": "cancelled", "A2": "booked"}
