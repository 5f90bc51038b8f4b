"""Databases as a hospital's IT hands them over, and the people who read them."""

import grp
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from noshow_batch.db import checks
from tests.clinic import MON, TUE, WED, Clinic, visit

JOB, ANALYST, STAFF = 61001, 61002, 100


def test_an_old_sqlite_is_named(lite, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    assert "3.33 or later" in lite("run", status=1).err


def test_a_database_that_cannot_hold_every_name_is_refused_and_can_be_copied(server, tmp_path, monkeypatch):
    clinic = Clinic(tmp_path, server.new_database("template0", "LATIN1"))
    assert "ENCODING 'UTF8'" in clinic("run", status=1).err
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("noshow_batch.db.checks.check", lambda _: None)
        clinic.run(MON, [visit(1, patient_name="Peña")])
    clinic("copy", url := server.new_database())
    assert Clinic(tmp_path, url).one("SELECT patient_name FROM patients") == "Peña"


@pytest.mark.parametrize("lacking", ["schema", "temporary tables", "our tables"])
def test_a_user_who_lacks_rights_is_told_the_statement_that_gives_them(server, tmp_path, lacking):
    url, user = server.new_database(), f"job_{uuid.uuid4().hex}"
    database = url.rpartition("/")[2]
    setups = {
        "schema": "REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT CREATE ON SCHEMA public TO pg_database_owner",
        "temporary tables": f"GRANT ALL ON SCHEMA public TO {user}; REVOKE TEMP ON DATABASE {database} FROM PUBLIC",
        "our tables": "",
    }
    if lacking == "our tables":
        Clinic(tmp_path, url)("models")
    clinic = Clinic(tmp_path, url.replace("noshow:", f"{user}:"))
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {user} LOGIN PASSWORD '{server.password}'; {setups[lacking]}")
        admin.execute(clinic.run(MON, [visit(1), visit(2, WED)], status=1).err.partition("administrator run: ")[2])
    clinic.run(MON)
    clinic.run(TUE, [visit(1, status="attended"), visit(2, WED)])


def test_a_reader_of_a_file_restored_from_a_dump_does_not_block_the_night(lite):
    lite.run(MON)
    path = lite.folder / "noshow.db"
    with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(lite.folder / "restored")) as new:
        new.executescript("\n".join(old.iterdump()))
    (lite.folder / "restored").replace(path)
    lite("status", status=None)
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM v_scores").fetchone()
        lite.run(TUE)


def test_a_reader_who_leaves_just_as_we_look_at_its_files_does_not_fail_the_night(lite, monkeypatch):
    reader = sqlite3.connect(lite.folder / "noshow.db")
    reader.execute("SELECT * FROM runs").fetchall()

    def and_then_the_reader_leaves(look):
        def looking(path, *more, **options):
            seen = look(path, *more, **options)
            if str(path).endswith("-wal"):
                reader.close()  # which removes that file
            return seen

        return looking

    for name in ("stat", "access", "utime"):
        monkeypatch.setattr(os, name, and_then_the_reader_leaves(getattr(os, name)))
    lite.run(MON, [visit(1)])
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        reader.execute("SELECT 1")


@pytest.fixture
def editor(lite):
    """Someone who holds SQLite's write lock."""
    lite.run(MON, [visit(1), visit(2, WED)])
    with closing(sqlite3.connect(lite.folder / "noshow.db", check_same_thread=False)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


def test_a_night_waits_for_whoever_holds_the_write_lock_for_a_moment(lite, editor, monkeypatch):
    begin = checks.check

    def soon_let_go(connection):
        threading.Timer(0.3, editor.commit).start()
        begin(connection)

    monkeypatch.setattr(checks, "check", soon_let_go)
    lite.run(TUE, [visit(2, WED)])
    assert lite.listed(TUE) == ["P2"]


@pytest.mark.usefixtures("editor")
@pytest.mark.parametrize("command", ["status", "exports", "models", "calls find P1", "copy sqlite:///b.db"])
def test_a_command_that_only_reads_does_not_wait_for_an_open_edit(lite, command):
    with lite.at(MON, "09:00"):
        lite(*command.split())


PLAY = """
import os, sqlite3, sys
from pathlib import Path
from noshow_batch import configuration
from noshow_batch.db import runs
from noshow_batch.db.connection import open_database

def write():
    with open_database(configured) as db:
        runs.start(db, configured.now().date(), configured.now())

def read():
    sqlite3.connect("file:noshow.db?mode=ro", uri=True).execute("SELECT * FROM runs").fetchall()

def as_user(user, action):
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    os.setgroups([staff]), os.setgid(user), os.setuid(user)
    action()
    os._exit(0)

job, analyst, staff = map(int, sys.argv[1:])
configured = configuration.load()
write()  # so that everything is loaded: those users may not be able to read this Python
from noshow_batch.db import migrate
migrate.is_current = lambda _: True
for file in Path().glob("noshow.db*"):
    os.chown(file, job, staff)
os.chmod(".", 0o770)
sys.exit(any(as_user(*turn) for turn in ((job, write), (analyst, read), (job, write), (analyst, read), (job, write))))
"""


@pytest.mark.parametrize("owner", [JOB, 0], ids=["the job's folder", "someone else's folder"])
def test_what_a_read_only_analyst_leaves_behind_does_not_block_the_job(owner):
    root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if root and (not shutil.which("sudo") or subprocess.run([*root, "true"], check=False).returncode):
        pytest.skip("only root can act as two users")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "noshow.toml").write_text(f'privacy.group = "{grp.getgrgid(STAFF).gr_name}"')
        script = f"import os; os.chdir({folder!r}); os.chown('.', {owner}, {STAFF})\n{PLAY}"
        command = [*root, sys.executable, "-c", script, str(JOB), str(ANALYST), str(STAFF)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        subprocess.run([*root, "chown", "-R", str(os.geteuid()), folder], check=True)
        assert done.returncode == 0, done.stderr
        assert bool(Path(folder).stat().st_mode & stat.S_ISGID) == (owner == JOB)
