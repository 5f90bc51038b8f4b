"""What the commands print. It holds no patient's details, since cron mails it and systemd logs it."""

from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from noshow_batch.agenda.ingest import Intake
from noshow_batch.agenda.spans import Span
from noshow_batch.calls.collection import Collected
from noshow_batch.calls.finding import Found
from noshow_batch.calls.sheet import Sheet
from noshow_batch.db.exports import SYNTHETIC
from noshow_batch.db.results import FreedSlot
from noshow_batch.db.schema import Export, ModelVersion
from noshow_batch.model.fitting import Model
from noshow_batch.model.metrics import Confusion
from noshow_batch.model.predict import Prediction
from noshow_batch.moments import has_time
from noshow_batch.operations.monitor import Night
from noshow_batch.operations.status import Status
from noshow_batch.pages.words import Words
from noshow_batch.printable import counted
from noshow_batch.report.accuracy import Backtest

SYNTHETIC_MARK = "SYNTHETIC DATA: invented patients, for demonstration only"
NEXT_STEPS = (
    "open the list, pick a result in its workbook and save it, then `noshow calls collect`",
    "`noshow report`, for the head of service",
    "`noshow init` in a new folder, to start on your own export: see docs/getting-started.md",
)
SHOWN_SLOTS = 10
SHOWN_STEPS = (1, 501, 3000)  # of the loss, as the pilot reported it


class Lines:
    """Texts in a column, each after its label."""

    def __init__(self, indent: str = "") -> None:
        self._indent = indent
        self._lines: list[tuple[str, str]] = []

    def add(self, label: str, *texts: str) -> None:
        self._lines += [(label, text) for text in texts]

    def mark_if(self, synthetic: bool) -> None:
        if synthetic:
            self.add("Data", SYNTHETIC_MARK)

    def __str__(self) -> str:
        width = max((len(label) for label, _ in self._lines), default=0) + 2
        return "\n".join(f"{self._indent}{label:{width}}{text}" for label, text in self._lines)


def night(night: Night) -> str:
    lines = Lines()
    lines.add("Run date", f"{night.run_date:%A %Y-%m-%d}")
    if night.written:
        call_list = night.written.call_list
        lines.mark_if(call_list.synthetic)
        days = sorted({call_list.first_day, call_list.last_day})
        lines.add("Covers", " to ".join(f"{day:%A %Y-%m-%d}" for day in days))
        _add_exports(lines, night.intake)
        if night.counts["results"]:
            lines.add("Results", f"{night.counts['results']:,} read from workbooks")
        _add_totals(lines, night.written.parts[0].sheet)
        if call_list.revision:
            lines.add("Revised", f"{call_list.revised_at:%Y-%m-%d %H:%M}; its numbers stay")
        _add_freed_slots(lines, night.freed)
        for path in night.written.paths:
            lines.add("List" if path.suffix == ".html" else "", str(path))
    if night.handover:
        lines.add("Handover", str(night.handover))
    lines.add("Note", *night.notes)
    if night.written and night.written.call_list.synthetic:
        lines.add("Try next", NEXT_STEPS[0])
        lines.add("", *NEXT_STEPS[1:])
    return str(lines)


def collected(collected: Collected) -> str:
    lines = Lines()
    lines.add("Results", f"{collected.results:,} read from workbooks")
    if collected.handover:
        lines.add("Handover", str(collected.handover))
    lines.add("Note", *collected.notes)
    return str(lines)


def recorded(run_date: date, starts: list[datetime]) -> str:
    about = f" For {', '.join(map(_moment, starts))}." if starts else ""
    return f"Recorded on the list of {run_date}.{about}"


def found(listings: list[Found]) -> str:
    """The one answer that names patients: someone asked for it, and nothing logs it."""
    if not listings:
        return "No listed patient has that phone, name or record number."
    rows = [
        {
            "list": listing.run_date,
            "no.": listing.position,
            "record": listing.patient_id,
            "name": listing.name,
            "phone": listing.phone,
            "appointment": ", ".join(map(_moment, listing.starts)),
            "result": listing.result or "-",
        }
        for listing in listings
    ]
    return _table(rows)


def intake(intake: Intake) -> str:
    lines = Lines()
    _add_exports(lines, intake)
    lines.add("Note", *intake.notes)
    return str(lines)


def dry_run(tried: Intake) -> str:
    parts = []
    for taken in tried.taken:
        if taken.understood:
            lines = Lines(indent="  ")
            for subject, reading in taken.understood.items():
                lines.add(subject, reading)
            parts.append(f"{taken.export.name}\n{lines}\n")
    return "\n".join([*parts, intake(tried), "Dry run: nothing was written."])


def exports(records: list[Export]) -> str:
    if not records:
        return "Nothing has been taken in yet. `noshow ingest` does that."
    rows = [
        {
            "id": export.id,
            "name": export.name,
            "saved": f"{export.saved_at:%Y-%m-%d %H:%M}",
            "taken as": _standing(export),
            "feed": str(export.feed or "-"),
            "days": f"{Span.of(export).first_day} to {Span.of(export).last_day}" if export.spans else "-",
            **{name: f"{export.counts.get(name, 0):,}" for name in ("rows", "new", "changed", "withdrawn", "rejected")},
        }
        for export in records
    ]
    return _table(rows)


def evaluation(version: ModelVersion, model: Model) -> str:
    confusions = [Confusion(**counts) for counts in model.metrics["confusions"]]
    parts = [_model_facts(version, model), _matrix(confusions[0]), _thresholds(confusions), _weights(model)]
    return "\n\n".join(parts)


def prediction(prediction: Prediction, words: Words) -> str:
    lines = Lines()
    lines.add("Risk", f"{prediction.risk:.1%}")
    lines.add("Reason", *map(words.reason, prediction.reasons))
    lines.add("Model", f"version {prediction.version.id}, {prediction.version.recipe}")
    lines.mark_if(prediction.version.synthetic)
    return str(lines)


def versions(stored: list[ModelVersion]) -> str:
    if not stored:
        return "No model is stored yet. `noshow train` makes one."
    rows = [
        {
            "version": version.id,
            "run date": version.run_date,
            "recipe": version.recipe,
            "trained to": version.trained_to,
            "outcomes": version.row_count,
            "AUC": version.metrics["auc"],
            "log loss": version.metrics["log_loss"],
            "state": _state(version) + (", synthetic" if version.synthetic else ""),
        }
        for version in stored
    ]
    return _table(rows)


def backtest(result: Backtest) -> str:
    lines = Lines()
    lines.mark_if(result.synthetic)
    lines.add("Predicted", f"{result.predicted:,} appointments, {result.no_shows:,} of them no-shows")
    if result.left_out:
        lines.add("Left out", f"{result.left_out:,}, from before there was a model")
    rows = [
        {
            "recipe": accuracy.recipe,
            "AUC": accuracy.auc,
            "95% interval": " to ".join(map(_figure, accuracy.interval)) if accuracy.interval else "-",
            "log loss": accuracy.log_loss,
            "predicted/observed": accuracy.predicted_over_observed,
            "caught in top fifth": accuracy.caught_in_top_fifth,
        }
        for accuracy in result.recipes
    ]
    reach = [
        {
            "phoning": name,
            "calls a day": own.calls / max(own.days, 1),
            "in the window": own.per_100_calls(own.in_window),
            "in seven days": own.per_100_calls(own.in_week),
        }
        for name, own in result.reach.items()
    ]
    calls = [f"No-shows that 100 calls reach\n{_table(reach)}"] if reach else []
    calibration = f"Calibration of the {result.recipe} recipe, by tenth of risk\n{_table(result.calibration)}"
    return "\n\n".join([str(lines), *calls, _table(rows), calibration])


def status(status: Status) -> str:
    lines, run, model = Lines(), status.last_run, status.model
    lines.add("State", f"{status.state} (the run of {status.due} is the last due)")
    if run:
        lines.add("Last run", f"{run.run_date}, started {run.started_at:%Y-%m-%d %H:%M}, {run.outcome}")
        lines.add("", *(run.message or "").splitlines())
    else:
        lines.add("Last run", "none")
    if status.synthetic:
        lines.add("Data", SYNTHETIC_MARK)
    elif status.data_as_of:
        lines.add("Data", f"as of {status.data_as_of:%Y-%m-%d %H:%M}, {status.data_age_hours:g} hours old")
    else:
        lines.add("Data", "none")
    if status.in_doubt:
        lines.add("In doubt", ", ".join(f"{count:,} {doubt}" for doubt, count in status.in_doubt.items()))
    if model:
        lines.add("Model", f"version {model.id}, {model.recipe}" + (", pinned" if model.pinned else ""))
    else:
        lines.add("Model", "none")
    lines.add("Next run", f"{status.next_run:%Y-%m-%d %H:%M}")
    return str(lines)


def _add_exports(lines: Lines, intake: Intake) -> None:
    for taken in intake.taken:
        export = taken.export
        if not export.refusal:
            name = "the synthetic clinic" if export.source == SYNTHETIC else export.name
            lines.add("Took in", f"{name}: {_counts(export)}")
            lines.add("", *taken.notes)
    if intake.skipped:
        lines.add("Skipped", f"{counted(intake.skipped, 'file')} already taken")


def _standing(export: Export) -> str:
    if export.undone:
        return "undone"
    return (export.standing or "refused") + (", closed" if export.closed else "")


def _counts(export: Export) -> str:
    counts = {name: count for name, count in export.counts.items() if isinstance(count, int)}
    rows = counted(counts.pop("rows", 0), "row")
    return ", ".join([rows, *(f"{count:,} {name}" for name, count in counts.items() if count or name == "new")])


def _add_totals(lines: Lines, sheet: Sheet) -> None:
    call_list, totals = sheet.call_list, sheet.totals
    if call_list.model_version:
        lines.add("Model", f"version {call_list.model_version}, threshold {call_list.threshold:g}")
    else:
        lines.add("Model", "none, so everyone is flagged, and the order is a rule of thumb")
    lines.add("Booked", f"{counted(totals.appointments, 'appointment')} of {counted(totals.patients, 'patient')}")
    others = f"{totals.not_flagged:,} not flagged, {totals.held_back:,} held back, {totals.below_cut:,} below the cut"
    lines.add("Listed", f"{counted(totals.listed, 'patient')} ({others})")


def _add_freed_slots(lines: Lines, freed: list[FreedSlot]) -> None:
    if freed:
        shown = "; ".join(f"{_moment(slot.starts_at)} {slot.specialty}" for slot in freed[:SHOWN_SLOTS])
        lines.add("Freed slots", f"{len(freed):,}, all in v_freed_slots: {shown}")


def _model_facts(version: ModelVersion, model: Model) -> str:
    measured, losses = model.metrics, model.fit.losses
    span = f", {model.trained_from} to {model.trained_to}" if model.trained_to else ""
    held_out = model.recipe.held_out.format_map(measured)
    steps = sorted({min(step, len(losses) - 1) for step in SHOWN_STEPS})
    method = f"recipe {version.recipe}, {version.solver}, L2 {model.l2:g}"
    lines = Lines()
    lines.mark_if(version.synthetic)
    lines.add("Model", f"version {version.id}, {_state(version)}; {method}")
    lines.add("Outcomes", f"{model.row_count:,}{span}")
    lines.add("Loss", ", ".join(f"{losses[step]:.4f} after step {step:,}" for step in steps))
    lines.add("Held out", f"{measured['rows']:,} outcomes ({held_out}), {measured['no_shows']:,} of them no-shows")
    lines.add("AUC", f"{_figure(measured['auc'])}; log loss {_figure(measured['log_loss'])}")
    lines.add("Baseline", f"predicting that all attend is {1 - measured['no_shows'] / measured['rows']:.3f} accurate")
    return str(lines)


def _matrix(counts: Confusion) -> str:
    return _table(
        {
            f"at {counts.threshold:g}": ["no-show", "attended"],
            "flagged": [counts.tp, counts.fp],
            "not flagged": [counts.fn, counts.tn],
        }
    )


def _thresholds(confusions: list[Confusion]) -> str:
    return _table(
        [
            {"threshold": f"{at.threshold:g}", "TP": at.tp, "FN": at.fn, "FP": at.fp, "TN": at.tn, **at.clinical}
            for at in confusions
        ]
    )


def _weights(model: Model) -> str:
    fit = model.fit
    columns = {
        "feature": model.recipe.features,
        "weight": fit.weights,
        "odds ratio": fit.odds_ratios,
        "mean": fit.scaler.mean,
        "std": fit.scaler.std,
    }
    return f"{_table(columns)}\nbias {fit.bias:.3f}"


def _state(version: ModelVersion) -> str:
    if version.active:
        return "pinned" if version.pinned else "active"
    return f"rejected: {version.rejection}" if version.rejection else version.status


def _moment(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if has_time(moment) else f"{moment:%Y-%m-%d}"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _table(rows: Any) -> str:
    return str(pd.DataFrame(rows).fillna(np.nan).to_string(index=False, float_format=_figure, na_rep="-"))
