"""Taking an export back, and ending a feed."""

import random
from datetime import date, datetime, timedelta

import pytest

from noshow_batch import job
from tests.agenda.test_promise import day_of, patients, printed, week
from tests.agenda.world import START, Way, World
from tests.clinic import MON, THU, TUE, WED, as_csv, history, visit
from tests.released.record import views

WRONG_EXPORTS = {
    "another hospital's": lambda rows: [
        row | {"patient_id": f"X{n}", "appointment_id": n} for n, row in enumerate(rows)
    ],
    "a piece": lambda rows: [row for n, row in enumerate(rows) if n % 9],
    "wrong values": lambda rows: [
        row | {"phone": "" if n % 2 else "000555666", "area": "Sur"} for n, row in enumerate(rows)
    ],
    "marks": lambda rows: [row | {"deceased": "Sí"} for row in rows],
    "moved": lambda rows: [row | {"starts_at": row["starts_at"] + timedelta(days=n % 3)} for n, row in enumerate(rows)],
    "other patients": lambda rows: [row | {"patient_id": "Y"} if n % 7 == 0 else row for n, row in enumerate(rows)],
    "unreadable": lambda rows: [row | {"status": "Rara"} if n % 8 == 0 else row for n, row in enumerate(rows)],
}


@pytest.mark.parametrize(
    ("new_clinic", "kind"),
    [
        *(("sqlite", kind) for kind in WRONG_EXPORTS),
        *(("postgresql", kind) for kind in ("wrong values", "other patients")),
    ],
    indirect=["new_clinic"],
)
def test_after_an_undo_the_views_are_those_of_a_database_that_never_saw_it(new_clinic, kind):
    calm, clinic = new_clinic(), new_clinic()
    rng = random.Random(f"{kind} {clinic.is_sqlite}")
    way = Way(rng.choice(["full", "rolling"]), rng.choice(["one", "site"]), rng.random() < 0.6, False, 8, mishaps=False)
    wrong_night, alone = rng.randrange(1, 4), rng.random() < 0.5
    for hospital in (calm, clinic):
        world = World(hospital, way, seed=len(kind))
        for night in range(4):
            day = START + timedelta(days=night)
            world.live_through(day - timedelta(days=1))
            world.export(day, night)
            if alone:
                hospital("ingest")
            if hospital is clinic and night == wrong_night:
                wrong = WRONG_EXPORTS[kind](world.rows(world.shown(day, night)))
                world.save("wrong.csv", as_csv(wrong), datetime(day.year, day.month, day.day, 2))
            hospital("ingest")

    state = "SELECT appointment_id, doubt FROM appointments ORDER BY 1"
    clinic("exports", "undo", "wrong.csv")
    clinic("ingest")
    assert views(clinic) == views(calm)
    assert clinic.sql(state) == calm.sql(state)
    assert clinic.sql("SELECT patient_id FROM patients ORDER BY 1") == calm.sql(
        "SELECT patient_id FROM patients ORDER BY 1"
    )


def test_calls_and_erasures_stay_and_the_wrong_patients_leave_the_lists(clinic):
    clinic.run(MON, week())
    clinic.export([row | {"do_not_call": "Sí"} if row["patient_id"] == "P4-3" else row for row in week()], TUE, "a.csv")
    clinic.run(TUE)
    clinic.export(week("x", 2), TUE, "b.csv")
    clinic.run(TUE, [*week(), visit("later", WED)], status=3)
    clinic.fill_in(TUE, {"Plater": "Confirma", "Px4-0": "No llamar más", "P4-1": "No llamar más"})
    clinic("forget", "P4-2")

    for name in ("b.csv", "a.csv"):
        clinic("exports", "undo", name)
    assert "Px4-1" not in clinic.page(TUE)
    assert clinic.sql("SELECT patient_id, result FROM v_call_results ORDER BY 1") == [
        ("P4-1", "do_not_call"),
        ("Plater", "confirmed"),
        ("Px4-0", "do_not_call"),
    ]
    assert clinic.sql("SELECT patient_id FROM patients WHERE do_not_call ORDER BY 1") == [("P4-1",), ("Px4-0",)]
    assert clinic.statuses()["Alater"] == "booked"
    clinic.run(TUE)
    assert printed(clinic, TUE) == (patients(day_of(WED)) - {"P4-1", "P4-2"} | {"Plater"}, {})


def test_a_lifted_mark_stays_lifted(clinic):
    clinic.ingest([visit(1)], name="wrong.csv")
    clinic.ingest([visit(1, do_not_call="Sí")], TUE)
    clinic("calls", "allow", "P1")
    clinic("exports", "undo", "wrong.csv")
    assert clinic.sql("SELECT patient_id FROM patients WHERE NOT do_not_call") == [("P1",)]


def test_models_that_learnt_from_it_stop_being_used(clinic):
    clinic.run(MON, [*history(), *week()])
    clinic.export(
        history(100, seed=1, before="2025-06-02")[:1] + [visit(n, "2025-05-05", "no_show") for n in range(60)], TUE
    )
    clinic.export(week(age=30), TUE)
    clinic.run(TUE)
    clinic("models", "use", 2)
    assert "no longer used: 2" in clinic("exports", "undo", 2).out
    assert clinic.sql("SELECT id FROM model_versions WHERE active") == [(1,)]
    clinic.run(TUE)
    assert clinic.sql(f"SELECT DISTINCT model_version FROM v_scores WHERE run_date = '{TUE}'") == [(1,)]


def test_it_is_taken_again_only_if_it_or_the_mappings_change_or_by_force(lite):
    lite.ingest([visit(1)], name="a.csv")
    for again in (lambda: lite("ingest", "--force"), lambda: lite.set(source__date_order="day-first")):
        lite("exports", "undo", "a.csv")
        path = lite.export([visit(1)], TUE, "a.csv")
        lite("ingest")
        assert "a.csv was undone" in lite("ingest", path).out
        assert not lite.statuses()
        again()
        lite("ingest")
        assert lite.statuses() == {"A1": "booked"}


def test_a_later_file_that_is_gone_needs_force(clinic):
    for name, day in (("a.csv", MON), ("b.csv", TUE), ("c.csv", WED)):
        clinic.ingest([visit(name, day + timedelta(days=1))], day, name)
    (clinic.inbox / "b.csv").unlink()
    (clinic.inbox / "c.csv").rename(clinic.inbox / "renamed.csv")
    assert "b.csv. Put them back" in clinic("exports", "undo", "a.csv", status=1).err
    assert len(clinic.statuses()) == 3
    clinic("exports", "undo", "a.csv", "--force")
    assert clinic.statuses() == {"Ac.csv": "booked"}
    assert [line.split()[4] for line in clinic("exports").out.splitlines()[1:]] == ["undone", "undone", "snapshot"]
    assert "No export" in clinic("exports", "undo", "a.csv", status=2).err


def test_what_undo_keeps_goes_with_forget_retention_and_time(clinic):
    def kept():
        return " ".join(content for (content,) in clinic.sql("SELECT content FROM earlier_rows"))

    names = {1: "Forgotten", 2: "Expired", 3: "Current"}
    days = {1: WED, 2: "2026-01-05", 3: THU}
    for day, phone in ((MON, "000111222"), (TUE, "000333444")):
        clinic.export([visit(n, days[n], patient_name=name, phone=phone) for n, name in names.items()], day)
        job.run_night(clinic.settings, day, datetime(2026, 3, day.day, 5))
    assert all(name in kept() for name in names.values())
    clinic("forget", "P1")
    clinic.set(privacy__keep_contacts_days=30)
    job.run_night(clinic.settings, WED, datetime(2026, 3, 4, 5))
    assert [name for name in names.values() if name in kept()] == ["Current"]
    clinic.set(privacy__keep_contacts_days=None)
    job.run_night(clinic.settings, date(2026, 4, 3), datetime(2026, 4, 3, 5))
    assert kept() == ""
    assert "over 30 days ago" in clinic("exports", "undo", 2, status=1).err


def test_closing_a_feed_withdraws_its_bookings_and_ends_its_alarm(clinic):
    clinic.export(week("shut"), MON, "shut.csv")
    clinic.run(MON, week())
    assert "exports close" in clinic.run(TUE, week()[1:], status=3).err
    assert "withdrawn: 30" in clinic("exports", "close", "shut.csv").out
    clinic.run(TUE)
    assert printed(clinic, TUE) == (patients(day_of(WED)[1:]), {})
    clinic("exports", "undo", 3)
    assert list(clinic.statuses().values()).count("withdrawn") == 30
    assert "snapshot, closed" in clinic("exports").out


def test_later_exports_are_judged_as_before_though_their_rows_were_listed(clinic):
    def person(number):
        return visit("renumbered", WED, patient=number, patient_name="Ana Peña")

    clinic.run(MON, [person("7001"), *week(patient_name="")])
    clinic("calls", "record", "7001", "do_not_call", "--date", MON)
    clinic.ingest([visit("unrelated", "2026-01-05", "attended")], TUE, "unrelated.csv")
    clinic.run(TUE, [person("9001"), *week(patient_name="")])
    clinic.run(TUE, week("x"), status=3)
    before = printed(clinic, TUE)
    clinic("exports", "undo", "unrelated.csv")
    clinic.run(TUE, status=3)
    assert printed(clinic, TUE) == before
    assert clinic.held_back(TUE) == {
        clinic.one("SELECT appointment_id FROM v_scores WHERE patient_id = '9001'"): "do_not_call"
    }


def test_a_mark_that_was_set_again_after_it_was_lifted_stays(lite):
    lite.ingest([visit(1, do_not_call="Sí")])
    lite("calls", "allow", "P1")
    lite.ingest([visit(2, "2026-01-05", "attended")], name="unrelated.csv")
    lite.ingest([visit(1, do_not_call="S")], TUE)
    lite("exports", "undo", "unrelated.csv")
    assert lite.sql("SELECT patient_id, do_not_call FROM patients") == [("P1", True)]


def test_an_id_also_undoes_the_same_file_taken_again_with_new_mappings(lite):
    lite.ingest([visit(1)])
    lite.set(source__date_order="day-first")
    lite("ingest")
    assert "Export 1, export-1.csv saved 2026-03-02 03:00, is undone" in lite("exports", "undo", 1).out
    assert not lite.statuses()


def test_a_change_to_a_patient_whose_mark_was_lifted_can_be_undone(clinic):
    clinic.ingest([visit(1, do_not_call="Sí"), visit(2)])
    clinic("calls", "allow", "P1")
    clinic.ingest([visit(1, phone="000555666"), visit(2), visit(3)], name="wrong.csv")
    clinic("exports", "undo", "wrong.csv")
    assert clinic.sql("SELECT phone, do_not_call FROM patients WHERE patient_id = 'P1'") == [("000111222", False)]
