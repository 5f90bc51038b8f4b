"""Which of our columns a header may be."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from noshow_batch.columns import COLUMNS, REPEATABLE, Column, Kind, Owner, with_parts
from noshow_batch.exports import senses, words
from noshow_batch.vocabulary import fold, split_words

_NUMBER_SIGN_AND_FILLERS = re.compile(r"^(n[º°o]?\.|n[º°]|n |n[uú]m\b|n[uú]mero\b)|\b(de|del|la|y)\b")
# What only says how to fill a column in: S/N, 0=No 1=Sí, dd/mm/aaaa, hh:mm, años.
_YES_NO = r"(?:(?:1 ?[=:] ?)?(?:s[ií]?|y|yes|sim)|(?:0 ?[=:] ?)?(?:no?|não|non)|[01])"
_HINT = re.compile(
    rf"(?<![^\W_])(?<!=)(?:{_YES_NO}(?: or? |[-/_,; ]+){_YES_NO}|[hmfv]/[hmfv]"
    r"|(?:dd|mm|aa|yy|hh)[-/:.dmayhs ]{2,}|24 ?h|(?:en |in )?(?:años|years))(?![^\W_]|=)"
)
_FILLERS = set(words.OTHER["fillers"])
RELATIVES = set(map(fold, words.OTHER["relatives"]))
_ELSEWHERE = RELATIVES | set(map(fold, words.OTHER["earlier"]))
_LONG_FORMS = {short: long for long, shorts in words.ABBREVIATIONS.items() for short in shorts}
_PERSONAL = ("patient_id", "age", "sex", "area", "distance_km", "remarks")


class Rank(NamedTuple):
    """The lower, the surer."""

    entry: int  # its place among the column's usual headers
    is_bare: bool


class Entry(NamedTuple):
    name: str
    place: int
    terms: frozenset[str]
    qualifiers: frozenset[str]


def key(header: str) -> str:
    """What is left of a header when its spelling does not matter."""
    return fold(_NUMBER_SIGN_AND_FILLERS.sub("", _spaced(header)))


@lru_cache(maxsize=4096)
def meanings(header: str) -> dict[str, Rank]:
    """A usual header, or else one with a hint, an abbreviation or a word that does not change its meaning."""
    if exact := _by_key().get(key(header)):
        return exact
    terms = _terms(header)
    found: dict[str, Rank] = {}
    if terms <= _every_term():
        for entry in _entries():
            if entry.terms and entry.terms <= terms and terms - entry.terms <= entry.qualifiers:
                found.setdefault(entry.name, Rank(entry.place, terms == entry.terms))
    return found


def suspected(header: str) -> str | None:
    """The column that an unknown header looks like, among those that matter most."""
    every = _words(header)
    own = _less_those_about_others(every)
    terms = (*own, fold(header)) if own == every else own
    found = next((name for name, stems in words.SUSPECTS.items() if begins_any(terms, stems)), None)
    return "do_not_call" if found != "deceased" and senses.is_a_wish_about_calls(own) else found


def is_about_a_relative(header: str) -> bool:
    return not RELATIVES.isdisjoint(_words(header))


def is_a_plain_denial(header: str) -> bool:
    return senses.is_a_plain_denial(_words(header))


def sense(column: str, header: str) -> senses.Sense:
    return senses.of(column, _words(header))


def begins_any(terms: tuple[str, ...], stems: list[str]) -> bool:
    return any(term.startswith(tuple(stems)) for term in terms)


def says_month_first(header: str) -> bool:
    return bool(re.search(r"(?<![ay][-/.])mm[-/.]dd", header.lower()))


def is_a_clinicians_code(header: str) -> bool:
    rest = _terms(header) - {"codigo", "id", "codi"}
    return rest != _terms(header) and "clinician" in meanings(" ".join(sorted(rest)))


def _less_those_about_others(terms: tuple[str, ...]) -> tuple[str, ...]:
    """`Cónyuge fallecido` and `Anulaciones previas` lose both their words."""
    return tuple(
        term for place, term in enumerate(terms) if _ELSEWHERE.isdisjoint(terms[max(place - 1, 0) : place + 2])
    )


def _spaced(header: str) -> str:
    return header.strip().lower().replace("_", " ").replace("hª", "historia")


def _terms(header: str) -> frozenset[str]:
    return frozenset(_words(header))


def _words(header: str) -> tuple[str, ...]:
    spaced = _spaced(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))
    bare = _NUMBER_SIGN_AND_FILLERS.sub(" ", _HINT.sub(" ", spaced))
    return tuple(_LONG_FORMS.get(word, word) for word in split_words(bare) if word not in _FILLERS)


def _usual(name: str) -> list[str]:
    return [name, *words.HEADERS.get(name, [])]


def _named_parts(column: Column) -> tuple[str, ...]:
    return (column.name,) if column.kind in REPEATABLE else with_parts(column.name)


def _run_together(header: str, *, is_a_number: bool) -> list[str]:
    """As databases name their columns: FECHADENACIMIENTO, NUMHISTORIA."""
    signs = ("", "n", "nro", "num", "numero", "numerode") if is_a_number else ("",)
    return [sign + fold(text) for sign in signs for text in (header, header.replace(" ", " de ", 1))]


@cache
def _by_key() -> dict[str, dict[str, Rank]]:
    found: dict[str, dict[str, Rank]] = {}
    for name in (name for column in COLUMNS.values() for name in _named_parts(column)):
        for place, header in enumerate(_usual(name)):
            for spelling in (key(header), *_run_together(header, is_a_number=name.endswith("_id"))):
                found.setdefault(spelling, {}).setdefault(name, Rank(place, True))
    return found


@cache
def _entries() -> list[Entry]:
    return [
        Entry(name, place, _terms(header), _qualifiers(column))
        for column in COLUMNS.values()
        for name in _named_parts(column)
        for place, header in enumerate(_usual(name))
    ]


@cache
def _qualifiers(column: Column) -> frozenset[str]:
    """`Teléfono del paciente` is the phone, but `Estado del paciente` is no status."""
    is_personal = column.owner == Owner.PATIENT or column.name in _PERSONAL
    groups = ["patient" if is_personal else "appointment"]
    if column.kind == Kind.PHONE:
        groups.append("phone")
    if column.kind in (Kind.WORD, Kind.STATUS) and not is_personal:
        groups.append("label")
    return frozenset(fold(word) for group in groups for word in words.QUALIFIERS[group])


@cache
def _every_term() -> frozenset[str]:
    return frozenset().union(*(entry.terms | entry.qualifiers for entry in _entries()))
