"""Times whole processes side by side, with their peak memory: python -m benchmarks --help"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path

import openpyxl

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


def measure(repeats, *trials):
    """Each trial is a label, a site and what to do on a copy of it. They take turns, so that noise hits all alike."""
    runs = {label: [] for label, _, _ in trials}
    for _ in range(repeats):
        for label, site, action in trials:
            with site.copy() as copy:
                runs[label].append(action(copy))
    for label, own in runs.items():
        seconds, peak = [run[0] for run in own], max(run[1] for run in own)
        spread = f"({min(seconds):.2f} to {max(seconds):.2f})"
        print(f"{label:44}{statistics.median(seconds):8.2f} s {spread:20}{peak:7.0f} MB", flush=True)


def command(site, words, **settings):
    return words, site, lambda copy: copy.run(*NOSHOW, *words.split(), **settings)


def nights(data, empty, options):
    first, changes, again = (data / f"{name}.csv" for name in ("first", "changes", "again"))
    with empty.copy() as ours, empty.copy() as theirs:
        ours.night(first, FIRST_NIGHT)
        firsts = [("first night", empty, lambda site: site.night(first, FIRST_NIGHT))]
        seconds = [("ordinary night", ours, lambda site: site.night(changes, SECOND_NIGHT))]
        if not options.no_baseline:
            theirs.script(first, FIRST_NIGHT)
            drivers = {"baseline": None} if empty.server else {"baseline": None, "baseline on sqlite3": "bench.db"}
            for name, url in drivers.items():
                firsts.append((f"  {name}", empty, lambda site, url=url: site.script(first, FIRST_NIGHT, url=url)))
                seconds.append((f"  {name}", theirs, lambda site, url=url: site.script(changes, SECOND_NIGHT, url=url)))
            seconds.append(("  Utrecht's recipe", theirs, lambda site: site.script(changes, SECOND_NIGHT, "utrecht")))
        seconds.append(("whole history again", ours, lambda site: site.night(again, SECOND_NIGHT)))
        measure(options.repeats, *firsts)
        measure(options.repeats, *seconds)


def commands(data, empty, options):
    with empty.copy() as ours:
        ours.night(data / "first.csv", FIRST_NIGHT)
        ours.night(data / "changes.csv", SECOND_NIGHT)
        for solver, seconds in json.loads(ours.run(sys.executable, "-m", "benchmarks.fit")[2]).items():
            print(f"{'warm fit: ' + solver:44}{seconds:8.2f} s")
        with (data / "changes.csv").open() as export:
            patient = export.readlines()[1].split(",")[1]
        others = ("report", "list", "status", "exports undo changes.csv", "copy sqlite:///copy.db", f"forget {patient}")
        backtests = ("backtest --from 2025-10-21", "backtest --from 2026-07-21 --calls-per-day 40")
        measure(options.repeats, *(command(ours, words) for words in (*backtests, *others)))
        measure(options.repeats, ("calls collect, of a whole list", ours, collect))
    measure(5, command(empty, "run"), command(empty, "--help"))


def collect(site):
    """With the handover that follows."""
    book = openpyxl.load_workbook(path := site.folder / f"out/calls-{SECOND_NIGHT}.xlsx")
    header, *rows = book.active.rows
    for row, result in zip(rows, cycle(["Confirma", "No contesta", "Anula"])):
        row[[cell.value for cell in header].index("Resultado")].value = result
    book.save(path)
    print(f"  {len(rows):,} results")
    return site.run(*NOSHOW, "calls", "collect")


def formats(data, empty, options):
    folder = data / str(options.size)
    if not folder.exists():
        empty.run(sys.executable, "-m", "benchmarks.formats", data, str(options.size))
    query = {"source__url": f"sqlite:///{folder}/rows.db", "source__query": "SELECT * FROM appointments"}
    trials = [("a query", empty, lambda site: site.run(*NOSHOW, "run", "--date", FIRST_NIGHT, **query))]
    for path in sorted(set(folder.iterdir()) - {folder / "rows.db"}):
        trials.append((path.name, empty, lambda site, path=path: site.night(path, FIRST_NIGHT)))
    measure(options.repeats, *trials)


def main():
    parts = {"nights": nights, "commands": commands, "formats": formats}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="nights")
    parser.add_argument("--size", type=int, default=1_000_000, help="stored appointments")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "noshow_batch", quiet=1)  # as installing it would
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
                parts[options.part](data, empty, options)


main()
