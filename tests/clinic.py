"""A hospital for tests to work in: a folder, a database, an inbox and the command."""

import csv
import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from unittest import mock
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import sqlalchemy as sa

from noshow_batch import cli, configuration
from noshow_batch.settings import Settings

ROOT = Path(__file__).parent.parent
NOSHOW = str(Path(sys.executable).with_name("noshow"))
MON, TUE, WED, THU, FRI, SAT, SUN, NEXT_MON = (date(2026, 3, 2) + timedelta(days=n) for n in range(8))


def visit(number, day=TUE, status="booked", patient=None, time="09:00", **more):
    """One row of an export."""
    own = {"appointment_id": f"A{number}", "patient_id": patient or f"P{number}", "starts_at": f"{day} {time}".strip()}
    return own | {"specialty": "Fisioterapia", "status": status, "phone": "000111222"} | more


def history(count=400, before=MON, seed=0):
    """Enough outcomes to learn from, ten each working day. The young miss more."""
    rng = np.random.default_rng(seed)
    days = np.busday_offset(before, np.arange(count) // 10 - (count + 9) // 10, roll="forward")
    ages = rng.integers(18, 86, count)
    missed = rng.random(count) < 1 / (1 + np.exp(0.08 * (ages - 35)))
    return [visit(f"H{n}", days[n], "no_show" if missed[n] else "attended", age=ages[n]) for n in range(count)]


def as_csv(rows, separator=","):
    writer = csv.DictWriter(text := io.StringIO(), {name: 1 for row in rows for name in row}, delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Clinic:
    def __init__(self, folder, url=None):
        self.folder, self.out, self.inbox, self.config = (
            folder,
            folder / "out",
            folder / "inbox",
            folder / "noshow.toml",
        )
        self.url, self.is_sqlite = url or f"sqlite:///{folder}/noshow.db", not url
        self._settings, self._exports = {}, 0
        self.set(database_url=self.url, pdf=False)

    def set(self, **changes):
        """A double underscore stands for a dot: calls__threshold=0.5. None unsets."""
        self._settings |= {name.replace("__", "."): value for name, value in changes.items()}
        self.config.write_text(
            "".join(f"{name} = {_toml(value)}\n" for name, value in self._settings.items() if value is not None)
        )

    @property
    def settings(self):
        return configuration.load(self.config)

    def __call__(self, *arguments, status=0):
        """Runs the command in this process. status=None accepts any."""
        argv = ["noshow", "--config", str(self.config), *map(str, arguments)]
        with mock.patch("sys.argv", argv), redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            try:
                cli.main()
            except SystemExit as end:
                outcome = Outcome(end.code or 0, out.getvalue(), err.getvalue())
        assert status in (None, outcome.status), outcome.text
        return outcome

    @contextmanager
    def at(self, day, time="05:00"):
        """Commands see this as the present."""
        with mock.patch.object(Settings, "now", lambda _: datetime.fromisoformat(f"{day} {time}")):
            yield self

    def tonight(self, day, rows=None, status=0):
        """A run whose date is today."""
        with self.at(day):
            return self.run(day, rows, status)

    def spawn(self, *arguments, **options):
        """Starts the installed command."""
        command = [NOSHOW, *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )

    def export(self, content, saved=MON, name=None):
        """Puts rows, text or bytes in the inbox, saved early on that day and after any earlier export."""
        self._exports += 1
        self.inbox.mkdir(exist_ok=True)
        self.set(source__path="inbox")
        content = as_csv(content) if isinstance(content, list) else content
        path = self.inbox / (name or f"export-{self._exports}.csv")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        moment = datetime(saved.year, saved.month, saved.day, 3, tzinfo=ZoneInfo("Europe/Madrid")).timestamp()
        os.utime(path, (moment, moment + self._exports))
        return path

    def ingest(self, content, saved=MON, name=None, status=0):
        return self("ingest", self.export(content, saved, name), status=status)

    def run(self, day, rows=None, status=0):
        if rows:
            self.export(rows, day)
        return self("run", "--date", day, status=status)

    @property
    def engine(self):
        return _engine(self.url)

    def sql(self, statement):
        """Rows as tuples, with dates as text on both databases."""
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement))
            rows = result.all() if result.returns_rows else []
        return [tuple(str(cell) if isinstance(cell, date) else cell for cell in row) for row in rows]

    def one(self, statement):
        [(value,)] = self.sql(statement)
        return value

    def statuses(self):
        return dict(self.sql("SELECT appointment_id, status FROM v_appointments"))

    def listed(self, day):
        return [
            row[0] for row in self.sql(f"SELECT patient_id FROM v_call_list WHERE run_date = '{day}' ORDER BY position")
        ]

    def held_back(self, day):
        return dict(
            self.sql(
                f"SELECT appointment_id, held_back FROM v_scores WHERE run_date = '{day}' AND held_back IS NOT NULL"
            )
        )

    def probabilities(self, day):
        return dict(self.sql(f"SELECT appointment_id, probability FROM v_scores WHERE run_date = '{day}'"))

    def page(self, day, part=None):
        return self.workbook(day, part).with_suffix(".html").read_text()

    def workbook(self, day, part=None):
        return self.out / f"calls-{day}{f'-{part}' if part else ''}.xlsx"

    def handover(self, day):
        return (self.out / f"handover-{day}.html").read_text()

    def fill_in(self, day, results, column="Resultado"):
        type_into(self.workbook(day), results, column)


def type_into(path, entries, column="Resultado", saved=None):
    """Does what the clerk does: types into the workbook, and saves it where it is."""
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.rows
    names = [cell.value for cell in header]
    for row in rows:
        if typed := entries.get(row[names.index("NHC")].value):
            row[names.index(column)].value = typed
    book.save(path)
    if saved:
        stamp(path, saved)


def workbook_rows(path):
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def stamp(path, saved):
    moment = datetime.fromisoformat(saved).replace(tzinfo=ZoneInfo("Europe/Madrid")).timestamp()
    os.utime(path, (moment, moment))


@lru_cache(maxsize=4)
def _engine(url):
    patience = {"timeout": 60} if url.startswith("sqlite") else {}
    url = url.replace("postgresql:", "postgresql+psycopg:")
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=patience)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, default=str)
