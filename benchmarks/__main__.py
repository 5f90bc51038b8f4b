"""Times whole processes side by side, with their peak memory: python -m benchmarks --help"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from tests.postgres import Server

ROOT = Path(__file__).parent.parent
FIRST_NIGHT, SECOND_NIGHT = "2026-10-20", "2026-10-21"  # as in history.py, which is too heavy to import here
NOSHOW, BASELINE = [sys.executable, "-m", "noshow_batch"], [sys.executable, ROOT / "benchmarks/baseline.py"]


class Site:
    """A folder and a database, which can be copied so that every repeat starts from the same state."""

    def __init__(self, parent, server, like=None):
        self.parent, self.server, self.folder = parent, server, Path(tempfile.mkdtemp(dir=parent))
        if like:
            shutil.copytree(like.folder, self.folder, dirs_exist_ok=True)
        template = like.url.rpartition("/")[2] if like else "template1"
        self.url = server.new_database(template) if server else "sqlite:///bench.db"
        os.sync()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)
        if self.server:
            self.server.drop_database(self.url)

    def copy(self):
        return Site(self.parent, self.server, self)

    def run(self, *command, **settings):
        """Seconds, peak megabytes and standard output."""
        settings |= {"database_url": self.url, "pdf": "false"}
        environment = {f"NOSHOW_{name.upper()}": str(value) for name, value in settings.items()}
        started = time.perf_counter()
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=os.environ | environment | {"PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status and "status" not in command:  # which rightly says that today's run is missing
            sys.exit(f"Failed: {command}")
        return time.perf_counter() - started, usage.ru_maxrss / 1024, output

    def night(self, export, day):
        mode = "changes" if export.stem == "changes" else "snapshot"
        return self.run(*NOSHOW, "run", "--date", day, source__path=export, source__mode=mode)

    def script(self, export, day, recipe="logistic", url=None):
        return self.run(*BASELINE, url or self.url, export, day, recipe)


def measure(label, site, action, repeats):
    """Prints the median time. The site itself stays as it is."""
    runs = []
    for _ in range(repeats):
        with site.copy() as copy:
            runs.append(action(copy))
    seconds = [run[0] for run in runs]
    spread = f"({min(seconds):.2f} to {max(seconds):.2f})"
    print(f"{label:44}{statistics.median(seconds):8.2f} s {spread:20}{max(run[1] for run in runs):7.0f} MB", flush=True)


def nights(data, empty, options):
    first, changes, again = (data / f"{name}.csv" for name in ("first", "changes", "again"))

    def compare(label, site, method, *arguments):
        measure(label, site, lambda copy: method(copy, *arguments), options.repeats)

    with empty.copy() as ours, empty.copy() as theirs:
        compare("first night: noshow", empty, Site.night, first, FIRST_NIGHT)
        ours.night(first, FIRST_NIGHT)
        compare("ordinary night: noshow", ours, Site.night, changes, SECOND_NIGHT)
        compare("whole history again: noshow", ours, Site.night, again, SECOND_NIGHT)
        if not options.no_baseline:
            compare("first night: baseline", empty, Site.script, first, FIRST_NIGHT)
            theirs.script(first, FIRST_NIGHT)
            compare("ordinary night: baseline", theirs, Site.script, changes, SECOND_NIGHT)
            compare("ordinary night: Utrecht's recipe", theirs, Site.script, changes, SECOND_NIGHT, "utrecht")
            if not empty.server:
                bare = ("logistic", "bench.db")
                compare("first night: baseline on sqlite3", empty, Site.script, first, FIRST_NIGHT, *bare)
                compare("ordinary night: baseline on sqlite3", theirs, Site.script, changes, SECOND_NIGHT, *bare)
        if options.commands:
            ours.night(changes, SECOND_NIGHT)
            commands(data, empty, ours)


def commands(data, empty, ours):
    for solver, seconds in json.loads(ours.run(sys.executable, "-m", "benchmarks.fit")[2]).items():
        print(f"{'warm fit: ' + solver:44}{seconds:8.2f} s")
    with (data / "changes.csv").open() as export:
        patient = export.readlines()[1].split(",")[1]
    for words in ("backtest --from 2025-10-21", "report", "list", "status", f"forget {patient}"):
        measure(words.split()[0], ours, lambda site, words=words: site.run(*NOSHOW, *words.split()), 1)
    ours.run(sys.executable, "-m", "benchmarks.formats", data)
    measure(
        "ingest xlsx (up to 1,000,000 rows)", empty, lambda site: site.run(*NOSHOW, "ingest", data / "first.xlsx"), 1
    )
    source = {"source__url": f"sqlite:///{data}/first.db", "source__query": "SELECT * FROM appointments"}
    measure("ingest SQL (up to 1,000,000 rows)", empty, lambda site: site.run(*NOSHOW, "ingest", **source), 1)
    measure("demo night", empty, lambda site: site.run(*NOSHOW, "run"), 5)
    measure("--help", empty, lambda site: site.run(*NOSHOW, "--help"), 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="stored appointments")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--commands", action="store_true", help="also time the fit and the other commands")
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        subprocess.run(
            [sys.executable, "-m", "benchmarks.history", data, str(options.size), str(options.seed)], check=True
        )
        for database in options.databases:
            print(f"\n{database}, {options.size:,} appointments, seed {options.seed}")
            with (
                Server(durable=True) if database == "postgresql" else nullcontext() as server,
                Site(data, server) as empty,
            ):
                nights(data, empty, options)


main()
