"""How later exports change what is stored."""

import pytest

from tests.clinic import FRI, MON, THU, TUE, WED, history, visit


def day_of(count, day=THU, first=0, **more):
    return [visit(n, day, **more) for n in range(first, first + count)]


def withdrawn(clinic):
    return {name for name, status in clinic.statuses().items() if status == "withdrawn"}


def test_taking_the_same_rows_again_changes_nothing(clinic):
    rows = [*history(30), visit(1, birth_date="1970-01-01", distance_km=4.1, booked_at=MON, patient_name="Ana")]
    clinic.ingest(rows)
    before = clinic.sql("SELECT * FROM appointments ORDER BY id"), clinic.sql("SELECT * FROM patients ORDER BY id")
    assert "31 rows, 0 new\n" in clinic.ingest(rows, TUE).out
    assert (
        clinic.sql("SELECT * FROM appointments ORDER BY id"),
        clinic.sql("SELECT * FROM patients ORDER BY id"),
    ) == before


def test_the_next_list_follows_cancellations_moves_and_corrections(clinic):
    clinic.run(MON, [visit(1, WED), visit(2, WED), visit(3, FRI), visit(4, MON), visit(5, "2026-02-27", "no_show")])
    changed = [visit(1, WED, "cancelled"), visit(2, THU), visit(3, WED, phone="000999888"), visit(4, MON, "no_show")]
    clinic.run(TUE, [*changed, visit(5, "2026-02-27", "attended")])
    assert clinic.sql(f"SELECT patient_id, phone FROM v_call_list WHERE run_date = '{TUE}'") == [("P3", "000999888")]
    assert clinic.statuses() == {"A1": "cancelled", "A2": "booked", "A3": "booked", "A4": "no_show", "A5": "attended"}


@pytest.mark.parametrize("saved", [MON, FRI], ids=["with its old date", "copied today"])
def test_an_old_export_that_arrives_late_undoes_nothing(lite, saved):
    lite.ingest(
        [visit(1, TUE, "no_show"), visit(2, THU, "cancelled"), visit(3, THU, time="12:00"), *day_of(3, first=4)], WED
    )
    before = lite.sql("SELECT * FROM v_appointments ORDER BY 1")
    lite.ingest([visit(1, TUE), visit(2, THU), visit(3, THU), *day_of(2, first=4)], saved)
    assert lite.sql("SELECT * FROM v_appointments ORDER BY 1") == before


def test_an_old_export_brings_its_outcomes_but_not_its_phones_or_lost_bookings(clinic):
    clinic.ingest([visit(1, MON, phone="000222333"), *day_of(3, first=2)], WED)
    clinic.ingest([visit(1, MON, "attended"), *day_of(2, first=2), visit(9, THU)], TUE)
    assert clinic.sql("SELECT status, phone FROM v_appointments WHERE patient_id = 'P1'") == [("attended", "000222333")]
    assert withdrawn(clinic) == {"A9"}


def test_a_booking_gone_from_a_snapshot_is_withdrawn_and_can_return(clinic):
    elsewhere = [visit("day", FRI), visit("other", THU, specialty="Cardiología")]
    clinic.ingest(day_of(4) + elsewhere)
    assert "1 withdrawn" in clinic.ingest(day_of(3), WED).out
    assert withdrawn(clinic) == {"A3"}
    clinic.run(WED)
    assert clinic.listed(WED) == ["P0", "P1", "P2"]
    clinic.run(WED, day_of(4))
    assert clinic.listed(WED) == ["P0", "P1", "P2", "P3"]


def test_changes_mode_withdraws_nothing(clinic):
    clinic.set(source__mode="changes")
    clinic.ingest(day_of(4))
    clinic.ingest(day_of(3), TUE)
    assert not withdrawn(clinic)


@pytest.mark.parametrize("columns", [slice(0, None), slice(1, None)], ids=["with ids", "without ids"])
@pytest.mark.parametrize("damage", [{"starts_at": "???"}, {"patient_id": ""}, {"status": "Rara"}])
def test_a_rejected_row_counts_as_present(lite, columns, damage):
    rows = [dict(list(visit(n, THU, time=f"1{n}:00").items())[columns]) for n in range(6)]
    lite.ingest(rows)
    lite.ingest([rows[0] | damage, *rows[1:5]], TUE)
    assert lite.sql("SELECT patient_id FROM v_appointments WHERE status = 'withdrawn'") == [("P5",)]


def test_one_file_can_become_two(clinic):
    clinic.ingest(day_of(10))
    clinic.export(day_of(6), TUE)
    clinic.export(day_of(3, first=6), TUE)
    clinic("ingest")
    assert withdrawn(clinic) == {"A9"}


def test_an_export_that_gains_or_loses_its_ids_makes_no_twins(clinic):
    rows = history(5)
    bare = [{name: value for name, value in row.items() if name != "appointment_id"} for row in rows]
    for saved, version in ((MON, bare), (TUE, rows), (WED, bare)):
        clinic.ingest(version, saved)
    assert set(clinic.statuses()) == {row["appointment_id"] for row in rows}


def test_a_late_cancellation_is_a_no_show_only_by_setting_and_is_never_listed(clinic):
    late = [
        visit(f"L{n}", "2026-02-27", "cancelled", cancelled_at=f"2026-02-26 {hour}:00")
        for n, hour in enumerate((8, 10, 20))
    ]
    rows = [*history(), *late, visit(1, TUE, "cancelled", cancelled_at=f"{MON} 10:00")]
    clinic.run(MON, rows)
    clinic.set(source__late_cancel_hours=24)
    clinic.run(MON)
    assert clinic.sql("SELECT row_count FROM model_versions ORDER BY id") == [(400,), (402,)]
    assert not clinic.probabilities(MON)


def test_a_missed_appointment_rebooked_under_its_id_is_listed_and_its_outcome_kept(clinic):
    clinic.ingest([visit(1, MON, "no_show")], TUE)
    for _ in range(2):
        clinic.run(WED, [visit(1, THU)])
    assert clinic.listed(WED) == ["P1"]
    assert clinic.statuses() == {f"A1@{MON} 09:00:00": "no_show", "A1": "booked"}


def test_one_status_set_back_to_booked_does_not_make_an_export_old(clinic):
    past = [visit("a", MON, "no_show"), visit("b", MON, "attended")]
    clinic.ingest(past + day_of(5), TUE)
    clinic.run(WED, [past[0] | {"status": "booked"}, past[1], visit(0, FRI), *day_of(3, first=1)])
    assert clinic.listed(WED) == ["P1", "P2", "P3"]
    assert clinic.statuses()["Aa"] == "no_show"


def test_a_late_snapshot_yields_to_a_later_one_that_changed_nothing(clinic):
    for saved in (MON, WED):
        clinic.ingest(day_of(5), saved)
    clinic.ingest([visit(0, THU, "cancelled"), *day_of(3, first=1)], TUE)
    assert set(clinic.statuses().values()) == {"booked"}


def test_a_late_file_of_changes_still_moves_what_no_later_one_touched(clinic):
    clinic.set(source__mode="changes")
    clinic.ingest(day_of(2))
    clinic.ingest([visit(0, THU, "cancelled")], WED)
    clinic.ingest([visit(0, THU, time="12:00"), visit(1, FRI)], TUE)
    assert clinic.sql("SELECT starts_at, status FROM v_appointments ORDER BY 1") == [
        (f"{THU} 09:00:00", "cancelled"),
        (f"{FRI} 09:00:00", "booked"),
    ]


def test_one_sites_file_withdraws_only_its_own(clinic):
    clinic.export(day_of(7), name="north.csv")
    clinic.export(day_of(3, first=7), name="south.csv")
    clinic("ingest")
    clinic.export(day_of(6), name="north.csv")
    clinic("ingest")
    assert withdrawn(clinic) == {"A6"}


def test_fixing_a_refused_part_makes_up_the_withdrawals(clinic):
    clinic.ingest(day_of(10))
    clinic.export(day_of(6), TUE)
    clinic.export("damaged", TUE, "south.csv")
    clinic("ingest", status=1)
    clinic.export(day_of(3, first=7), TUE, "south.csv")
    clinic("ingest")
    assert withdrawn(clinic) == {"A6"}


def test_an_old_file_copied_again_beside_a_new_one_is_still_old(clinic):
    old = f"Id cita;NHC;Fecha;Servicio;Atendido\n1;1;{TUE};Fisio;NO\n"
    clinic.ingest(old, MON, "old.csv")
    clinic.export(old, THU, "old.csv")
    clinic.export([visit(2, FRI)], THU)
    clinic("ingest")
    assert clinic.statuses() == {"1": "booked", "A2": "booked"}


def test_an_export_without_ids_that_gains_its_times_makes_no_twins(clinic):
    for saved, time in ((MON, ""), (TUE, "09:00"), (WED, ""), (THU, "09:00")):
        clinic.ingest([visit(1, "2026-02-20", "no_show", time=time, appointment_id="")], saved)
    assert clinic.sql("SELECT starts_at FROM appointments") == [("2026-02-20 09:00:00",)]


def test_a_reinstated_visit_loses_its_cancellation_date(clinic):
    clinic.ingest([visit(1, THU, "cancelled", cancelled_at=MON)])
    clinic.ingest([visit(1, THU)], TUE)
    assert clinic.sql("SELECT status, cancelled_at FROM v_appointments") == [("booked", None)]
