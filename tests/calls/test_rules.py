"""Who is listed, through real runs on consecutive dates."""

from datetime import timedelta

import pytest

from tests.clinic import FRI, MON, NEXT_MON, THU, TUE, WED, history, visit

WEEK = (TUE, WED, THU, FRI, NEXT_MON)


def course(patient="P", days=WEEK, **more):
    return [visit(f"{patient}{day.day}", day, patient=patient, **more) for day in days]


@pytest.fixture
def clinic(clinic):
    return with_nights(clinic)


@pytest.fixture
def lite(lite):
    return with_nights(lite)


def with_nights(clinic):
    """Each night has an export, which books something far ahead."""
    clinic.set(source__mode="changes")
    clinic.night = lambda day, rows=(): (
        clinic.run(day, [*rows, visit(f"far{day}", "2026-12-01")]) and clinic.listed(day)
    )
    return clinic


def test_one_row_holds_all_of_a_patients_appointments(clinic):
    clinic.set(calls__specialties="all", calls__threshold=0.3)
    own = [visit(1, patient="P", age=20), visit(2, patient="P", time="17:40", age=85, specialty="Logopedia")]
    assert clinic.night(MON, history() + own) == ["P"]
    assert clinic.sql("SELECT appointment_id, flagged, listed FROM v_scores ORDER BY 1") == [
        ("A1", True, True),
        ("A2", False, True),
    ]
    assert clinic.page(MON).count('class="patient"') == 1
    assert "17:40" in clinic.page(MON)


@pytest.mark.parametrize("mark", ["deceased", "do_not_call"])
def test_a_mark_lasts_until_it_is_lifted(clinic, mark):
    assert clinic.night(MON, course(**{mark: "Sí"})) == []
    assert clinic.night(TUE, course(**{mark: ""})) == []
    assert clinic.night(WED, course(**{mark: "No"})) == []
    assert clinic.held_back(WED) == {"AP5": mark}
    clinic("calls", "allow", "P")
    assert clinic.night(THU, course(**{mark: ""})) == ["P"]


def test_a_patient_who_asks_not_to_be_called_is_not(clinic):
    clinic.night(MON, course())
    clinic.fill_in(MON, {"P": "No llamar más"})
    assert clinic.night(TUE, course()) == []
    clinic("calls", "allow", "P")
    clinic.fill_in(MON, {"P": "a later note"}, "Notas")
    assert clinic.night(WED) == ["P"]


def test_excluded_visit_types_are_never_printed(clinic):
    clinic.set(calls__exclude_visit_types=["telefonica"])
    rows = [visit(1, visit_type="Telefónica"), visit(2), visit(3, patient="P2", time="13:13", visit_type="TELEFÓNICA")]
    assert clinic.night(MON, rows) == ["P2"]
    assert clinic.held_back(MON) == {"A1": "visit_type", "A3": "visit_type"}
    assert "13:13" not in clinic.page(MON)


@pytest.mark.parametrize("result", ["confirmed", "cancelled", "rescheduled"])
def test_a_patient_who_was_reached_is_left_alone_for_the_quiet_days(lite, result):
    lite.set(calls__quiet_days=2)
    lite.night(MON, course())
    lite("calls", "record", "P", result, "--date", MON)
    assert [lite.night(day) for day in (MON, TUE, WED, THU)] == [["P"], [], [], ["P"]]
    assert lite.held_back(TUE) == {"AP4": "quiet"}


@pytest.mark.parametrize("result", ["voicemail", "no_answer", "wrong_number"])
def test_an_unanswered_call_starts_no_quiet_and_shows_next_time(lite, result):
    lite.night(MON, course())
    lite("calls", "record", "P", result, "--date", MON)
    assert lite.night(TUE) == ["P"]
    assert "Última llamada, 2 mar: " in lite.page(TUE)


def test_quiet_is_about_one_specialty(clinic):
    clinic.set(calls__specialties="all")
    clinic.night(MON, [*course(), visit(1, THU, patient="P", specialty="Logopedia")])
    clinic("calls", "record", "P", "confirmed", "--date", MON)
    assert [clinic.night(day) for day in (TUE, WED)] == [[], ["P"]]


def test_a_new_no_show_ends_the_quiet(clinic):
    clinic.night(MON, [*course(), visit("old", MON - timedelta(days=3), "no_show", patient="P")])
    clinic("calls", "record", "P", "confirmed", "--date", MON)
    assert clinic.night(TUE) == []
    assert clinic.night(WED, course(days=[TUE], status="no_show")) == ["P"]


@pytest.mark.parametrize("moved", [TUE, THU], ids=["the one confirmed", "a later one"])
def test_a_move_ends_the_quiet_and_the_confirmation_does_not_follow(clinic, moved):
    clinic.night(MON, course(days=[TUE, THU]))
    clinic("calls", "record", "P", "confirmed", "--date", MON)
    assert clinic.night(TUE, [visit(f"P{moved.day}", WED, patient="P")]) == ["P"]
    assert clinic.sql("SELECT result FROM v_call_list ORDER BY run_date") == [("confirmed",), (None,)]


@pytest.mark.parametrize("kept", [TUE, THU], ids=["a later one", "the one confirmed"])
def test_a_move_ends_the_quiet_in_an_export_without_ids(lite, kept):
    lite.set(source__mode="snapshot")
    others = [visit(n, day, appointment_id="") for n in range(3) for day in (TUE, WED, THU)]
    lite.night(MON, others + course(days=[TUE, THU], appointment_id=""))
    lite("calls", "record", "P", "confirmed", "--date", MON)
    assert "P" in lite.night(TUE, others + course(days=[kept, WED], appointment_id=""))


def test_the_daily_maximum_counts_patients_and_the_totals_add_up(clinic):
    clinic.set(calls__max_per_day=2, calls__threshold=0.3)
    rows = [visit(age, age=age, deceased=age == 18) for age in (18, 19, 20, 21, 22, 80)] + [
        visit("twin", patient="P19", age=19)
    ]
    assert clinic.night(MON, history() + rows) == ["P19", "P20"]
    assert clinic.held_back(MON) == {"A18": "deceased", "A21": "below_cut", "A22": "below_cut"}
    totals = "7 citas de 6 pacientes = 1 con poco riesgo + 1 al que hoy no se llama + 2 que no caben hoy + <b>2 en"
    assert totals in " ".join(clinic.page(MON).split())


def test_the_control_group_is_stable_and_never_shown(clinic):
    clinic.set(calls__control_share=0.25)
    everyone = {f"Q{n}" for n in range(200)}
    listed = set(clinic.night(MON, [row for name in sorted(everyone) for row in course(name, [TUE, WED])]))
    assert set(clinic.night(TUE)) == listed
    assert 35 <= len(everyone - listed) <= 65
    assert dict(clinic.sql("SELECT patient_id, arm FROM v_scores")) == {
        name: "call" if name in listed else "control" for name in everyone
    }
    assert set(clinic.held_back(MON).values()) == {"control"}
    assert not any(f">{name}<" in clinic.page(MON) for name in everyone - listed)


def test_times_print_as_booked_across_both_clock_changes(lite):
    for run_date, instants in (
        ("2026-03-27", ["2026-03-28T08:00:00Z", "2026-03-29T07:00:00Z", "2026-03-30T07:00:00Z"]),
        ("2026-10-23", ["2026-10-24T07:00:00Z", "2026-10-25T08:00:00Z", "2026-10-26T08:00:00Z"]),
    ):
        lite.export([visit(instant, instant, time="") for instant in instants])
        lite.run(run_date, status=None)
        assert lite.page(run_date).count(", 09:00</b>") == 3


def test_a_mark_counts_however_it_is_written_and_on_any_row(clinic):
    clinic.night(MON, [visit(n, WED) for n in range(8)])
    cells = ["Fallecido", "10/02/2026", "Vivo", "01/01/1900", "NULL"]
    rejected, twin = visit(5, WED, "Baja por exitus", deceased="S"), visit(6, WED, "cancelled", deceased="S")
    rows = [visit(n, WED, deceased=cell) for n, cell in enumerate(cells)]
    clinic.run(TUE, [*rows, rejected, twin, visit(6, WED), visit(7, WED, do_not_call="No llamar")], status=3)
    assert clinic.listed(TUE) == ["P2", "P3", "P4"]


def test_the_sheet_shows_the_latest_call_and_who_is_under_18(lite):
    lite.set(source__mode="changes")
    for day, result in ((MON, "voicemail"), (TUE, "no_answer")):
        lite.run(day, [*course(age=17), *course("Q", age=18), visit(day, "2026-12-01")])
        lite("calls", "record", "P", result, "--date", day)
    lite.run(WED, [visit("far", "2026-12-01", age=40)])
    assert "Última llamada, 3 mar: No contesta" in lite.page(WED)
    assert ["MENOR" in row for row in lite.page(WED).split('class="patient"')[1:]] == [True, False]


def test_the_default_threshold_follows_the_last_28_days(lite):
    """Outcomes of the old, who rarely miss, fill those days but for their first week."""
    rows = history(600)
    young, old = [row | {"age": 19} for row in rows[400:450]], [row | {"age": 85} for row in rows[450:]]
    old = [row | {"status": "attended"} for row in old]
    lite.run(MON, [*rows[:400], *young, *old, visit(1)])
    assert lite.one("SELECT threshold FROM call_lists") == 0.3
