"""The night from end to end: the synthetic clinic, reruns and replays."""

import gc
from datetime import date, timedelta

import phonenumbers

from tests.clinic import FRI, MON, NEXT_MON, SAT, SUN, THU, TUE, WED, Clinic, history, visit

TABLES = ("appointments", "patients", "model_versions", "model_weights", "call_lists", "risk_scores")


def agenda(day=TUE):
    return [visit(f"{day:%d}-{age}", day, age=age) for age in range(20, 80, 3)]


def test_an_empty_folder_gives_a_list_marked_as_synthetic(clinic):
    summary = clinic("run").out
    [page] = clinic.out.glob("calls-*.html")
    assert str(page) in summary
    assert "SYNTHETIC" in summary
    assert "DATOS SINTÉTICOS" in page.read_text()
    assert page.read_text().count('class="patient"') == clinic.one("SELECT count(*) FROM v_call_list") > 0


def test_the_demo_lives_on_and_has_a_list_on_any_date(lite):
    for day in (FRI, SAT, SUN, NEXT_MON, date(2026, 12, 25), date(2031, 8, 15), date(2019, 1, 1)):
        lite.run(day)
        assert len(lite.listed(day)) >= 5
    past = "starts_at BETWEEN '2026-01-01' AND '2031-08-15'"
    assert not lite.sql(f"SELECT * FROM appointments WHERE status = 'booked' AND {past}")
    assert lite.one("SELECT count(DISTINCT specialty) FROM appointments") == 4


def test_no_synthetic_phone_can_be_dialled(lite):
    lite("seed")
    phones = [phone for (phone,) in lite.sql("SELECT phone FROM patients")]
    assert phones
    assert not any(phonenumbers.is_valid_number(phonenumbers.parse(phone, "ES")) for phone in phones)


def test_the_first_real_export_clears_the_synthetic_clinic(clinic):
    clinic.run(MON)
    clinic.ingest("this is no export", status=1)
    assert clinic.one("SELECT count(*) FROM appointments") > 1200
    assert "cleared the synthetic" in clinic.ingest([visit(1)]).out
    assert clinic.statuses() == {"A1": "booked"}
    assert [clinic.one(f"SELECT count(*) FROM {table}") for table in TABLES] == [1, 1, 0, 0, 0, 0]
    assert not list(clinic.out.iterdir())


def test_nothing_synthetic_joins_real_rows(clinic):
    clinic.ingest([visit(1)])
    clinic.set(source__path=None)
    assert "real appointments" in clinic("seed", status=1).err
    clinic.run(MON)
    assert clinic.listed(MON) == ["P1"]


def test_too_little_history_lists_everyone_unranked_and_says_why(clinic):
    summary = clinic.run(MON, history(150) + agenda()).out
    assert "Too little history" in summary
    assert "El orden es solo orientativo" in clinic.page(MON)
    assert len(clinic.listed(MON)) == len(agenda())
    assert set(clinic.probabilities(MON).values()) == {None}


def test_a_second_run_of_a_date_adds_nothing(clinic):
    clinic.run(MON, history() + agenda())
    before = [sorted(clinic.sql(f"SELECT * FROM {table}"), key=str) for table in TABLES if table != "call_lists"]
    clinic.run(MON)
    assert [
        sorted(clinic.sql(f"SELECT * FROM {table}"), key=str) for table in TABLES if table != "call_lists"
    ] == before
    assert clinic.one("SELECT count(*) FROM call_lists") == 1


def test_both_databases_give_the_same_probabilities(lite, server, tmp_path_factory):
    other = Clinic(tmp_path_factory.mktemp("other"), server.new_database())
    for clinic in (lite, other):
        clinic.run(MON, history() + agenda())
    assert lite.probabilities(MON) == other.probabilities(MON)
    assert len(set(lite.probabilities(MON).values())) == len(agenda())


def test_exactly_the_scores_at_or_above_the_threshold_are_flagged(clinic):
    clinic.set(calls__threshold=0.5)
    clinic.run(MON, history() + agenda())
    scores = clinic.sql("SELECT probability, flagged, threshold, model_version FROM v_scores ORDER BY 1")
    assert [(bool(flagged), *rest) for _, flagged, *rest in scores] == [(p >= 0.5, 0.5, 1) for p, *_ in scores]
    assert 0 < len(clinic.listed(MON)) < len(scores)

    clinic.set(calls__threshold=scores[-3][0])
    clinic.run(MON)
    assert clinic.sql("SELECT probability FROM v_call_list ORDER BY position") == [row[:1] for row in scores[:-4:-1]]


def test_the_default_threshold_falls_until_it_flags_a_fifth(lite):
    rare = [row | {"status": "attended"} if n % 4 else row for n, row in enumerate(history(1200))]
    lite.run(MON, rare + agenda())
    assert lite.one("SELECT threshold FROM call_lists") < 0.2
    assert 0.1 <= len(lite.listed(MON)) / len(agenda()) <= 0.35


def test_friday_list_covers_saturday_to_monday(clinic):
    days = (FRI, SAT, SUN, NEXT_MON, NEXT_MON + timedelta(days=1))
    clinic.run(FRI, [visit(day.day, day) for day in days])
    assert clinic.listed(FRI) == ["P7", "P8", "P9"]


def test_a_run_knows_nothing_from_after_its_date(clinic):
    later = [
        visit(1, TUE, "no_show", age=20),
        visit(2, TUE, booked_at=f"{TUE} 07:00"),
        visit(3, TUE, booked_at=f"{MON} 18:00"),
    ]
    cancelled = [
        visit(4, TUE, "cancelled", cancelled_at=TUE),
        visit(5, TUE, "cancelled", cancelled_at=MON),
        visit(6, TUE, "cancelled"),
    ]
    clinic.export([*history(), visit(0, MON, "no_show"), *later, *cancelled], FRI)
    clinic.run(MON)
    assert set(clinic.probabilities(MON)) == {"A1", "A3", "A4"}
    assert clinic.sql("SELECT trained_to, row_count FROM model_versions") == [("2026-02-27", 400)]


def test_an_older_list_is_left_as_it_was_printed(clinic):
    clinic.run(MON, [visit(1), visit(2)])
    printed = clinic.page(MON)
    clinic.run(TUE, [visit(1), visit(2, status="cancelled"), visit(3, WED)])
    assert f"list --date {MON}" in clinic.run(MON).out
    (clinic.out / f"calls-{MON}.html").unlink()
    clinic("list", "--date", MON)
    assert clinic.page(MON) == printed
    assert "No list is stored" in clinic("list", "--date", THU, status=2).err


def test_a_replay_changes_nothing_that_tonight_uses(new_clinic):
    plain, replayed = new_clinic(), new_clinic()
    for clinic in (plain, replayed):
        clinic.set(source__every_days=2)
        clinic.run(MON, history(600) + agenda() + agenda(WED))
    replayed.run(MON - timedelta(days=14))
    assert replayed.sql("SELECT status, active, trained_to FROM model_versions ORDER BY id") == [
        ("accepted", True, "2026-02-27"),
        ("replay", False, "2026-02-13"),
    ]
    for clinic in (plain, replayed):
        clinic.run(TUE, [visit("new", MON, "no_show", age=30)])
    assert plain.probabilities(TUE) == replayed.probabilities(TUE)


def test_trying_out_a_future_date_does_not_make_today_a_replay(lite):
    lite("run")
    today = lite.one("SELECT run_date FROM call_lists")
    lite.run(date.fromisoformat(today) + timedelta(days=30))
    assert "Listed" in lite("run").out
    assert not lite.one(f"SELECT replay FROM call_lists WHERE run_date = '{today}'")


def test_a_specialty_that_matches_nothing_is_reported_with_those_that_exist(clinic):
    clinic.set(calls__specialties=["FISIOTERAPIA", "Rehab"])
    summary = clinic.run(MON, [visit(1, specialty="Fisioterápia"), visit(2, specialty="Cardiología")]).out
    assert 'no stored appointment has the specialty "Rehab"' in summary
    assert "Cardiología, FISIOTERAPIA" in summary
    assert clinic.listed(MON) == ["P1"]


def test_a_second_command_in_one_process_freezes_no_garbage(lite):
    lite("models")
    frozen = gc.get_freeze_count()
    lite("models")
    assert gc.isenabled()
    assert gc.get_freeze_count() <= frozen
