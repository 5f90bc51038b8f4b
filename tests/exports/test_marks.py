"""Which way round a column of marks is read, and which unused columns may be one."""

import pytest

from noshow_batch.exports import deaths, names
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
    *("Call opt-in", "wantsReminder", "Acepta avisos de cancelación", "Puede molestar", "Acepta llamadas (Si-No)"),
    *("Llamadas activas", "Reminders enabled", "Permite llamadas exclusivamente", "OK to phone", "Contactable"),
    *("Sin oposición a llamadas", "No se opone a llamadas", "No objection to calls"),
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
    *("Sin llamadas ni SMS", "Llamadas no autorizadas", "Recordatorios desactivados"),
]


@pytest.mark.parametrize("header", PERMISSIONS + DENIALS)
def test_a_wish_about_calls_is_suspected_and_read_the_way_that_its_header_says(header):
    assert names.suspected(header) == "do_not_call"
    assert names.sense("do_not_call", header) == (Sense.DENIAL if header in DENIALS else Sense.PERMISSION)


@pytest.mark.parametrize(
    "header",
    [
        *("Recordatorio enviado", "Recordatorio", "Acepta SMS", "No desea recordatorios por email", "Notas aviso"),
        *("Consentimiento informado", "Persona de contacto autorizada", "Sin calle", "Contactado", "Nº aviso"),
        *("Recordatorio no enviado", "Llamada no contestada", "Comunicación no verbal"),
        *("Anulaciones previas", "Cónyuge fallecido", "No llamar antes de", "Propósito de la llamada"),
    ],
)
def test_other_headers_about_contact_or_consent_raise_no_alarm(header):
    assert names.suspected(header) is None


@pytest.mark.parametrize(
    ("name", "header", "marked", "free", "reading"),
    [
        ("do_not_call", "Quiere aviso", "N", "S", "a no means do_not_call"),
        ("do_not_call", "Recordatorio telefónico", "0", "1", "a no means do_not_call"),
        ("do_not_call", "Fecha consentimiento", "No", "03/02/2025", "a no means do_not_call"),
        ("do_not_call", "Contacto", "No llamar", "Llamar", "a no means do_not_call"),
        ("do_not_call", "Oposición", "Activa", "No", "a yes means do_not_call"),
        ("do_not_call", "LOPD", "S", "N", "a yes means do_not_call"),
        ("may_call", "LOPD", "N", "S", "a no means do_not_call"),
        ("deceased", "Baja", "Exitus", "Activo", "a yes, or a word for a death, means deceased"),
        ("deceased", "Motivo baja", "Fallecimiento", "Traslado", "a yes, or a word for a death, means deceased"),
        ("deceased", "Situación paciente", "07", "Desplazado", "a yes, or a word for a death, means deceased"),
        ("deceased", "Tipo de alta", "Exitus", "Alta", "a yes, or a word for a death, means deceased"),
        ("deceased", "Estado paciente", "F", "No", "a yes, or a word for a death, means deceased"),
        ("deceased", "Exitus activo", "S", "N", "a yes means deceased"),
        ("do_not_call", "No llamar", "Sí", "Acepta", "a yes means do_not_call"),
        ("deceased", "Paciente activo", "N", "S", "a no means deceased"),
        ("deceased", "Vivo (Sí o No)", "No", "Sí", "a no means deceased"),
    ],
)
def test_a_mapped_column_marks_the_right_patients(lite, name, header, marked, free, reading):
    lite.set(source__columns={name: header})
    lite.export([visit(n, **{header: cell}) for n, cell in enumerate([marked, free, ""])])
    assert f"{reading} (1 patient)" in lite("ingest", "--dry-run").out
    lite("ingest")
    assert lite.sql(f"SELECT patient_id FROM v_appointments WHERE {reading.split()[-1]}") == [("P0",)]


@pytest.mark.parametrize("header", ["LOPD", "No consta oposición"])
def test_a_column_that_would_mark_most_patients_is_refused_until_its_sense_is_stated(lite, header):
    lite.set(source__columns={"do_not_call": header})
    rows = [visit(n, **{header: "S" if n else "N"}) for n in range(30)]
    assert "map it to may_call" in lite.ingest(rows, status=1).err
    lite.set(source__columns={"may_call": header})
    lite.run(MON)
    assert lite.held_back(MON) == {"A0": "do_not_call"}


@pytest.mark.parametrize("header", ["No llamar", "No desea recordatorios", "Oposición"])
def test_a_refusal_that_is_mapped_as_a_permission_refuses_the_file(lite, header):
    lite.set(source__columns={"may_call": header})
    assert "Map it to do_not_call" in lite.ingest([visit(1, **{header: "S"}), visit(2, **{header: "N"})], status=1).err
    assert lite.statuses() == {}


def test_consent_may_be_given_in_words_and_the_warning_names_may_call(lite):
    given = ["Autorizado", "Otorgado", "OK", "Sí, por las tardes", "Acepta llamadas", "Activado"]
    others = ["Denegado", "No acepta", "Sí, solo SMS", "Consentimiento pendiente", "Desactivado"]
    rows = [visit(n, **{"Consentimiento de contacto": cell}) for n, cell in enumerate(others + given)]
    assert 'may_call = "Consentimiento de contacto"' in lite.run(MON, rows, status=3).err
    lite.set(source__columns={"may_call": "Consentimiento de contacto"})
    lite.run(MON)
    assert lite.held_back(MON) == {f"A{n}": "do_not_call" for n in range(len(others))}


@pytest.mark.parametrize(
    ("reason", "is_theirs"),
    [
        *((reason, True) for reason in ("Exitus", "Anulada por fallecimiento", "Fallecido antes de la cita")),
        *((reason, True) for reason in ("Exitus, familia avisa", "Fallecido según su hija", "Patient died")),
        *((reason, False) for reason in ("Fallecimiento de un familiar", "Defunción suegro", "Death in the family")),
        *((reason, False) for reason in ("Urgencia vital", "Traslado a Ripoll", "Neuroma de Morton", "No fallecido")),
    ],
)
def test_a_reason_may_tell_of_the_patients_own_death(reason, is_theirs):
    assert deaths.is_the_patients(reason) == is_theirs


def test_a_usual_header_may_mark_everyone(lite):
    lite.run(MON, [visit(n, Fallecido="S") for n in range(30)])
    assert len(lite.held_back(MON)) == 30


def test_phones_under_a_header_of_consent_raise_no_doubt(lite):
    lite.run(MON, [visit(1, **{"Tfno. del contacto autorizado por escrito": "000 111 333"})])
    assert lite.sql("SELECT patient_id, doubt FROM v_call_list") == [("P1", None)]


def test_a_column_of_cancellations_may_say_active(lite):
    lite.ingest([visit(1, Anulada="Anulada"), visit(2, Anulada="Activa")])
    assert lite.statuses() == {"A1": "cancelled", "A2": "booked"}


def test_a_column_of_active_bookings_is_suspected_and_cancels_by_its_no(lite):
    lite.run(MON, [visit(1, **{"Cita activa": "N"}), visit(2, **{"Cita activa": "S"})], status=3)
    assert lite.sql("SELECT patient_id FROM v_call_list WHERE doubt IS NULL") == [("P2",)]
    lite.set(source__columns={"cancelled": "Cita activa"})
    lite.run(MON)
    assert lite.statuses() == {"A1": "cancelled", "A2": "booked"}
