"""Lines such as `Servicio: Fisioterapia`, that hold for the rows below them."""

import re
from collections.abc import Container

from noshow_batch.exports import names, words
from noshow_batch.vocabulary import fold, split_words

COLUMNS = ("starts_at", "specialty", "clinician", "location", "site", "visit_type")
LONGEST_LABEL = 30
# Of a line whose cells are joined by tabs: it starts with a label, or has one cell.
MAY_BE_ONE = rf"^\s*[^\d:\t]{{2,{LONGEST_LABEL}}}:|^\s*[^\t]+\s*$"
_NUMBERS = r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}"
DATE = re.compile(rf"(?:[^\d\s:]{{2,14}},? )?(?:{_NUMBERS}|\d\d?[-/ ][^\d]{{3,18}}\d{{2,4}})")
_BEFORE_A_DATE = re.compile(r"(?i)^(?:(?:citas|agenda) (?:del? |para el ))?(?:fecha|d[ií]a|data|date)?\s*")
_ASIDE = re.compile(r"(?i) *\((?:\d+ [^)]*|[^\d)]*)\)$")  # (12 citas), (miércoles)
_COUNT = re.compile(r" *\(\d+ [^)]*\)$")


def read(line: str, expected: Container[str] = ()) -> dict[str, str]:
    """The values that a line gives, by our column. Labels of `expected` columns need no colon.

    A line with a date that is not understood gives a blank date, so the one above does not run on past it.
    """
    line = line.strip()
    found = _labelled(line) or _unlabelled(line, expected)
    if "starts_at" in found:
        terms, clock = split_words(line), re.search(r"\d?\d:\d\d", found["starts_at"])
        if (clock and clock[0].strip("0:")) or any(term.startswith(tuple(words.OTHER["printing"])) for term in terms):
            del found["starts_at"]  # when the report was printed
        elif {"pag", "pagina", "page"} & set(terms):
            found["starts_at"] = ""  # that, or the page's own day
    return found


def _unlabelled(line: str, expected: Container[str]) -> dict[str, str]:
    if "\t" in line:
        return {}
    if DATE.fullmatch(day := _ASIDE.sub("", _BEFORE_A_DATE.sub("", line))):
        return {"starts_at": day}
    if re.search(_NUMBERS, line) and not re.search(r"(?i)\d:\d\d|total", line):
        return {"starts_at": ""}
    label, _, value = line.partition(" ")
    named = [name for name in names.meanings(label) if name in expected and name != "starts_at"]
    return {named[0]: _COUNT.sub("", value)} if named and value else {}


def _labelled(line: str) -> dict[str, str]:
    if ":" not in line[: LONGEST_LABEL + 2]:
        return {}
    label, *pieces = re.split(r"(?<=[^\W\d]|\.) ?:", line)
    if len(label) > LONGEST_LABEL or "\t" in label:
        return {}
    found = {}
    for piece in pieces:
        value, next_label = (piece, "") if piece is pieces[-1] else _split_off_label(piece)
        cells = value.strip(" \t-|,;").split("\t")
        value = next((cell for cell in cells if cell and not cell.isdecimal()), cells[0])  # the name, not its code
        name = next((name for name in names.meanings(label) if name in COLUMNS), None)
        if name and fold(value) not in words.OTHER["everything"]:  # which only echoes the report's filter
            found[name] = (_ASIDE if name == "starts_at" else _COUNT).sub("", value)
        label = next_label
    return found


def _split_off_label(text: str) -> tuple[str, str]:
    """One label's value runs into the next label."""
    starts = [word.start() for word in re.finditer(r"\S+", text)]
    known = (start for start in starts[-3:] if start > starts[0] and names.meanings(text[start:]))
    start = next(known, starts[-1] if starts else 0)
    return text[:start], text[start:]
