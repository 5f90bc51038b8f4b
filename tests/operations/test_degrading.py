"""Nights that go wrong, delivery and status."""

import json
import shutil
from datetime import datetime

import pytest

from noshow_batch import job
from noshow_batch.db.connection import open_database
from noshow_batch.operations import status
from tests import postgres
from tests.clinic import FRI, MON, SAT, THU, TUE, WED, history, visit

RECORD = ["sh", "-c", 'echo "$0" >> record']


def delivered(clinic):
    path = clinic.folder / "record"
    return path.read_text().splitlines() if path.exists() else []


@pytest.mark.parametrize("source", ["folder", "database"])
def test_an_unreachable_source_still_gives_a_list_that_says_so(clinic, source):
    clinic.run(MON, [visit(1, WED)])
    shutil.rmtree(clinic.inbox)
    if source == "database":
        clinic.set(
            source__path=None,
            source__url=f"postgresql://127.0.0.1:{postgres.free_port()}/his",
            source__query="SELECT 1",
        )
    clinic.run(TUE, status=3)
    assert clinic.listed(TUE) == ["P1"]
    assert "no se pudo leer la agenda" in clinic.page(TUE)
    assert clinic.sql("SELECT outcome FROM runs ORDER BY id") == [("done",), ("degraded",)]


def test_failed_training_scores_with_the_last_good_model(clinic, monkeypatch):
    clinic.run(MON, [*history(), visit(1, WED, age=20)])
    monkeypatch.setattr("noshow_batch.model.fitting.newton", lambda *_: 1 / 0)
    assert "Training failed" in clinic.run(TUE, [visit(2, MON, "attended")], status=3).err
    assert clinic.sql("SELECT patient_id, model_version FROM v_scores") == [("P1", 1)]


@pytest.mark.parametrize("path", ["missing", "empty"])
def test_a_configured_source_never_falls_back_to_synthetic_data(clinic, path):
    clinic.run(MON)
    (clinic.folder / "empty").mkdir()
    clinic.set(source__path=path)
    clinic.run(TUE, status=3)
    assert not clinic.statuses()
    assert "No se han recibido citas" in clinic.page(TUE)


def test_a_list_is_delivered_once_on_working_days_and_never_as_a_replay(clinic):
    clinic.set(delivery__command=[*RECORD, "{date}; $HOME {xlsx}"])
    for day in (FRI, FRI, SAT):
        clinic.tonight(day)
    with clinic.at(SAT):
        clinic.run(THU)
    assert delivered(clinic) == [f"{FRI}; $HOME {clinic.workbook(FRI)}"]
    clinic("list", "--date", FRI, "--deliver")
    assert len(delivered(clinic)) == 2


def test_a_list_tried_out_ahead_is_delivered_on_its_day(lite):
    lite.set(delivery__command=RECORD)
    for now in (datetime(2026, 3, 2, 12), datetime(2026, 3, 4, 5), datetime(2026, 3, 4, 6)):
        job.run_night(lite.settings, WED, now)
        assert len(delivered(lite)) == (now.date() == WED)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["false"], "status 1"),
        (["no-such-program"], "could not start"),
        (["sh", "-c", "kill -9 $$"], "status -9"),
        (["lp", "{pdf}"], "pdf extra"),
    ],
)
def test_a_failed_delivery_is_a_visible_fault_and_is_tried_again(lite, command, words):
    lite.set(delivery__command=command, delivery__on_failure=["sh", "-c", "cat > alarm"])
    assert words in lite.tonight(MON, status=1).err
    assert words in (lite.folder / "alarm").read_text()
    assert words in lite.one("SELECT message FROM runs WHERE outcome = 'failed'")
    lite.set(delivery__command=RECORD)
    lite.tonight(MON)
    assert len(delivered(lite)) == 1


def test_a_delivery_that_hangs_is_stopped_and_tried_again(lite):
    lite.set(delivery__command=["sh", "-c", "sleep 600"], delivery__timeout_seconds=0.2)
    assert "stopped after" in lite.tonight(MON, status=1).err
    lite.set(delivery__command=RECORD, delivery__timeout_seconds=60)
    lite.tonight(MON)
    assert len(delivered(lite)) == 1


def test_status_follows_the_last_due_run(clinic):
    def state(day, hour):
        return status.check(clinic.settings, datetime(2026, 3, day, hour)).state

    assert state(2, 12) == "missing"
    job.run_night(clinic.settings, MON, datetime(2026, 3, 2, 5))
    assert [state(2, 12), state(3, 4), state(3, 6)] == ["done", "done", "missing"]
    clinic.sql("UPDATE runs SET outcome = 'running'")  # as a kill leaves it
    assert state(2, 6) == "failed"
    with open_database(clinic.settings):  # as a run that is still at it holds the lock
        assert [state(2, 6), state(2, 8)] == ["running", "failed"]


def test_status_as_json_with_the_runs_stages_and_counts(clinic):
    assert json.loads(clinic("status", "--json", status=1).out)["last_run"] is None
    clinic("run")
    state = json.loads(clinic("status", "--json").out)
    assert list(state["last_run"]["stages"]) == ["results", "ingest", "train", "score", "write", "retention", "deliver"]
    assert state["last_run"]["counts"]["listed"] == clinic.one("SELECT count(*) FROM v_call_list")
    assert (state["state"], state["model"]["id"], state["synthetic"]) == ("done", 1, True)
    assert datetime.fromisoformat(state["next_run"]) > datetime.fromisoformat(state["last_run"]["started_at"])


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"output_dir": "noshow.toml/out"}, "Check the path"),
        ({"database_url": "sqlite:///noshow.toml/x.db"}, "Check the path"),
        ({"database_url": "sqlite:///noshow.toml"}, "damaged or is not a database"),
        ({"database_url": "postgresql:///x?host=/no-such-folder"}, "not available"),
    ],
    ids=["folder", "database folder", "corrupt", "no server"],
)
def test_a_failure_is_one_or_two_lines_with_the_fix(lite, setting, words):
    lite.set(**setting)
    said = lite("run", status=1).err
    assert words in said
    assert len(said.splitlines()) <= 2


@pytest.mark.parametrize(
    "failure", ["raise OSError('Marker')", "print('Marker'); None.pango", "import os; os.kill(os.getpid(), 11)"]
)
@pytest.mark.parametrize("file", [[], ["{pdf}"]])
def test_whatever_fails_in_the_pdf_the_page_is_delivered(lite, monkeypatch, failure, file):
    (lite.folder / "broken").mkdir()
    (lite.folder / "broken/weasyprint.py").write_text(failure)
    monkeypatch.setenv("PYTHONPATH", str(lite.folder / "broken"))
    lite.set(pdf=True, delivery__command=["sh", "-c", "cp $0 sent", *file])
    said = lite.tonight(MON, [visit(1)]).text
    assert ("no PDF" in said, "Marker" in said) == (True, False)
    assert (lite.folder / "sent").read_text() == lite.page(MON)
