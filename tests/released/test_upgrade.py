"""What a release stored opens whole, and scores as it did. Each folder here was made by record.py."""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg
import pytest

from tests.clinic import MON, TUE, WED
from tests.released import record

RELEASE = Path(__file__).parent / "1.0.0"


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def export_of(day):
    return (RELEASE / f"exports/{day}.csv").read_text()


@pytest.fixture
def released(bare_clinic):
    """The installation as the release left it, on Tuesday evening."""
    clinic = bare_clinic
    dump = (RELEASE / ("sqlite.sql" if clinic.is_sqlite else "postgresql.sql")).read_text()
    dump = dump.replace(record.HOME, str(clinic.folder))
    if clinic.is_sqlite:
        with closing(sqlite3.connect(clinic.folder / "noshow.db")) as database:
            database.executescript(dump)
    else:
        with psycopg.connect(clinic.url) as database:
            database.execute(dump)
    clinic.set(**record.SETTINGS)
    for day in (MON, TUE):
        clinic.export(export_of(day), day, f"{day}.csv")
    clinic.out.mkdir()
    for name, parts in recorded("workbooks").items():
        with zipfile.ZipFile(clinic.out / name, "w") as book:
            for part, text in parts.items():
                book.writestr(part, text)
    return clinic


def views_like(clinic, expected):
    """A later release may add views and columns."""
    return record.views(clinic, {view: content["columns"] for view, content in expected.items()})


def rounded(value):
    """Processors differ in the last digits of a fit."""
    if isinstance(value, dict):
        return {key: rounded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [rounded(inner) for inner in value]
    return pytest.approx(value, abs=1e-5) if isinstance(value, float) else value


def test_every_row_of_every_view_survives_the_upgrade(released):
    expected = recorded("views")
    assert all(view["rows"] for view in expected.values())
    released("models")
    assert views_like(released, expected) == expected


def test_the_next_night_is_the_one_that_the_release_would_have_had(released):
    """It reads the waiting workbook, and keeps the pin, the quiet days, the control arms and the erasure."""
    released.export(export_of(WED), WED, f"{WED}.csv")
    released.run(WED)
    expected = recorded("views-next-night")
    del expected["v_model_weights"]  # tonight's candidate may come from a newer recipe
    assert views_like(released, expected) == rounded(expected)
    assert released.sql("SELECT 1 FROM v_call_results WHERE note = 'vendrá en ambulancia'")


def test_each_stored_version_gives_the_probabilities_that_it_gave(released):
    released.export(export_of(WED), WED, f"{WED}.csv")
    for (version,) in released.sql("SELECT id FROM model_versions"):
        released("models", "use", version)
        released.run(WED)
        assert released.probabilities(WED) == rounded(recorded("pinned")[str(version)])


@pytest.mark.parametrize("recipe", record.RECIPES)
def test_a_released_recipe_learns_what_it_learnt(lite, recipe):
    trained = record.trained_afresh(lite, recipe, {day: export_of(day) for day in (MON, TUE, WED)})
    assert trained == rounded(recorded("recipes")[recipe])
    assert list(trained["features"]) == list(recorded("recipes")[recipe]["features"])


@pytest.mark.parametrize("files", [1, 2])
def test_the_next_export_withdraws_what_it_lacks_and_raises_no_alarm(released, files):
    rows = pd.read_csv(RELEASE / f"exports/{WED}.csv", dtype=str)
    gone = rows[rows.status == "booked"].iloc[-3]
    released("models")
    before = {name for name, status in released.statuses().items() if status == "withdrawn"}
    for part, own in rows.drop(gone.name).groupby(rows.clinician if files == 2 else lambda _: "all"):
        released.export(own.to_csv(index=False), WED, f"{part}.csv")
    released.run(WED)
    assert {name for name, status in released.statuses().items() if status == "withdrawn"} - before == {
        gone.appointment_id
    }
    assert "release 1.0.0" in released("exports", "undo", f"{TUE}.csv", status=1).err


def test_a_site_that_misses_the_first_night_is_in_doubt_and_cannot_close_the_others(released):
    released.sql(
        "INSERT INTO exports (id, source, name, saved_at, mappings, spans, changed_rows, counts) "
        "SELECT 3, source, 'small.csv', saved_at, mappings, spans, 1, counts FROM exports WHERE id = 2"
    )
    assert "nothing was closed" in released("exports", "close", "small.csv", status=2).err
    rows = pd.read_csv(RELEASE / f"exports/{WED}.csv", dtype=str)
    small = rows[(rows.status == "booked") & (rows.starts_at >= "2026-03-05")].index[:2]
    released.export(rows.drop(small).to_csv(index=False), WED)
    assert "in doubt (missing)" in released.run(WED, status=3).err


def test_the_upgrade_clears_quoted_statuses_and_forget_clears_them_from_its_copy(released):
    def quoted(word):
        return (
            f'nknown status "{word}" in 1 row. Under [source.statuses] write "{word}" = "attended", "no_show", '
            '"booked" or "cancelled"'
        )

    personal = 'Anula su "hija", tel 655 44 33 22'
    released.sql(f"UPDATE runs SET message = 'a.csv: u{quoted('XZ')}; u{quoted(personal)}\nmore' WHERE id = 1")
    released.sql(f"UPDATE exports SET refusal = 'Bad. U{quoted(personal)}.' WHERE id = 1")
    released("forget", released.one("SELECT min(patient_id) FROM patients"))
    assert (
        released.one("SELECT message FROM runs WHERE id = 1")
        == f"a.csv: u{quoted('XZ')}; unknown status in 1 row\nmore"
    )
    assert released.one("SELECT refusal FROM exports WHERE id = 1") == "Bad. Unknown status in 1 row."
    assert not any(b"655 44" in path.read_bytes() for path in released.folder.glob("noshow.db*"))


def test_a_copy_that_is_refused_does_not_upgrade_its_source(released):
    released("copy", released.url, status=1)
    assert released.one("SELECT version_num FROM alembic_version") == "0001"
