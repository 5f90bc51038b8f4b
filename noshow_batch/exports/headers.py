"""Which line of a file is the header, and where each of our columns is in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

from noshow_batch.columns import ALIASES, COLUMNS, MARKS, NEEDED, REPEATABLE, STATUS_COLUMNS, Kind, with_parts
from noshow_batch.errors import Refused
from noshow_batch.exports import headings, names
from noshow_batch.settings import Source

HEADER_WITHIN_LINES = 50
LONGEST_HEADER = 200
HEAD_LINES = 250  # that show how a file is laid out
SUSPECT = "?"  # starts the name under which a suspect column is read: ?deceased?ITS HEADER
SEARCHED = "!"  # and one that is searched for statements: !7!ITS HEADER, with its place
NAME_PARTS = with_parts("patient_name")

Row = Sequence[str]


class NoHeader(Refused):
    """No line names the needed columns."""

    holds_appointments = False  # but one comes near enough that its rows must not be passed over


@dataclass(frozen=True)
class Header:
    index: int  # of its last line, among the rows that were searched
    cells: Row
    positions: dict[str, int]  # our name -> place in a row
    suspects: dict[str, int] = field(default_factory=dict)  # unused columns that look as if they matter
    searched: dict[str, int] = field(default_factory=dict)  # unused columns whose cells may matter
    headed: dict[str, str] = field(default_factory=dict)  # columns that heading lines fill, and their first values

    @property
    def names(self) -> dict[str, str]:
        own = {name: " ".join(self.cells[place].split()) for name, place in self.positions.items()}
        return dict.fromkeys(self.headed, "heading lines") | own

    @property
    def unused(self) -> list[str]:
        others = (cell for place, cell in enumerate(self.cells) if place not in self.positions.values())
        return [" ".join(cell.split())[:40] for cell in others if cell.strip()]

    @cached_property
    def merit(self) -> tuple[int, int]:
        return len(self.positions), _looks_like_header(self.cells)


def find_header(rows: Sequence[Row], source: Source, needed: Sequence[str]) -> Header:
    return complete(likeliest(rows, source), rows, source, needed)


def likeliest(rows: Sequence[Row], source: Source) -> Header:
    """The row, or pair of rows, that holds most of the names that we know."""
    if not any(cell.strip() for row in rows for cell in row):
        raise NoHeader("it is empty. Export it again, or remove it.")
    best = Header(0, rows[0], {})
    for index, row in enumerate(rows[:HEADER_WITHIN_LINES]):
        is_data = len(best.positions) >= len(NEEDED) and not _looks_like_header(row)  # the slow ones to match
        if len(row) > 1 and not is_data:
            best = max(best, Header(index, row, _match(row, source)), key=lambda header: header.merit)
    for index in (best.index, best.index + 1):
        if 0 < index < len(rows) and _looks_like_header(rows[index - 1]) > 1 and _looks_like_header(rows[index]):
            cells = _joined(rows[index - 1], rows[index], source)
            pair = Header(index, cells, _match(cells, source))
            if len(pair.positions) > len(best.positions) or (index > best.index and _covers(pair, best, rows[index])):
                return pair
    return best


def complete(header: Header, rows: Sequence[Row], source: Source, needed: Sequence[str]) -> Header:
    """Raises Refused unless it has what is needed, beyond doubt."""
    unused = _undeclared(header, source)
    header = replace(
        header, suspects=_suspects(unused), searched=_searched(unused), headed=_headed(header, rows, source)
    )
    given = {*header.positions, *header.headed, *defaults(source)}
    if given & set(STATUS_COLUMNS):
        given.add("status")
    if missing := [name for name in needed if name not in given]:
        refusal = NoHeader(_explain_missing(missing, header, source))
        refusal.holds_appointments = len(missing) == 1 and len(header.positions) >= 3
        raise refusal
    keys = [names.key(cell) for cell in header.cells]
    for name, place in header.positions.items():
        if name in (*needed, "time") and keys.count(keys[place]) > 1:
            raise Refused(f'two columns are headed "{header.names[name]}", so {name} is ambiguous. Rename one.')
    return header


def defaults(source: Source) -> dict[str, str]:
    return {ALIASES.get(name, name): value for name, value in source.defaults.items()}


def missing_mappings(found: dict[str, str], source: Source) -> list[str]:
    keys = set(map(names.key, found.values()))
    return [
        f'it has no column "{header}", which is mapped to {name}'
        for name, headers in source.mapped.items()
        for header in headers
        if names.key(header) not in keys
    ]


def _match(row: Row, source: Source) -> dict[str, int]:
    positions = _mapped(row, source)
    spoken_for = {names.key(header) for headers in (source.unused, *source.mapped.values()) for header in headers}
    free = {
        place: meanings
        for place, cell in enumerate(row)
        if len(cell) < 80 and (meanings := names.meanings(cell)) and names.key(cell) not in spoken_for
    }
    for column in COLUMNS.values():
        # A needed column that is mapped is never guessed; an optional one whose mapping finds nothing may be.
        # No mapping hides a death or a cancellation.
        is_settled = column.name in source.mapped and (column.needed or column.name in positions)
        for part in with_parts(column.name):
            if part in positions or (is_settled and column.kind != Kind.MARK and part != "cancelled"):
                continue
            name = column.name if column.kind in REPEATABLE else part
            if candidates := [place for place, meanings in free.items() if name in meanings]:
                positions[part] = min(candidates, key=lambda place: free[place][name])
                del free[positions[part]]
    return positions if "patient_name" in source.mapped else _less_others_names(positions, row)


def _mapped(row: Row, source: Source) -> dict[str, int]:
    positions: dict[str, int] = {}
    keys = [names.key(cell) for cell in row] if source.columns else []
    for name, headers in source.mapped.items():
        places = [place for header in headers for place, key in enumerate(keys) if key == names.key(header)]
        repeats = name in COLUMNS and (COLUMNS[name].kind in REPEATABLE or len(headers) > 1)
        positions |= zip(with_parts(name) if repeats else [name], places, strict=False)
    if "status" in positions:  # a mapped yes/no column keeps the sense that its header gives it
        for part in names.meanings(row[positions["status"]]).keys() & set(STATUS_COLUMNS):
            positions[part] = positions.pop("status")
    return positions


def _less_others_names(positions: dict[str, int], row: Row) -> dict[str, int]:
    """A bare `Nombre` or `Apellidos` may be the clinician's. The patient's stand together, or say whose they are."""
    places = {name: positions[name] for name in NAME_PARTS if name in positions}
    if not places:
        return positions
    others = {name: place for name, place in positions.items() if name not in places}
    first, own = min(places.values()), places.get("patient_name")
    if own is None or _is_a_bare_name(row[own]):
        return others if first and names.is_a_clinicians_code(row[first - 1]) else positions

    beside = [place for place in range(max(own - 3, 0), min(own + 4, len(row))) if _is_a_bare_name(row[place])]
    is_together = _are_adjacent([*places.values(), *beside[:1]])
    if is_together and beside:  # then `Paciente` is a code
        return positions | {"patient_name": beside[0]}
    return positions if is_together else others | {"patient_name": own}


def _is_a_bare_name(header: str) -> bool:
    return names.key(header) in ("nombre", "name", "firstname", "nom", "nome")


def _are_adjacent(places: list[int]) -> bool:
    return max(places) - min(places) < len(places)


def _joined(top: Row, bottom: Row, source: Source) -> list[str]:
    """A cell of the top row also stands over the blanks to its right."""
    mapped = {names.key(header) for headers in source.mapped.values() for header in headers}
    cells, over = [], ""
    for upper, lower in zip_longest(map(str.strip, top), map(str.strip, bottom), fillvalue=""):
        over = upper or over
        if not lower or lower == upper:
            cells.append(upper)
            continue
        # Under `Anulación`, `Fecha` is not the appointment's.
        readings = [f"{over} {lower}".strip(), f"{lower} {over}".strip()]
        if not upper or not _changes_the_meaning(upper):
            readings.append(lower)
        cells.append(
            next((text for text in readings if names.key(text) in mapped or names.meanings(text)), readings[0])
        )
    return cells


def _changes_the_meaning(upper: str) -> bool:
    return names.suspected(upper) in ("cancelled", "deceased") or "clinician" in names.meanings(upper)


def _covers(pair: Header, single: Header, second_line: Row) -> bool:
    """The line below adds no column, but is part of the header all the same, as `(S/N)` is."""
    return pair.positions == single.positions and any(re.search(r"\w", cell) for cell in second_line[1:])


def _undeclared(header: Header, source: Source) -> dict[int, str]:
    """The unused columns' headers by place, less those that are declared unused."""
    declared = set(map(names.key, source.unused))
    return {
        place: " ".join(cell.split())[:LONGEST_HEADER]
        for place, cell in enumerate(header.cells)
        if place not in header.positions.values() and cell.strip() and names.key(cell) not in declared
    }


def _suspects(unused: dict[int, str]) -> dict[str, int]:
    return {
        f"{SUSPECT}{name}{SUSPECT}{cell}": place for place, cell in unused.items() if (name := names.suspected(cell))
    }


def _searched(unused: dict[int, str]) -> dict[str, int]:
    return {
        f"{SEARCHED}{place}{SEARCHED}{cell}": place
        for place, cell in unused.items()
        if names.suspected(cell) not in MARKS and not names.is_about_a_relative(cell)
    }


def _headed(header: Header, rows: Sequence[Row], source: Source) -> dict[str, str]:
    """Lines above the header count only for a column that the table lacks, as they may be the report's own date."""
    above: dict[str, str] = {}
    below: set[str] = set()
    for index, row in enumerate(rows):
        found = headings.read("\t".join(row)) if 0 < sum(map(bool, row)) <= len(headings.COLUMNS) * 2 else {}
        if index < header.index:
            above |= {name: value for name, value in found.items() if name not in header.positions}
        elif index > header.index:
            below |= {name for name, value in found.items() if value}
    if "starts_at" not in below and _has_unused_dates(header, rows[header.index + 1 :]):
        above.pop("starts_at", None)
    # A letterhead may name the unit that printed the report. Only a heading that recurs beats a default.
    letterhead = defaults(source).keys() - below
    above = {name: value for name, value in above.items() if value and name not in letterhead}
    headed = dict.fromkeys(sorted(below), "") | above
    return {name: value for name, value in headed.items() if name in header.positions or name not in source.mapped}


def _has_unused_dates(header: Header, body: Sequence[Row]) -> bool:
    used = set(header.positions.values())
    return any(headings.DATE.match(cell) for row in body[:5] for place, cell in enumerate(row) if place not in used)


def _looks_like_header(row: Row) -> int:
    """How many cells it has, or 0 if one holds a date or a number: a patient's row must not be quoted."""
    if any(re.search(r"\d{3}|\d[-/.:]\d|^\s*\d+\s*$", cell) for cell in row):
        return 0
    return sum(bool(cell.strip()) for cell in row)


def _explain_missing(missing: list[str], header: Header, source: Source) -> str:
    found = "No line looks like a header: add a header row, or name its columns."
    if _looks_like_header(header.cells) > 2:
        found = "Headers found: " + ", ".join(cell.strip()[:40] for cell in header.cells[:60] if cell.strip()) + "."
    wanted = [f'{name} (mapped to "{source.mapped[name][0]}")' if name in source.mapped else name for name in missing]
    fix = f'Under [source.columns] write {missing[0]} = "<its header>"'
    if "specialty" in missing:
        fix += '; or, if it has one specialty, specialty = "<name>" under [source.defaults]'
    return f"no column for {', '.join(wanted)}. {found} {fix}."
