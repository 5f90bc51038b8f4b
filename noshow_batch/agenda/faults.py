"""What a run must say about its exports."""

from collections import Counter
from datetime import date, timedelta

import pandas as pd

from noshow_batch.agenda.doubts import Evidence
from noshow_batch.agenda.feeds import Feeds
from noshow_batch.agenda.spans import Span
from noshow_batch.db.schema import Export, RejectedRow
from noshow_batch.errors import Fault
from noshow_batch.printable import counted
from noshow_batch.settings import Calls
from noshow_batch.vocabulary import Doubt, Standing, fold

WHOLE = (Standing.snapshot, Standing.history)  # exports that show all of their days
RARE_SPECIALTY = timedelta(days=7)  # may be absent from a shared export for this long
SHOWN_NAMES = 5
EXPLANATIONS = {
    Doubt.missing: "The newest export lacks too much, or may be cut short. The next one decides; if this one is right, "
    "run `noshow ingest --force`",
    Doubt.unreadable: "See the rejected rows in v_rejected_rows",
    Doubt.rescheduled: "A word for rescheduled came with a new date. Map it under [source.statuses]",
    Doubt.replaced: "An appointment id has passed to another patient. Check the agenda",
    Doubt.attended: "An appointment is marked as attended before its day. Check the agenda",
    Doubt.column: "A column that is not used may say that it is off. `noshow ingest --dry-run` names it",
    Doubt.death: "One of the patient's appointments was cancelled or missed for a death. If it was theirs, cancel the "
    "rest, or use `noshow calls record ID deceased`. If not, a confirmation by phone ends the doubt",
    Doubt.stated: "An unused column or an unknown status told of the patient's death, or of a wish not to be phoned. "
    "The column doubt of v_scores shows whose. If it is right, use `noshow calls record ID deceased`, or do_not_call. "
    "If not, use `noshow calls allow ID`",
    Doubt.stranger: "That export may not be ours",
    Doubt.stale: "It has had no new export. If exports hold only changes, set "
    'mode = "changes" under [source]. If a site has shut for good, use `noshow exports close`',
    Doubt.uncovered: "The newest export has no row on that day, nor beyond it. If the day is really empty, have "
    "exports begin a day earlier and end later",
    Doubt.refused: "A later export could not be read",
}


def of_export(export: Export, feeds: Feeds, *, lacks_bookings: bool) -> list[Fault]:
    """For the next run to report."""
    faults, forerunners = [], feeds.forerunners(export)
    if export.standing == Standing.stranger:
        detail = (
            f"{export.name} mostly has unknown appointments, on days that other exports cover. If it is a wrong file, "
            f"run `noshow exports undo {export.id}`. If exports hold only changes, "
            'set mode = "changes" under [source]. '
            "If it is right, as a new or late site's is, run `noshow ingest --force`."
        )
        faults.append(Fault("stranger", detail))
    has_nothing_to_go_by = export.feed == export.id or export.standing == Standing.changes
    if feeds.looks_cut(export) and (lacks_bookings or has_nothing_to_go_by):
        detail = f"{export.name} lacks the last line break of those before it, so it may be cut. Export it again."
        faults.append(Fault("cut", detail))
    if forerunners and export.spans:
        had = set.intersection(*(set(other.columns) for other in forerunners))
        if lost := sorted(had - set(export.columns)):
            detail = (
                f"{export.name} has lost columns that its feed had: {', '.join(lost)}. What is stored stays, and is "
                "no longer updated. Restore them in the export, or name them under [source.columns]."
            )
            faults.append(Fault("columns", detail))
    return faults


def of_doubts(window: pd.DataFrame, evidence: Evidence | None) -> list[Fault]:
    """One for each kind of doubt in the window, naming the newest export of each feed that has it."""
    faults = []
    for name, feeds in window.feed.groupby(window.doubt, sort=False):
        doubt = Doubt(str(name))
        newest = [evidence.feeds.newest(feed) for feed in feeds.unique()] if evidence else []
        names = ", ".join(sorted({export.name for export in newest if export})[:SHOWN_NAMES])
        place = f", in the feed of {names}" if names else ""
        are = "booking is" if len(feeds) == 1 else "bookings are"
        detail = f"{len(feeds):,} {are} in doubt ({doubt}){place}. {EXPLANATIONS[doubt]}."
        faults.append(Fault("stale" if doubt == Doubt.stale else "doubt", detail))
    return faults


def silence(evidence: Evidence, calls: Calls, first_day: date) -> list[Fault]:
    """A fault if no fresh export speaks of the window, in the chosen specialties."""
    feeds = evidence.feeds
    speaking = [export for export in feeds.exports if export.standing in (*WHOLE, Standing.changes)]
    if not speaking or not evidence.is_fresh(speaking[-1]):
        since = f"since {speaking[-1].saved_at:%Y-%m-%d %H:%M}" if speaking else "so far"
        return [Fault("stale", f"The source has brought nothing new {since} that could be used. Check the export.")]
    if evidence.changes_only:
        return []

    closed = {export.feed for export in feeds.heads() if export.closed}
    fresh = [export for export in speaking if evidence.is_fresh(export) and export.feed not in closed]
    reaching = [export for export in fresh if Span.of(export).last_day >= first_day]
    reached = {fold(name) for export in reaching for name in _current(export, first_day) if calls.covers(name)}
    silent = [name for name in calls.named_specialties if _is_silent(name, reached, speaking, evidence, first_day)]
    if reached and not silent:
        return []
    names = ", ".join(silent or calls.named_specialties) or "any specialty"
    cure = "Check the export and source.every_days or, if a service has closed, calls.specialties"
    return [Fault("stale", f"No fresh export of {names} reaches {first_day}. {cure}.")]


def unread_bookings(rejected: list[RejectedRow], evidence: Evidence, calls: Calls) -> list[Fault]:
    """A fault for each export in force with rejected rows that the list may lack."""
    in_force = {export.id: export for export in _in_force(evidence.feeds)}
    counts: Counter[str] = Counter()
    for row in rejected:
        export = in_force.get(row.export)
        is_chosen = row.specialty is None or calls.covers(row.specialty)
        if export and is_chosen and (row.day or evidence.is_fresh(export)):
            counts[export.name] += 1
    return [
        Fault(
            "rejected",
            f"{name} has {counted(count, 'rejected row')} that may belong on this list. "
            "`noshow ingest --dry-run` says why.",
        )
        for name, count in counts.items()
    ]


def due(export: Export, feeds: Feeds, run_date: date) -> list[Fault]:
    """Those of an export's faults that belong to this night. A later batch of the same feed has its own."""
    chain = feeds.chain(export.feed)
    is_retaken = any(other.digest == export.digest and other.id > export.id for other in feeds.exports if other.columns)
    is_replaced = any(other.batch > export.batch for other in chain) or export.closed or is_retaken
    is_unreported = export.reported_on in (None, run_date)
    faults = [Fault(*fault) for fault in export.faults]
    if is_replaced:  # a file of changes is not made good by the next one
        is_tonights = is_unreported and export.standing == Standing.changes
        return [fault for fault in faults if is_tonights and fault.kind != "column"]
    is_in_force = bool(chain) and Span.of(export).last_day > run_date
    return [fault for fault in faults if is_unreported or (is_in_force and fault.kind == "column")]


def _current(export: Export, first_day: date) -> list[str]:
    """Its specialties, less those of which it only repeats the past."""
    return [name for name, (_, last) in export.spans.items() if date.fromisoformat(last) >= first_day - RARE_SPECIALTY]


def _is_silent(specialty: str, reached: set[str], speaking: list[Export], evidence: Evidence, first_day: date) -> bool:
    """Whether it has stopped coming. One that lately came with a specialty that still comes just has a day off."""
    having = [export for export in speaking if fold(specialty) in map(fold, export.spans)]
    if fold(specialty) in reached or not having:
        return False
    last = having[-1]
    specialties = set(map(fold, _current(last, first_day)))
    came_lately = fold(specialty) in specialties and last.saved_at >= evidence.fresh_after - RARE_SPECIALTY
    return not came_lately or reached.isdisjoint(specialties)


def _in_force(feeds: Feeds) -> list[Export]:
    """Each feed's newest snapshot, and every file of changes that was not taken again."""
    changes = [export for export in feeds.exports if export.standing in (Standing.changes, Standing.correction)]
    last_takings = {export.digest or export.id: export for export in changes}
    histories = [export for export in feeds.exports if export.standing == Standing.history]
    return [*(head for head in feeds.heads() if not head.closed), *last_takings.values(), *histories[-1:]]
