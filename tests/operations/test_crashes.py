"""Kills, full disks, lost connections and rivals, all with the real process. KILLS=100 makes a longer run."""

import os
import random
import resource
import subprocess
import sys
import time
import zipfile

import pytest

from noshow_batch.db.connection import open_database
from tests import postgres, simulation
from tests.clinic import MON, TUE, Clinic
from tests.operations.waiting import wait_for

ROWS = simulation.appointments("2025-12-01", 72, a_day=60, patients=450)
STATE = (
    "SELECT * FROM v_appointments",
    "SELECT * FROM v_scores",
    "SELECT * FROM v_call_list",
    "SELECT * FROM v_model_weights",
    "SELECT * FROM v_call_results",
)
STAGES = [(database, stage) for database in ("sqlite", "postgresql") for stage in ("undo", "collect", "copy")]


def prepare(clinic, first_night):
    """Tuesday's run is to come: on an empty database, or after Monday's list and its calls."""
    if not first_night:
        clinic.run(MON, simulation.export(ROWS, MON).to_csv(index=False))
        clinic.fill_in(MON, dict.fromkeys(clinic.listed(MON)[::2], "Confirma"))
    tuesday = simulation.export(ROWS[ROWS.index % 50 != 0], TUE)
    for half in (0, 1):
        clinic.export(tuesday[tuesday.index % 2 == half].to_csv(index=False), TUE, f"part-{half}.csv")
    return clinic


def state(clinic):
    return (
        [sorted(clinic.sql(query), key=str) for query in STATE],
        clinic.page(TUE),
        sorted(path.name for path in clinic.out.iterdir()),
    )


def check_whole_files(clinic):
    assert all(page.read_text().endswith("</html>") for page in clinic.out.glob("calls-*.html"))
    assert all(zipfile.is_zipfile(book) for book in clinic.out.glob("calls-*.xlsx"))


@pytest.fixture(scope="module")
def starting():
    """The seconds that a command takes to load."""
    return seconds(subprocess.Popen([sys.executable, "-c", "import noshow_batch.job"]))


class Killer:
    """It kills at seeded moments, between a command's loading and its end."""

    def __init__(self, seed, starting, whole):
        self.rng, self.starting, self.whole, self.kills = random.Random(seed), starting, whole, 0

    @property
    def is_done(self):
        return self.kills >= int(os.environ.get("KILLS", 1))

    def kill_midway(self, process):
        started = time.monotonic()
        try:
            process.communicate(timeout=self.rng.uniform(min(self.starting, self.whole) * 0.7, self.whole))
            self.whole = time.monotonic() - started  # the machine is less busy than when that was measured
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
        self.kills += process.returncode == -9


def seconds(process):
    started = time.monotonic()
    process.communicate()
    assert process.returncode == 0
    return time.monotonic() - started


@pytest.mark.parametrize("first_night", [True, False], ids=["first night", "later night"])
def test_after_a_kill_the_next_run_gives_what_an_undisturbed_one_would(new_clinic, starting, first_night):
    calm = prepare(new_clinic(bare=True), first_night)
    before = 0 if first_night else calm.one("SELECT count(*) FROM appointments")
    whole = seconds(calm.spawn("run", "--date", TUE))
    expected, killer = state(calm), Killer(first_night, starting, whole)
    while not killer.is_done:
        clinic = prepare(new_clinic(bare=True), first_night)
        killer.kill_midway(clinic.spawn("run", "--date", TUE))

        check_whole_files(clinic)
        clinic("models")
        assert clinic.one("SELECT count(*) FROM appointments") in (before, len(expected[0][0]))
        assert clinic.one(f"SELECT count(*) FROM risk_scores WHERE run_date = '{TUE}'") in (
            0,
            len(calm.probabilities(TUE)),
        )
        clinic.run(TUE)
        assert state(clinic) == expected
        assert not clinic.sql("SELECT * FROM runs WHERE outcome = 'running'")


@pytest.mark.parametrize(
    ("new_clinic", "stage"), STAGES if "KILLS" in os.environ else STAGES[::2], indirect=["new_clinic"]
)
def test_after_a_kill_a_command_has_done_all_or_nothing_and_can_be_repeated(new_clinic, starting, stage):
    def ready():
        clinic, target = prepare(new_clinic(), False), new_clinic(bare=True)
        if stage == "undo":
            clinic("ingest")
        command = {"undo": "exports undo part-0.csv", "collect": "calls collect", "copy": f"copy {target.url}"}
        return clinic, command[stage].split(), target if stage == "copy" else clinic

    def stored(clinic):
        clinic("models")
        return [sorted(clinic.sql(query), key=str) for query in STATE]

    calm, command, changed = ready()
    before = stored(new_clinic() if stage == "copy" else calm)
    whole = seconds(calm.spawn(*command))
    expected, killer = stored(changed), Killer(stage, starting, whole)
    assert expected != before
    while not killer.is_done:
        clinic, command, changed = ready()
        killer.kill_midway(clinic.spawn(*command))
        check_whole_files(clinic)
        if stored(changed) != expected:
            assert stored(changed)[0] == before[0]  # an undo collects first, and that stays
            clinic(*command)
        assert stored(changed) == expected


@pytest.mark.parametrize("room", [3000, 200_000])
def test_a_full_disk_fails_aloud_and_harms_nothing(new_clinic, room):
    calm, clinic = prepare(new_clinic(), False), prepare(new_clinic(), False)
    calm.run(TUE)
    process = clinic.spawn(
        "run", "--date", TUE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    said, _ = process.communicate()
    fits = not clinic.is_sqlite and room > 100_000  # only the list is written by this process
    assert (process.returncode, "free space" in said) == ((0, False) if fits else (1, True)), said
    check_whole_files(clinic)
    clinic.run(TUE)
    assert state(clinic) == state(calm)


def test_stopping_postgresql_mid_run_loses_and_duplicates_nothing(server, tmp_path_factory):
    calm = prepare(Clinic(tmp_path_factory.mktemp("calm"), server.new_database()), False)
    calm.run(TUE)
    with postgres.Server() as own:
        clinic = prepare(Clinic(tmp_path_factory.mktemp("clinic"), own.new_database()), False)
        for table in ("appointments", "model_weights", "risk_scores"):  # each in the middle of a stage
            with clinic.engine.connect() as blocker:
                blocker.exec_driver_sql(f"LOCK {table} IN SHARE MODE")
                process = clinic.spawn("run", "--date", TUE)
                wait_for(lambda: clinic.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
                own.stop()
                blocker.invalidate()
            said, _ = process.communicate()
            assert (process.returncode, "not available" in said, own.password in said) == (1, True, False), said
            own.start()
        clinic.run(TUE)
        assert state(clinic) == state(calm)
        assert [outcome for (outcome,) in clinic.sql("SELECT outcome FROM runs ORDER BY id")] == [
            "done",
            *["failed"] * 3,
            "done",
        ]


def test_four_runs_at_once_on_an_empty_database_take_turns(new_clinic):
    calm, clinic = prepare(new_clinic(), True), prepare(new_clinic(bare=True), True)
    calm.run(TUE)
    for process in [clinic.spawn("run", "--date", TUE) for _ in range(4)]:
        seconds(process)
    assert state(clinic) == state(calm)
    assert clinic.sql("SELECT outcome FROM runs") == [("done",)] * 4


def test_a_held_lock_is_waited_for_only_so_long(clinic):
    clinic.set(schedule__lock_wait_minutes=0.002)
    with open_database(clinic.settings):
        assert "Another noshow command" in clinic.run(MON, status=1).err
        assert "missing" in clinic("status", status=1).out


@pytest.mark.parametrize("first_night", [True, False])
def test_an_analysts_open_query_does_not_stop_the_night(clinic, first_night):
    prepare(clinic, first_night)("models")
    with clinic.engine.connect() as analyst:
        if clinic.is_sqlite:
            analyst.exec_driver_sql("BEGIN")
        analyst.exec_driver_sql("SELECT * FROM v_scores").fetchone()
        clinic.run(TUE)
    assert clinic.listed(TUE)
