"""Whether a reason or a state, in a cell's own words, says that the patient has died."""

import re

from noshow_batch.exports import names, senses, words
from noshow_batch.vocabulary import fold, split_words

_ALIVE = set(map(fold, words.MARKS["no"]))
_RELATIVES = set(map(fold, words.OTHER["relatives"]))


def is_the_patients(text: str) -> bool:
    """`Exitus, avisa su hija` is, and `Fallecimiento de su hija` is not."""
    if fold(text) in _ALIVE:
        return False
    clauses = map(split_words, re.split(r"[,.:;]", text))
    return any(senses.names_a_death(clause) and not _is_about_a_relative(clause) for clause in clauses)


def _is_about_a_relative(clause: tuple[str, ...]) -> bool:
    return not _RELATIVES.isdisjoint(clause) and not names.begins_any(clause, words.OTHER["informing"])
