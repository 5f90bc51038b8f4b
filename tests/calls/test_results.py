"""Results on their way back from the clerk."""

import openpyxl

from noshow_batch.db import results as stored_results
from noshow_batch.db.connection import open_database
from tests.clinic import MON, THU, TUE, WED, history, visit

AGENDA = [visit(n, patient=f"00{n}") for n in range(1, 6)]
NEXT_DAY = [visit("next", WED)]


def results(clinic, day=MON):
    return dict(
        clinic.sql(f"SELECT patient_id, result FROM v_call_list WHERE run_date = '{day}' AND result IS NOT NULL")
    )


def test_the_next_run_reads_the_workbook_sorted_or_not(clinic):
    clinic.run(MON, AGENDA)
    clinic.fill_in(MON, {"001": "Confirma", "002": " anula ", "004": "No answer"})
    clinic.fill_in(MON, {"002": "=llamó su hija", "005": "comunica"}, "Notas")
    book = openpyxl.load_workbook(clinic.workbook(MON))
    choices, _ = book.active.data_validations.dataValidation
    assert "Confirma,Anula,Cambia la cita" in choices.formula1
    header, *rows = book.active.values
    book.active.delete_rows(1, 99)
    for row in [["Llamadas de Marta"], header, *rows[::-1]]:
        book.active.append([str(cell).lstrip("=") if cell else None for cell in row])
    book.save(clinic.workbook(MON))

    summary = clinic.run(TUE, NEXT_DAY).out
    assert results(clinic) == {"001": "confirmed", "002": "cancelled", "004": "no_answer"}
    assert clinic.sql("SELECT note FROM v_call_list WHERE note IS NOT NULL ORDER BY 1") == [
        ("comunica",),
        ("llamó su hija",),
    ]
    assert clinic.sql("SELECT appointment_id, starts_at FROM v_freed_slots") == [("A2", f"{TUE} 09:00:00")]
    assert f"{TUE} 09:00 Fisioterapia" in summary


def test_a_refreshed_list_keeps_its_results_and_those_who_were_called(clinic):
    clinic.run(MON, AGENDA)
    clinic.fill_in(MON, {"004": "Confirma", "005": "Anula"})
    clinic.set(calls__max_per_day=3)
    clinic.run(MON, [*AGENDA[:4], AGENDA[4] | {"status": "cancelled"}])
    assert clinic.listed(MON) == ["001", "004"]
    assert results(clinic) == {"004": "confirmed"}
    assert clinic.sql("SELECT result FROM v_call_results ORDER BY 1") == [("cancelled",), ("confirmed",)]
    assert [row[6] for row in openpyxl.load_workbook(clinic.workbook(MON)).active.values] == [
        "Resultado",
        None,
        None,
        None,
        "Confirma",
        "Anula",
    ]


def test_a_copy_left_open_through_a_refresh_still_means_the_time_it_showed(clinic):
    clinic.run(MON, AGENDA)
    open_in_excel = clinic.workbook(MON).read_bytes()
    clinic.run(MON, [AGENDA[0] | {"starts_at": f"{TUE} 12:00"}, AGENDA[1] | {"status": "cancelled"}, *AGENDA[2:]])
    clinic.workbook(MON).write_bytes(open_in_excel)
    clinic.fill_in(MON, {"001": "Confirma", "002": "Anula"})
    clinic.run(MON)
    assert results(clinic) == {}
    assert clinic.sql("SELECT patient_id, starts_at FROM v_call_results ORDER BY 1") == [
        ("001", f"{TUE} 09:00:00"),
        ("002", f"{TUE} 09:00:00"),
    ]


def test_a_workbook_with_entries_that_were_not_stored_is_never_overwritten(clinic):
    clinic.run(MON, AGENDA)
    clinic.fill_in(MON, {"001": "Confirma", "002": "quizá"})
    typed = clinic.workbook(MON).read_bytes()
    assert "row 3 has a result that is not in the drop-down" in clinic.run(MON, status=3).err
    clinic("list", status=3)
    assert clinic.workbook(MON).read_bytes() == typed
    assert results(clinic) == {"001": "confirmed"}

    clinic.workbook(MON).write_bytes(typed[:900])
    assert "damaged" in clinic.run(MON, status=3).err
    assert clinic.workbook(MON).read_bytes() == typed[:900]


def test_one_call_is_recorded_after_the_workbooks_entries(clinic):
    clinic.run(MON, AGENDA)
    clinic.fill_in(MON, {"001": "No contesta", "002": "Buzón"})
    clinic("calls", "record", "001", "Confirma", "--note", "devolvió la llamada")
    clinic.fill_in(MON, {"003": "Anula"})
    clinic.run(TUE, NEXT_DAY)
    assert results(clinic) == {"001": "confirmed", "002": "voicemail", "003": "cancelled"}
    assert "one of: confirmed" in clinic("calls", "record", "001", "maybe", status=2).err
    assert "--date" in clinic("calls", "record", "1", "confirmed", "--date", MON, status=2).err


def test_a_slot_given_up_by_phone_is_no_lesson_in_missing(lite):
    lite.run(MON, history() + AGENDA[:2])
    lite("calls", "record", "001", "cancelled")
    lite.run(WED, [row | {"status": "no_show"} for row in AGENDA[:2]] + [visit("next", THU, age=40)])
    assert lite.sql("SELECT row_count FROM model_versions ORDER BY id") == [(400,), (401,)]


def test_text_stays_text_in_the_page_and_the_workbook(clinic):
    names = ["<b>Ana</b>", "=1+1", "{=SUM(A1)}", "http://example.org"]
    clinic.set(hospital="<i>H</i>")
    clinic.run(
        MON,
        [visit(n, patient=f"00{n}", patient_name=name, phone="0012", location=name) for n, name in enumerate(names)],
    )
    assert "&lt;b&gt;Ana&lt;/b&gt;" in clinic.page(MON)
    assert "<b>Ana" not in clinic.page(MON)
    assert "<i>H" not in clinic.page(MON)
    clinic.run(MON, [visit(n, patient=f"00{n}", patient_name=name, location=name) for n, name in enumerate(names)])
    _, *rows = openpyxl.load_workbook(clinic.workbook(MON)).active.rows
    assert [[cell.value for cell in (row[1], row[2], row[4])] for row in rows] == [
        [name, f"00{n}", "000 111 222"] for n, name in enumerate(names)
    ]
    assert not any(cell.data_type == "f" or cell.hyperlink for row in rows for cell in row)


def test_an_older_copy_of_the_workbook_does_not_undo_a_recorded_call_but_a_newer_one_can(clinic):
    clinic.run(MON, AGENDA)
    clinic.fill_in(MON, {"001": "No contesta"})
    open_in_excel = clinic.workbook(MON).read_bytes()
    clinic("calls", "record", "001", "cancelled")
    clinic.workbook(MON).write_bytes(open_in_excel)
    clinic.run(MON)
    assert results(clinic) == {"001": "cancelled"}
    clinic.fill_in(MON, {"001": "Confirma"})
    clinic.run(MON)
    assert results(clinic) == {"001": "confirmed"}


def test_a_freed_slots_id_given_to_another_patient_is_a_new_appointment(clinic):
    later = visit("later", WED, patient="WAITING")
    clinic.run(MON, [*AGENDA, visit("second", time="12:00", patient="001"), later])
    clinic("calls", "record", "001", "cancelled", "--note", "Marker note")
    clinic.export(
        [AGENDA[0] | {"patient_id": "WAITING"}, *AGENDA[1:], visit("second", time="12:00", patient="001"), later]
    )
    clinic("ingest")
    clinic("list")
    clinic.run(MON)
    assert results(clinic) == {"001": "cancelled"}
    assert "WAITING" in clinic.listed(MON)
    assert clinic.sql("SELECT DISTINCT patient_id, note FROM v_call_results") == [("001", "Marker note")]
    assert clinic.sql("SELECT status FROM v_appointments WHERE patient_id = '001' ORDER BY starts_at") == [
        ("withdrawn",),
        ("booked",),
    ]
    clinic.run(TUE, [later])
    assert clinic.listed(TUE) == ["WAITING"]

    clinic("calls", "record", "WAITING", "confirmed", "--date", MON)
    clinic("forget", "001")
    assert clinic.sql("SELECT DISTINCT patient_id, note FROM v_call_results") == [("WAITING", None)]


def test_a_row_with_another_patients_hidden_reference_counts_for_the_patient_that_it_names(lite):
    """As when a clerk sorts the visible columns alone."""
    lite.run(MON, AGENDA)
    references = {row[2]: row[8] for row in openpyxl.load_workbook(lite.workbook(MON)).active.values}
    lite.fill_in(MON, {"001": references["002"]}, "Referencia")
    lite.fill_in(MON, {"001": "Anula"})
    lite.run(TUE, NEXT_DAY)
    assert lite.sql("SELECT patient_id, appointment_id FROM v_call_results") == [("001", "A1")]


def test_the_summary_names_freed_slots_only_while_they_are_to_come(lite):
    lite.run(MON, [*AGENDA, visit("later", THU)])
    lite("calls", "record", "001", "cancelled", "--date", MON)
    assert ["Freed slots" in lite.run(day, status=None).out for day in (TUE, WED)] == [True, False]


def test_a_run_does_not_know_the_results_of_its_own_list(lite):
    lite.run(MON, AGENDA)
    lite("calls", "record", "001", "confirmed", "--date", MON)
    with open_database(lite.settings) as db:
        assert [len(stored_results.reached(db, day)) for day in (MON, TUE)] == [0, 1]


def test_a_result_stays_with_its_patient_when_the_appointment_is_reassigned_by_hand(clinic):
    clinic.run(MON, AGENDA[:2])
    clinic("calls", "record", "001", "cancelled", "--date", MON)
    clinic.sql("UPDATE appointments SET patient = 2")
    clinic.run(MON)
    clinic("calls", "record", "002", "confirmed", "--date", MON)
    assert clinic.sql("SELECT DISTINCT patient_id, result FROM v_call_results ORDER BY 1") == [
        ("001", "cancelled"),
        ("002", "confirmed"),
    ]
