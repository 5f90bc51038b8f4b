"""Whether a reason, a state or a note says that the patient has died."""

import re

from noshow_batch.exports import names, senses, words
from noshow_batch.vocabulary import split_words


def is_the_patients(text: str) -> bool:
    """`Exitus, avisa su hija` is, and `Fallecimiento de su hija` is not."""
    clauses = map(split_words, re.split(r"[,.:;\n]", text))
    is_named = any(senses.names_a_death(clause) and not _is_about_a_relative(clause) for clause in clauses)
    return is_named and not _is_denied(split_words(text))


def _is_about_a_relative(clause: tuple[str, ...]) -> bool:
    return not names.RELATIVES.isdisjoint(clause) and not names.begins_any(clause, words.OTHER["informing"])


def _is_denied(terms: tuple[str, ...]) -> bool:
    """`No fallecido` and `Exitus: no`, but not `Exitus, no citar`."""
    place = next(place for place, term in enumerate(terms) if senses.names_a_death((term,)))
    return terms[:place][-1:] == ("no",) or terms[place + 1 :] in (("no",), ("n",))
