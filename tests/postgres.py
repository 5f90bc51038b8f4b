"""A throwaway PostgreSQL server from the installed binaries, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

MEMORY = Path("/dev/shm")  # the tests make hundreds of databases


def memory_has_room():
    return MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 6 << 30


def binaries():
    """The folder of initdb and pg_ctl, or None."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, durable=False, password="throwaway-secret"):
        in_memory = not durable and memory_has_room()
        self.folder = Path(tempfile.mkdtemp(prefix="noshow-pg-", dir=MEMORY if in_memory else None))
        self.port, self.password = free_port(), password
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root
        self.options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}" + (
            "" if durable else " -F -c full_page_writes=off -c jit=off"
        )

    def __enter__(self):
        (self.folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-N", "-U", "noshow", "-E", "UTF8", "--no-locale", "-A", "password", "--pwfile=password")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "-w", "-l", "log", "-o", self.options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def url(self, database):
        return f"postgresql://noshow:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, like="template1", encoding="UTF8"):
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {like} ENCODING {encoding}")
        return self.url(name)

    def drop_database(self, url):
        with psycopg.connect(self.url("postgres"), autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _run(self, program, *arguments):
        command = [binaries() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)
