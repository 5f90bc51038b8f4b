"""The `noshow` command. Each one imports what it needs, so that `--help` answers at once."""

import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer
from typer import Argument, Context, Option

from noshow_batch import process, progress
from noshow_batch.errors import Fault, NoshowError, UsageError, describe
from noshow_batch.printable import printable_lines
from noshow_batch.vocabulary import RESULTS, RecipeName, Solver

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from noshow_batch.settings import Settings

log = logging.getLogger("noshow")
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.add_typer(exports := typer.Typer(), name="exports")
app.add_typer(models := typer.Typer(), name="models")
app.add_typer(
    calls := typer.Typer(no_args_is_help=True), name="calls", help="Record, collect or find calls, or lift a mark."
)


def _parse_date(text: str) -> date:
    try:
        if 1991 <= (day := date.fromisoformat(text)).year < 2200:
            return day
    except ValueError:
        pass
    raise typer.BadParameter("write a date as YYYY-MM-DD, such as 2027-01-04")


Day = Annotated[date | None, Option("--date", parser=_parse_date, metavar="YYYY-MM-DD", help="The run date.")]
ExportName = Annotated[str, Argument(metavar="NAME_OR_ID", help="As `noshow exports` shows it.")]
PatientId = Annotated[str, Argument(help="The record number, as the export gives it.")]


def main() -> None:
    process.prepare(log)
    try:
        _refuse_stray_passwords(sys.argv[1:])
        app(prog_name="noshow")
    except Exception as error:
        log.error("Error: %s", describe(error))
        sys.exit(getattr(error, "exit_status", 1))


def _refuse_stray_passwords(words: list[str]) -> None:
    """The parser quotes any word that it does not expect."""
    expected = words[:-1] if words[-2:-1] == ["copy"] and not words[-1].startswith("-") else words
    if any(re.search(r"://[^/]*:.*@|[?&]password=", word) for word in expected):
        raise UsageError("Only `noshow copy URL` takes a URL, and just the target's. The source is database_url.")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        _say(version("noshow-batch"))
        raise typer.Exit


@app.callback()
def options(
    context: Context,
    config: Annotated[Path | None, Option(help="The settings file. [default: noshow.toml]")] = None,
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Predict missed appointments and write the list of patients to phone.

    Try `noshow run` in an empty folder: it makes a list for a synthetic clinic.
    """
    context.obj = config


@app.command()
def run(context: Context, day: Day = None) -> None:
    """Run the whole night, once. For example: noshow run --date 2027-01-04"""
    from noshow_batch import job, terminal
    from noshow_batch.operations import monitor

    settings = _settings(context)
    now = settings.now()
    try:
        with progress.shown():
            night = job.run_night(settings, day or now.date(), now)
    except Exception as error:
        monitor.raise_alarm(settings, day or now.date(), error)
        raise
    _say(terminal.night(night))
    _end(night.faults, 3)


@app.command()
def schedule(context: Context) -> None:
    """Stay up and run the night at schedule.time every day."""
    from noshow_batch import scheduler

    scheduler.serve(_settings(context))


@app.command()
def init(context: Context) -> None:
    """Write a commented noshow.toml."""
    from noshow_batch import files

    path = context.obj or Path("noshow.toml")
    if path.exists():
        raise UsageError(f"{path} already exists, and was left as it is.")
    files.write(path, (files.shipped("templates") / "noshow.toml").read_bytes(), None)
    _say(f"Wrote {path}. Set [source] path, then try `noshow ingest --dry-run`.")


@app.command()
def seed(context: Context, day: Day = None) -> None:
    """Load the synthetic clinic."""
    from noshow_batch import terminal
    from noshow_batch.demo import seed as clinic

    with _database(context) as (db, settings, now):
        intake = clinic.seed(db, settings, day or now.date(), now)
    _say(terminal.SYNTHETIC_MARK, terminal.intake(intake))


@app.command()
def ingest(
    context: Context,
    files: Annotated[list[Path] | None, Argument(exists=True, metavar="[FILE]...", help="Files or folders.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how it is understood, and write nothing.")] = False,
    force: Annotated[bool, Option("--force", help="Take it again, even if it contradicts what is stored.")] = False,
) -> None:
    """Take in files, or the configured source. For example: noshow ingest citas.xlsx --dry-run"""
    from noshow_batch import terminal
    from noshow_batch.operations import sources

    with _database(context) as (db, settings, now):
        intake = sources.by_hand(db, settings, now, files or [], dry_run=dry_run, force=force)
    text = terminal.dry_run(intake) if dry_run else terminal.intake(intake)
    if text:
        _say(text)
    for taken in intake.taken:  # the next run reports these too
        for _, detail in taken.export.faults:
            log.warning("Warning: %s", detail)
    _end(intake.faults, 1)


@exports.callback(invoke_without_command=True)
def list_exports(
    context: Context, every: Annotated[bool, Option("--all", help="Not just the newest 30.")] = False
) -> None:
    """List what was taken in, take an export back, or end a feed."""
    from noshow_batch import terminal
    from noshow_batch.db import exports as records

    if not context.invoked_subcommand:
        with _database(context, writes=False) as (db, _, _):
            stored = records.every(db)
        _say(terminal.exports(stored if every else stored[-30:]))


@exports.command()
def undo(
    context: Context,
    export: ExportName,
    force: Annotated[bool, Option("--force", help="Even if later exports cannot be taken again.")] = False,
) -> None:
    """Go back to before an export, and take the later ones again. For example: noshow exports undo citas.csv"""
    from noshow_batch.operations import undoing

    with _database(context) as (db, settings, now):
        said = undoing.undo(db, settings, export, now, force=force)
    _say(*said.notes)
    _end(said.faults, 3)


@exports.command()
def close(context: Context, export: ExportName) -> None:
    """End that export's feed, and withdraw its coming bookings. For example: noshow exports close norte.csv"""
    from noshow_batch.operations import undoing

    with _database(context) as (db, _, _):
        withdrawn = undoing.close(db, export)
    _say(f"The feed is closed. Bookings withdrawn: {withdrawn:,}. Run the night again to refresh its list.")


@app.command()
def train(
    context: Context,
    file: Annotated[Path | None, Argument(exists=True, dir_okay=False, help="The pilot's seven-column table.")] = None,
    recipe: Annotated[RecipeName | None, Option(help="[default: model.recipe]")] = None,
    solver: Annotated[Solver | None, Option(help="[default: newton; gradient-descent for the pilot]")] = None,
    day: Day = None,
) -> None:
    """Store a model version and print its evaluation. For example: noshow train --recipe pilot"""
    from noshow_batch import terminal
    from noshow_batch.demo import pilot_table
    from noshow_batch.model import recipes, stored
    from noshow_batch.model.train import load_history, on_history

    if file and recipe != RecipeName.pilot:
        raise UsageError("Only --recipe pilot trains from a file. For an export, use `noshow ingest` first.")
    with _database(context) as (db, settings, now):
        day = day or now.date()
        chosen = recipes.RECIPES[recipe or settings.model.recipe]
        chosen = replace(chosen, solver=solver or chosen.solver)
        if file:
            version = pilot_table.train_on(db, file, day, chosen)
        else:
            version = on_history(db, settings, load_history(db, settings, day), day, chosen)
        model = stored.load(db, version)
    _say(terminal.evaluation(version, model))
    if version.rejection:
        raise NoshowError(f"Model {version.id} was rejected: {version.rejection}. The current one stays.")


@app.command()
def predict(
    context: Context,
    age: Annotated[int | None, Option(min=0, max=120)] = None,
    days_since_last: Annotated[int | None, Option(min=0, max=40_000)] = None,
    distance_km: Annotated[float | None, Option(min=0, max=5000)] = None,
    hour: Annotated[int | None, Option(min=0, max=23)] = None,
    first_visit: bool = False,
    previous_no_shows: Annotated[int | None, Option(min=0, max=10_000)] = None,
) -> None:
    """Risk and reasons for one described appointment. What is left out counts as average.

    For example: noshow predict --age 35 --distance-km 18 --hour 18 --first-visit
    """
    from noshow_batch import terminal
    from noshow_batch.model.predict import predict
    from noshow_batch.pages.words import Words

    with _database(context, writes=False) as (db, settings, _):
        prediction = predict(db, context.params)
    _say(terminal.prediction(prediction, Words.load(settings)))


@app.command("list")
def list_(
    context: Context,
    day: Day = None,
    deliver: Annotated[bool, Option("--deliver", help="Also run delivery.command on it.")] = False,
) -> None:
    """Write a stored day's list again; the latest, unless --date is given."""
    from noshow_batch.calls import by_hand, delivery, desk

    with _database(context) as (db, settings, now):
        call_list = desk.stored_list(db, day, now.date())
        written = by_hand.reprint(db, settings, call_list, now)
        if deliver:
            delivery.deliver(db, settings, call_list, written.parts, now.date())
        else:
            written.notes += delivery.if_revised(db, settings, written, now.date())
    _say(*written.paths, *written.notes)
    _end(written.faults, 3)


@models.callback(invoke_without_command=True)
def list_models(
    context: Context, every: Annotated[bool, Option("--all", help="Not just the newest 30.")] = False
) -> None:
    """List the model versions, or pin one."""
    from noshow_batch import terminal
    from noshow_batch.db import versions

    if not context.invoked_subcommand:
        with _database(context, writes=False) as (db, _, _):
            stored = versions.newest(db, None if every else 30)
        _say(terminal.versions(stored))


@models.command()
def use(context: Context, version: Annotated[int, Argument(metavar="ID", min=1, max=2**31 - 1)]) -> None:
    """Score with this version until `models unpin`."""
    from noshow_batch.model.train import pin

    with _database(context) as (db, _, _):
        pin(db, version)
    _say(f"Version {version} is pinned. `noshow models unpin` goes back to the newest.")


@models.command()
def unpin(context: Context) -> None:
    """Go back to the newest accepted version."""
    from noshow_batch.model.train import pin

    with _database(context) as (db, _, _):
        version = pin(db, None)
    _say("No version is pinned." + (f" Version {version.id} is in use." if version else ""))


@app.command()
def backtest(
    context: Context,
    start: Annotated[date, Option("--from", parser=_parse_date, metavar="YYYY-MM-DD", help="The first day predicted.")],
    refit_days: Annotated[int, Option(min=1, max=36500, help="Days between refits.")] = 7,
    predictions: Annotated[Path | None, Option(dir_okay=False, help="Write appointment_id,probability here.")] = None,
    calls_per_day: Annotated[int | None, Option(min=1, help="Replay the lists too, with this many calls.")] = None,
    lists: Annotated[Path | None, Option(dir_okay=False, help="Write the lists' run_date,patient_id here.")] = None,
) -> None:
    """Replay the nights on stored history. For example: noshow backtest --from 2026-01-01"""
    from noshow_batch import terminal
    from noshow_batch.report.accuracy import Request, run_backtest

    if lists and not calls_per_day:
        raise UsageError("--lists needs --calls-per-day.")
    with progress.shown():
        result = run_backtest(_settings(context), Request(start, refit_days, predictions, calls_per_day, lists))
    _say(terminal.backtest(result))


@app.command()
def report(context: Context) -> None:
    """Write the HTML report for the head of service."""
    from noshow_batch.report import review

    with _database(context) as (db, settings, now):
        path = review.write_report(db, settings, now.date())
    _say(path)


@calls.command()
def record(
    context: Context,
    patient_id: PatientId,
    result: Annotated[str, Argument(help=f"One of: {', '.join(RESULTS)}.")],
    day: Day = None,
    note: Annotated[str | None, Option(help="A note to keep with it.")] = None,
    clerk: Annotated[str | None, Option("--by", metavar="INITIALS", help="Who took the call.")] = None,
) -> None:
    """Record one call, on the patient's latest list. For example: noshow calls record 00123 confirmed"""
    from noshow_batch import terminal
    from noshow_batch.calls import by_hand

    with _database(context) as (db, settings, now):
        written, starts = by_hand.record(db, settings, by_hand.Call(patient_id.strip(), result, note, clerk), day, now)
    _say(terminal.recorded(written.call_list.run_date, starts), *written.notes)
    _end(written.faults, 0)


@calls.command()
def collect(context: Context) -> None:
    """Read the workbooks now, and write the handover."""
    from noshow_batch import job, terminal

    settings = _settings(context)
    collected = job.collect(settings, settings.now())
    _say(terminal.collected(collected))
    _end(collected.faults, 3)


@calls.command()
def find(context: Context, text: Annotated[str, Argument(help="A phone, a name or a record number.")]) -> None:
    """Show a patient's listings, newest first. For example: noshow calls find 600123456"""
    from noshow_batch import terminal
    from noshow_batch.calls import finding

    with _database(context, writes=False) as (db, _, _):
        listings = finding.find(db, text)
    _say(terminal.found(listings))


@calls.command()
def allow(context: Context, patient_id: PatientId) -> None:
    """Lift a do-not-call or deceased mark or, if there is none, dismiss what an export has stated."""
    from noshow_batch.calls import by_hand

    with _database(context) as (db, settings, _):
        has_dismissed = by_hand.allow(db, settings, patient_id.strip())
    if has_dismissed:
        _say("What exports have stated of the patient is dismissed. A different text will raise the doubt again.")
    else:
        _say("The patient can be listed again, unless an export marks them anew.")


@app.command()
def status(context: Context, as_json: Annotated[bool, Option("--json", help="For monitoring.")] = False) -> None:
    """Last run, data age, model and next run. Exits 1 if the last due run is missing or failed."""
    from noshow_batch import terminal
    from noshow_batch.operations.status import EXIT_STATUS, check

    settings = _settings(context)
    state = check(settings, settings.now())
    if as_json:
        _say(json.dumps(asdict(state), default=lambda moment: moment.isoformat(), indent=2))
    else:
        _say(terminal.status(state))
    raise typer.Exit(EXIT_STATUS[state.state])


@app.command()
def copy(context: Context, url: Annotated[str, Argument(help="An empty SQLite or PostgreSQL database.")]) -> None:
    """Copy the whole database, to move it or to back it up. For example: noshow copy sqlite:///backup.db"""
    from noshow_batch.operations import copying

    with progress.shown():
        copied = copying.copy(_settings(context), url)
    _say(
        f"Copied and counted {copied.rows:,} rows, {copied.appointments:,} of them appointments, to {copied.place}.",
        "To work on the copy, set database_url to it.",
    )


@app.command()
def forget(context: Context, patient_id: PatientId) -> None:
    """Erase a patient from the database, its copies and the lists."""
    from noshow_batch.operations import erasure

    with _database(context) as (db, settings, now):
        rewritten = erasure.forget(db, settings, patient_id.strip(), now)
    _say(f"The patient is forgotten. Lists written again: {rewritten}. Your exports and backups were not touched.")


def _say(*texts: object) -> None:
    """Everything that is printed passes here, as a file's name or a header may hold escape codes."""
    for text in texts:
        print(printable_lines(str(text)))


def _settings(context: Context) -> "Settings":
    from noshow_batch.configuration import load

    process.libraries_are_loaded()
    return load(context.obj)


class Opened(NamedTuple):
    db: "Session"
    settings: "Settings"
    now: datetime  # on the hospital's clock


@contextmanager
def _database(context: Context, *, writes: bool = True) -> Iterator[Opened]:
    from noshow_batch.db.connection import open_database

    settings = _settings(context)
    now = settings.now()
    with progress.shown(), open_database(settings, writes=writes) as db:
        yield Opened(db, settings, now)


def _end(faults: list[Fault], exit_status: int) -> None:
    for fault in faults:
        log.warning("%s: %s", "Error" if exit_status == 1 else "Warning", fault.detail)
    if faults:
        raise typer.Exit(exit_status)
