"""The list is right, or the sheet says that it may not be."""

import json
import os
from datetime import datetime, timedelta

import openpyxl
import pytest

from tests.clinic import FRI, MON, NEXT_MON, SAT, THU, TUE, WED, as_csv, history, visit

TITLE = "Compruebe la agenda antes de llamar"


def day_of(day, count=10, prefix="", **more):
    return [visit(f"{prefix}{day.day}-{n}", day, time=f"{8 + n}:00", **more) for n in range(count)]


def week(prefix="", count=10, **more):
    return [row for day in (WED, THU, FRI) for row in day_of(day, count, prefix, **more)]


def patients(rows):
    return {row["patient_id"] for row in rows}


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def printed(clinic, day):
    """The patients printed plainly, and the others' doubts."""
    rows = clinic.sql(f"SELECT patient_id, doubt FROM v_call_list WHERE run_date = '{day}'")
    return {patient for patient, doubt in rows if not doubt}, {patient: doubt for patient, doubt in rows if doubt}


def save_at(path, day, clock):
    moment = datetime.fromisoformat(f"{day} {clock}+01:00").timestamp()
    os.utime(path, (moment, moment))


def test_a_sick_leave_is_in_doubt_until_the_next_export_agrees_and_other_cancellations_go_through(clinic):
    clinic.run(MON, week())
    left = [*day_of(WED)[6:], *day_of(THU)[1:], *day_of(FRI)]
    assert "6 bookings are in doubt (missing)" in clinic.run(TUE, left, status=3).err
    assert printed(clinic, TUE) == (patients(day_of(WED)[6:]), dict.fromkeys(patients(day_of(WED)[:6]), "missing"))
    assert clinic.statuses()["A5-0"] == "withdrawn"

    plainly, apart = clinic.page(TUE).partition("<body>")[2].split(TITLE)
    assert (plainly.count('class="patient"'), apart.count("Ya no figura en los últimos datos")) == (4, 6)
    cells = [row[5] for row in openpyxl.load_workbook(clinic.workbook(TUE)).active.values]
    assert sum(TITLE.upper() in cell for cell in cells) == 6
    assert json.loads(clinic("status", "--json", status=None).out)["in_doubt"] == {"missing": 6}
    assert "6 missing" in clinic("status", status=None).out

    clinic.run(TUE, left[::-1])
    assert printed(clinic, TUE) == (patients(day_of(WED)[6:]), {})


def test_the_next_export_can_bring_them_back(clinic):
    clinic.run(MON, week())
    clinic.run(TUE, week()[7:], status=3)
    clinic.run(TUE, week()[::-1])
    assert printed(clinic, TUE) == (patients(day_of(WED)), {})


def test_a_whole_later_day_left_out_raises_no_alarm_and_is_never_listed(clinic):
    clinic.run(MON, week())
    clinic.run(TUE, day_of(WED)[1:] + day_of(FRI))
    assert printed(clinic, TUE) == (patients(day_of(WED)[1:]), {})
    clinic.run(WED, day_of(WED)[2:] + day_of(FRI))
    assert clinic.listed(WED) == []


def test_a_second_snapshot_that_has_lost_most_of_a_day_leaves_the_rest_in_doubt(clinic):
    clinic.run(TUE, day_of(WED))
    clinic.run(TUE, day_of(WED)[6:], status=3)
    assert printed(clinic, TUE)[0] == patients(day_of(WED)[6:])


@pytest.mark.parametrize("others", [[], day_of(THU)], ids=["alone", "among other days"])
def test_without_ids_a_shifted_day_prints_only_the_new_times(lite, others):
    rows = without(day_of(WED), "appointment_id")
    lite.run(TUE, rows + without(others, "appointment_id"))
    shifted = [row | {"starts_at": row["starts_at"].replace(":00", ":30")} for row in rows]
    lite.run(TUE, shifted + without(others, "appointment_id"))
    assert (lite.page(TUE).count(":30</b>"), lite.page(TUE).count(":00</b>")) == (10, 0)


def test_one_file_per_site_around_midnight_lists_both_and_follows_a_patient_between_them(clinic):
    north, south = week("n"), week("s")
    for day in (MON, TUE):
        save_at(clinic.export(north, name=f"north-{day}.csv"), day - timedelta(days=1), "23:55")
        save_at(clinic.export(south, name=f"south-{day}.csv"), day, "00:05")
        assert clinic.run(day).err == ""
        north, south = north[2:], [north[0], *south]
    assert printed(clinic, TUE) == (patients(day_of(WED, prefix="n") + day_of(WED, prefix="s")) - {"Pn4-1"}, {})


@pytest.mark.parametrize("between", [True, False], ids=["two runs", "one run"])
def test_of_two_snapshots_on_one_day_the_later_wins(lite, between):
    lite.export(week(), TUE)
    if between:
        lite.run(TUE)
    lite.run(TUE, week()[2:])
    assert printed(lite, TUE) == (patients(day_of(WED)[2:]), {})


@pytest.mark.parametrize("order", ["starts_at", "patient_id"])
def test_wherever_an_export_is_cut_nobody_drops_off_and_no_phone_is_damaged(lite, order):
    rows = sorted(week(count=4), key=lambda row: row[order][::-1] if order == "patient_id" else row[order])
    lite.run(MON, rows)
    text = as_csv([*rows[:5], *rows[5:][::-1]])
    line = text.splitlines(keepends=True)[3]
    start = text.index(line)
    for end in range(start + 1, start + len(line) - 1, 4):
        path = lite.export(text[:end], TUE)
        lite.run(TUE, status=3)
        assert set(lite.listed(TUE)) == patients(day_of(WED, 4)), text[start:end]
        assert lite.sql("SELECT DISTINCT phone FROM patients") == [("000111222",)]
        if lite.sql(f"SELECT 1 FROM exports WHERE name = '{path.name}' AND refusal IS NULL"):
            lite("exports", "undo", path.name)
        path.unlink()


def test_a_cut_in_the_very_last_phone_is_seen(clinic):
    clinic.run(MON, [visit(1, WED)])
    assert "middle of its last row" in clinic.run(TUE, as_csv([visit(1, WED)])[:-6], status=3).err
    assert clinic.one("SELECT phone FROM patients") == "000111222"


def test_a_cut_file_stops_being_a_fault_when_a_later_days_export_has_come(clinic):
    clinic.run(MON, week())
    clinic.run(TUE, as_csv(week())[:-20], status=3)
    assert "later exports have replaced it" in clinic.run(WED, week()[1:]).out


def test_a_file_without_its_last_line_break_is_not_cut(lite):
    lite.run(MON, week())
    lite.run(TUE, as_csv(week()[::-1]) + "Total: 30")
    lite.run(WED, as_csv(week()[:12] + week()[13:] + [visit("new", FRI)]) + "Total: 30")
    assert printed(lite, WED) == (patients(day_of(THU)) - {"P5-2"}, {})


def test_another_hospitals_file_withdraws_nothing_and_changes_no_patient_of_ours(clinic):
    clinic.run(MON, week())
    clinic.export(week()[::-1], TUE)
    clinic.run(TUE)
    theirs = [*week("x"), visit("x", WED, patient="P4-0", time="19:00", phone="000999999")]
    assert "exports undo" in clinic.run(TUE, theirs, status=3).err
    assert "withdrawn" not in clinic.statuses().values()
    plainly, in_doubt = printed(clinic, TUE)
    assert (plainly, set(in_doubt.values())) == (patients(day_of(WED)[1:]), {"stranger"})
    assert clinic.one("SELECT phone FROM patients WHERE patient_id = 'P4-0'") == "000111222"


def test_a_new_site_is_a_stranger_for_one_night(lite):
    lite.run(MON, week())
    for day, status in ((TUE, 3), (WED, 0)):
        lite.export(week("new")[day.day :], day)
        lite.run(day, week()[day.day :], status=status)
    assert len(printed(lite, WED)[0]) == 20


@pytest.mark.parametrize("resaved", [False, True], ids=["the same bytes", "saved again"])
def test_an_old_export_copied_back_changes_nothing(lite, resaved):
    old = [visit("past", MON, do_not_call=""), visit("marked", THU, do_not_call="Sí"), *week()]
    new = [old[0] | {"status": "attended"}, old[1] | {"do_not_call": ""}, *week()[3:], visit("added", FRI)]
    new += [week()[0] | {"status": "cancelled"}, week()[1] | {"phone": ""}]
    new[2] = new[2] | {"phone": "000333444"}
    lite.run(MON, old)
    lite.run(TUE, new)
    lite("calls", "allow", "Pmarked")
    before = lite.sql("SELECT * FROM v_appointments ORDER BY 1")
    outcome = lite.run(TUE, old[::-1] if resaved else old, status=0 if resaved else 3)
    assert ("it is an old export" if resaved else "is the same as the older") in outcome.text
    assert lite.sql("SELECT * FROM v_appointments ORDER BY 1") == before
    lite.run(WED, new[::-1])


@pytest.mark.parametrize("chosen", [["Fisioterapia"], ["Fisioterapia", "Cardiología"], "all"])
@pytest.mark.parametrize("together", [False, True], ids=["two files", "one file"])
def test_a_specialty_that_stopped_is_stale_though_another_goes_on(lite, chosen, together):
    lite.set(calls__specialties=chosen)
    heart, long_ago = week("c", specialty="Cardiología"), MON - timedelta(days=21)
    for rows in [week() + heart] if together else [week(), heart]:
        lite.export(rows, long_ago)
    lite("ingest")
    lite.run(TUE, heart[::-1], status=3)
    assert printed(lite, TUE)[1] == dict.fromkeys(patients(day_of(WED)), "stale")
    assert "Datos desactualizados" in lite.page(TUE)


@pytest.mark.parametrize("chosen", [["Fisioterapia"], ["Fisioterapia", "Cardiología"]])
@pytest.mark.parametrize(("last_day", "status"), [(MON, 0), ("2026-02-10", 3)], ids=["a day off", "stopped"])
def test_a_specialty_of_which_an_export_has_only_the_past_has_stopped(lite, chosen, last_day, status):
    lite.set(calls__specialties=chosen)
    said = lite.run(TUE, [visit(1, last_day, "attended"), *week(specialty="Cardiología")], status=status).err
    assert ("No fresh export of Fisioterapia" in said) == bool(status)


def test_a_doubt_names_the_feed_that_has_it(lite):
    lite.export(week("n"), MON, "norte.csv")
    lite.export(week("s"), MON, "sur.csv")
    lite.run(MON)
    lite.export(week("n")[::-1], TUE, "norte.csv")
    assert "10 bookings are in doubt (stale), in the feed of sur.csv." in lite.run(TUE, status=3).err


def test_a_specialty_that_stopped_is_a_fault_even_with_nothing_left_in_the_window(lite):
    lite.set(calls__specialties=["Fisioterapia", "Cardiología"])
    lite.ingest([visit(1, "2026-02-10")], MON - timedelta(days=21))
    assert "No fresh export of Fisioterapia" in lite.run(TUE, week(specialty="Cardiología"), status=3).err


def test_fridays_early_export_is_fresh_for_the_weekend_and_stale_on_monday(lite):
    rows = [visit(1, NEXT_MON), visit(2, NEXT_MON + timedelta(days=1))]
    save_at(lite.export(rows), FRI, "02:00")
    lite.run(FRI)
    lite.run(SAT)
    assert "nothing new since 2026-03-06" in lite.run(NEXT_MON, status=3).err
    assert printed(lite, NEXT_MON) == (set(), {"P2": "stale"})
    lite.set(source__every_days=2)
    lite.run(NEXT_MON)


def test_the_same_bytes_are_fresh_only_while_no_bookings_day_has_passed(lite):
    rows = [visit(0, "2026-02-27", "attended"), visit(1, WED), visit(2, FRI)]
    for day, status in ((MON, 0), (TUE, 0), (WED, 0), (THU, 3)):
        lite.export(rows, day, "citas.csv")
        lite.run(day, status=status)


def test_a_booking_whose_status_becomes_unknown_is_in_doubt_until_it_is_read(clinic):
    clinic.run(MON, week())
    clinic.run(TUE, [week()[0] | {"status": "Ingreso"}, *week()[1:]], status=3)
    assert printed(clinic, TUE)[1] == {"P4-0": "unreadable"}
    clinic.set(source__statuses={"Ingreso": "cancelled"})
    clinic.run(TUE)
    assert printed(clinic, TUE) == (patients(day_of(WED)[1:]), {})


def test_a_later_snapshot_that_is_refused_puts_the_earlier_in_doubt(clinic):
    clinic.run(TUE, [visit(1, WED)])
    clinic.run(TUE, [visit(1, WED, "Exitus")], status=3)
    assert printed(clinic, TUE) == (set(), {"P1": "refused"})


@pytest.mark.parametrize("mode", ["snapshot", "changes"])
def test_a_rejected_row_is_a_fault_on_its_own_call_day_only(lite, mode):
    lite.set(source__mode=mode, source__every_days=3)
    others = [visit("old", "2026-02-02", "Rara"), visit("heart", WED, "Rara", specialty="Cardiología")]
    lite.run(TUE, [*week(), visit("c", FRI, specialty="Cardiología"), *others, visit("new", THU, "Rara")])
    assert "1 rejected row that may belong" in lite.run(WED, status=3).err
    assert "Puede faltar algún paciente" in lite.page(WED)
    lite.run(THU)


def test_a_rejected_booking_with_no_date_is_a_fault(lite):
    lite.run(TUE, [*week(), visit("new", "pronto")], status=3)


@pytest.mark.parametrize(("header", "mark"), [("Fallecido", "deceased"), ("No llamar", "do_not_call")])
def test_a_mark_that_is_not_blank_and_not_a_clear_no_counts(lite, header, mark):
    marks = ["Óbito", "Sí (03/03/2026)", "No desea llamadas", "?", "#N/A", "46000,5"]
    marks += ["10 de diciembre de 2025", "Dec 10, 2025", "10dic2025", "202512101015"]
    others = ["", "No", "0", "-", "NULL", "Vivo", "0000-00-00", "31/12/9999", "1899-12-30"]
    lite.run(MON, [visit(n, **{header: cell}) for n, cell in enumerate(marks + others)])
    assert lite.held_back(MON) == {f"A{n}": mark for n in range(len(marks))}


def test_a_column_that_would_mark_most_patients_by_guess_is_refused(lite):
    assert "neither yes, no nor a date" in lite.ingest(week(Fallecido="#N/A"), status=1).err


def test_a_cancelled_appointment_with_a_blank_status_stays_cancelled_but_a_withdrawn_one_returns(clinic):
    clinic.run(MON, [visit("gone", WED), visit(1, WED, "cancelled"), *week()])
    clinic.run(TUE, week())
    clinic.run(TUE, [visit("gone", WED, ""), visit(1, WED, ""), *week()])
    assert (clinic.statuses()["Agone"], clinic.statuses()["A1"]) == ("booked", "cancelled")


@pytest.mark.parametrize("dropped", [(), ("appointment_id",)], ids=["with ids", "without ids"])
def test_a_slot_marked_as_missed_ahead_and_then_moved_is_neither_phoned_nor_learnt(lite, dropped):
    for rows in ([visit(1, WED)], [visit(1, WED, "No acude")], [visit(1, FRI)]):
        lite.run(TUE, without(rows + week(), *dropped))
    assert "P1" not in lite.listed(TUE)
    assert "no_show" not in lite.statuses().values()


def test_a_booking_marked_as_attended_ahead_is_in_doubt(lite):
    lite.run(TUE, [visit(1, WED, "attended")], status=3)
    assert printed(lite, TUE) == (set(), {"P1": "attended"})


def test_a_rescheduled_booking_with_a_new_date_is_listed_in_doubt(lite):
    lite.run(MON, [visit(1, MON), visit(2, WED), *week()])
    for order in (1, -1):
        lite.run(TUE, [visit(1, WED, "Reprogramada"), visit(2, WED, "Reprogramada"), *week()[::order]], status=3)
        assert printed(lite, TUE) == (patients(day_of(WED)), {"P1": "rescheduled"})
    lite.set(source__statuses={"Reprogramada": "booked"})
    lite.run(TUE)


def test_a_group_and_a_series_under_one_id_keep_every_patient_and_session(clinic):
    def agenda(members, days):
        group = [visit("G", WED, patient=name) for name in members]
        return group + [visit("S", day, "attended" if day < TUE else "booked") for day in days] + day_of(FRI)

    clinic.run(MON, agenda("abcdefghijkl", [WED, THU, FRI]))
    clinic.run(TUE, agenda("mlkjihgfedc", [MON, WED, FRI, NEXT_MON]))
    assert printed(clinic, TUE) == ({*"cdefghijklm", "PS"}, {})
    assert clinic.sql("SELECT status FROM v_appointments WHERE patient_id = 'PS' ORDER BY starts_at") == [
        (status,) for status in ("attended", "booked", "withdrawn", "booked", "booked")
    ]
    assert clinic.one("SELECT count(*) - count(DISTINCT appointment_id) FROM v_appointments") == 0


@pytest.mark.parametrize("shape", [week, None], ids=["rolling", "one day each"])
def test_a_lost_column_is_a_fault_on_that_night_only(lite, shape):
    def rows(day):
        return week()[day.day :] if shape else day_of(day + timedelta(days=1))

    lite.run(MON, rows(MON))
    lite.export(without(rows(TUE), "phone"), TUE)
    assert "lost columns that its feed had: phone" in lite("ingest").err
    for _ in range(2):
        assert "lost columns" in lite.run(TUE, status=3).err
    lite.run(WED, without(rows(WED), "phone"))


def test_no_matching_specialty_is_a_fault(clinic):
    clinic.set(calls__specialties=["Rehab"])
    assert 'has the specialty "Rehab"' in clinic.run(TUE, week(), status=3).err


def test_a_removed_phone_is_no_longer_dialled_but_a_rounded_one_stays(clinic):
    clinic.run(MON, week())
    clinic.run(TUE, [week()[0] | {"phone": ""}, week()[1] | {"phone": "6,12E+08"}, *week()[2:]])
    assert clinic.sql("SELECT patient_id FROM v_call_list WHERE phone IS NULL") == [("P4-0",)]
    clinic.run(TUE, week()[::-1])
    assert clinic.sql("SELECT patient_id FROM v_call_list WHERE phone IS NULL") == []


@pytest.mark.parametrize("dropped", [(), ("appointment_id",)], ids=["with ids", "without ids"])
def test_marks_follow_a_merged_record_number_and_not_a_freed_slot(lite, dropped):
    def agenda(first, second, name):
        course = [visit(f"c{n}", WED + timedelta(days=n), patient=first, patient_name="Ana Peña") for n in range(8)]
        return without([*course, visit(2, WED, patient=second, patient_name=name), *day_of(WED, 3)], *dropped)

    lite.run(MON, agenda("7001", "7002", "Bruno Rey"))
    for patient in ("7001", "7002"):
        lite("calls", "record", patient, "do_not_call", "--date", MON)
    lite.run(TUE, agenda("9001", "9002", "Celia Arce"))
    assert printed(lite, TUE) == ({"9002", *patients(day_of(WED, 3))}, {})
    assert lite.one("SELECT count(*) FROM v_appointments WHERE patient_id = '7001' AND status = 'booked'") == 0


def test_in_changes_mode_the_patient_whose_id_has_passed_on_is_in_doubt(clinic):
    clinic.set(source__mode="changes")
    clinic.run(MON, [visit(1, WED)])
    clinic.run(TUE, [visit(1, WED, patient="WAITING")], status=3)
    assert printed(clinic, TUE) == ({"WAITING"}, {"P1": "replaced"})


def test_in_changes_mode_the_last_row_wins(clinic):
    clinic.set(source__mode="changes")
    clinic.ingest([visit(1, WED), visit(1, WED, "cancelled"), visit(2, "2026-02-27", "no_show"), visit(2, WED)])
    assert clinic.sql("SELECT patient_id, status FROM v_appointments ORDER BY 1, 2") == [
        ("P1", "cancelled"),
        ("P2", "booked"),
        ("P2", "no_show"),
    ]


def test_a_file_from_outside_the_source_is_read_as_changes(clinic):
    clinic.run(TUE, week())
    path = clinic.export([week()[0] | {"status": "cancelled"}, *week()[1:8]], TUE)
    clinic("ingest", path.rename(clinic.folder / "correction.csv"))
    clinic.run(TUE)
    assert printed(clinic, TUE) == (patients(day_of(WED)[1:]), {})


def test_a_file_of_outcomes_beside_the_agenda_raises_no_doubt(clinic):
    clinic.run(MON, day_of(MON) + week())
    clinic.export(day_of(MON) + week()[1:], TUE)
    clinic.run(TUE, without(day_of(MON, status="attended"), "phone"))
    assert printed(clinic, TUE) == (patients(day_of(WED)[1:]), {})


def test_totals_after_honest_counts_never_reach_the_model(clinic):
    honest = [row | {"previous_no_shows": n % 2} for n, row in enumerate(history())]
    clinic.ingest(honest[:200])
    totals = [row | {"previous_no_shows": 3 + (row["status"] == "no_show")} for row in honest]
    assert "total on the day of export" in clinic.ingest([*totals, visit(1, previous_no_shows=4)], TUE).out
    clinic.ingest([visit(2, MON, "no_show", previous_no_shows=5)], WED)
    assert clinic.sql("SELECT count(previous_no_shows), max(previous_no_shows) FROM appointments") == [(200, 1)]


def test_m_alone_means_what_it_meant_in_earlier_files(clinic):
    clinic.ingest([visit(1, sex="M"), visit(2, sex="H")])
    clinic.ingest([visit(1, sex="M"), visit(3, sex="M")], TUE)
    assert clinic.sql("SELECT sex FROM appointments ORDER BY id") == [("F",), ("M",), ("F",)]


def test_a_file_cut_at_the_end_of_a_line_leaves_its_last_rows_in_doubt(lite):
    rows = sorted(week(count=15), key=lambda row: row["starts_at"][11:].zfill(5))
    lite.run(MON, rows)
    lite.run(TUE, rows[1:-6], status=3)
    assert printed(lite, TUE) == (patients(day_of(WED, 13)[1:]), {"P4-13": "missing", "P4-14": "missing"})


def test_a_phone_column_that_is_nearly_empty_is_a_lost_one(lite):
    lite.run(MON, week())
    assert "had: phone" in lite.run(TUE, [week()[0], *week(phone="")[1:]], status=3).err
    assert lite.sql("SELECT DISTINCT phone FROM patients") == [("000111222",)]


def test_one_file_for_each_specialty_makes_a_feed_of_each(clinic):
    heart = [
        *day_of(THU, prefix="c", specialty="Cardiología", location="2"),
        visit("c", NEXT_MON, specialty="Cardiología"),
    ]
    clinic.run(MON, week() + without(heart, "location"))
    for gone in (1, 2):
        clinic.export(week()[gone:], TUE)
        clinic.export(heart[gone:], TUE, "heart.csv")
        clinic.run(TUE)
    clinic("exports", "close", "heart.csv")
    clinic.run(TUE)
    assert printed(clinic, TUE) == (patients(day_of(WED)[2:]), {})


def test_new_mappings_bring_back_nothing_that_was_withdrawn(clinic):
    clinic.export(day_of(WED, 3, "gone"), MON)
    clinic.export(week("shut"), MON, "shut.csv")
    clinic.run(MON, day_of(WED, 3, "gone") + week())
    clinic("exports", "close", "shut.csv")
    clinic.run(TUE, week())
    clinic.set(source__statuses={"Alta": "attended"})
    clinic.run(TUE)
    assert printed(clinic, TUE) == (patients(day_of(WED)), {})


def test_a_site_whose_own_file_never_comes_after_a_split_stays_in_doubt(lite):
    def site(name, day):
        past = [visit(f"{name}{n}-past", "2026-02-27", "attended", f"{name}{n}") for n in range(8)]
        return past + [visit(f"{name}{n}", FRI, patient=f"{name}{n}") for n in range(8)] + [visit(f"{name}{day}", FRI)]

    lite.run(MON, site("N", MON) + site("S", MON))
    for day in (TUE, WED):
        lite.run(day, site("N", day), status=None)
    assert "in doubt (missing)" in lite.run(THU, site("N", THU), status=3).err
    assert sum(patient.startswith("S") for patient in lite.listed(THU)) == 8
    lite("ingest", "--force", lite.inbox / "export-4.csv")
    assert lite.statuses()["AS1"] == "withdrawn"


def test_a_booking_that_a_snapshot_lacks_is_withdrawn_on_the_days_of_a_cancelled_trail_too(lite):
    others = [visit(n, FRI) for n in range(3)]
    lite.ingest([*others, visit("moved", MON), visit("gone", TUE)], MON)
    lite.ingest([*others, visit("moved", MON, "cancelled"), visit("moved", FRI)], THU)
    assert lite.statuses()["Agone"] == "withdrawn"


@pytest.mark.parametrize("said", [{"cancel_reason": "Fallecimiento"}, {"status": "Falta por exitus"}])
def test_a_no_show_for_a_death_is_a_doubt_too_which_a_confirmation_ends(lite, said):
    lite.set(source__statuses={"Falta por exitus": "no_show"})
    lite.tonight(MON, [visit("then", "2026-02-27", "no_show", patient="P1") | said, visit(1), visit(2)], status=3)
    assert printed(lite, MON) == ({"P2"}, {"P1": "death"})
    with lite.at(MON, "09:00"):
        lite("calls", "record", "P1", "confirmed", status=None)
        lite.run(MON)
    assert printed(lite, MON) == ({"P1", "P2"}, {})


def test_a_cancellation_for_a_death_leaves_the_patients_bookings_in_doubt_until_that_is_settled(clinic):
    cancelled = [
        visit("dead", MON, "Anulada por fallecimiento", patient="P1"),
        visit("then", "2026-02-02", "Anulada", patient="P2", cancel_reason="Exitus"),
        visit("ahead", FRI, "Anulada", patient="P3", cancel_reason="Exitus", cancelled_at="2026-02-02"),
        *(visit(f"since{n}", "2026-02-09", "Atendida", patient=f"P{n}") for n in (2, 3)),
    ]
    booked = [visit(n, WED, cancel_reason="", cancelled_at="") for n in (1, 2, 3)]
    clinic.run(MON, cancelled + booked)
    assert "or missed for a death" in clinic.run(TUE, booked, status=3).err
    assert printed(clinic, TUE) == ({"P2", "P3"}, {"P1": "death"})
    assert "se anuló por fallecimiento" in clinic.page(TUE)
    clinic("calls", "record", "P1", "deceased")
    clinic.run(TUE)
