import json
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from noshow_batch.db.schema import Base
from tests.clinic import MON, TUE, WED, Clinic, history, visit

AGENDA = [
    visit(n, day, patient=f"P{n % 10}", age=20) for day, first in ((TUE, 0), (WED, 10)) for n in range(first, first + 5)
]


def used(clinic):
    """With something in every table but `distances`."""
    clinic.set(delivery__handover=["true"], calls__threshold=0)
    odd = visit("odd", WED, patient_name='Ștefan "O,\\N', remarks="a\\b", distance_km=0.1)
    clinic.ingest([*history(), *AGENDA, odd, visit("dead", "2026-01-05", "no_show", Notas="Exitus")], MON)
    clinic.tonight(MON, [*AGENDA[:-1], AGENDA[-1] | {"age": 21}, odd, visit("bad", "2026-01-05", "??")])
    clinic.fill_in(MON, {"P1": "No llamar más", "P2": "Anula"})
    with clinic.at(MON, "10:00"):
        clinic("calls", "collect")
        clinic("forget", "P3")
    return clinic


def contents(clinic):
    with clinic.engine.connect() as connection:
        return {
            table.name: sorted(
                json.dumps(row._asdict(), default=lambda value: str(value)[:19], sort_keys=True)
                for row in connection.execute(sa.select(table))
            )
            for table in Base.metadata.sorted_tables
            if table.name != "appointment_blocks"
        }


@pytest.mark.parametrize("to", ["sqlite", "postgresql"])
def test_a_copy_has_every_row_and_the_next_night_is_the_same(clinic, server, tmp_path_factory, to):
    before = contents(used(clinic))
    assert [name for name, rows in before.items() if not rows] == ["distances"]
    other = Clinic(tmp_path_factory.mktemp("other"), server.new_database() if to == "postgresql" else None)
    assert server.password not in clinic("copy", other.url).text
    assert contents(other) == contents(clinic) == before
    assert "holds data" in clinic("copy", other.url, status=1).err

    clinic.url = other.url
    clinic.set(database_url=other.url)
    clinic.tonight(TUE, [*AGENDA[5:], visit("odd", WED, patient_name="Ștefan", remarks="a", distance_km=0.1)])
    assert sorted(clinic.listed(TUE)) == ["P0", "P4", "Podd"]
    clinic("calls", "record", "P0", "confirmed")
    assert not clinic.sql("SELECT 1 FROM patients WHERE patient_id = 'P3'")


def test_a_backup_is_one_private_file(lite):
    used(lite)
    process = lite.spawn("copy", "sqlite:///backups/monday.db", umask=0)
    process.communicate()
    assert [(path.name, path.stat().st_mode & 0o777) for path in (lite.folder / "backups").iterdir()] == [
        ("monday.db", 0o600)
    ]


def test_a_copy_that_cannot_be_right_is_refused_and_touches_nothing(lite):
    assert "nothing to copy" in lite("copy", "sqlite:///new.db", status=1).err
    used(lite)
    with closing(sqlite3.connect(other := lite.folder / "other.db")) as database:
        database.executescript("CREATE TABLE theirs (a); INSERT INTO theirs VALUES (1)")
    before = other.read_bytes()
    for url in ("sqlite:///other.db", lite.url):
        assert "holds data" in lite("copy", url, status=1).err
    assert other.read_bytes() == before
    for url in ("backup.db", "mysql://u:secret@localhost/x"):
        assert "secret" not in lite("copy", url, status=2).text
    secret = "postgresql://u:secret@localhost/x"
    for words in ([secret], ["copy", "sqlite:///a.db", secret], ["copy", "sqlite:///~/a.db"]):
        assert "secret" not in lite(*words, status=2).text
    lite.sql("DELETE FROM patients WHERE patient_id = 'P2'")
    assert "deleted by hand" in lite("copy", "sqlite:///new.db", status=1).err


def test_a_new_database_beside_lists_that_it_never_wrote_is_a_fault_on_its_first_night(lite, server):
    lite.tonight(MON, AGENDA)
    lite.set(database_url=server.new_database())
    assert "`noshow copy URL`" in lite.tonight(TUE, AGENDA[5:], status=3).err
    assert "La base de datos es nueva" in lite.page(TUE)
    lite.tonight(WED, [visit("next", "2026-03-05", age=20)])
