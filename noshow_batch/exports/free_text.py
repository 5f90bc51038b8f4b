"""Finding a death or a wish not to be phoned in a column of free text."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from noshow_batch.exports import words
from noshow_batch.vocabulary import unaccented

_ACCENTED = {"a": "[aáàã]", "e": "[eéèê]", "i": "[ií]", "o": "[oóòõ]", "u": "[uú]", " ": r"\s+"}


def _any_of(phrases: list[str]) -> str:
    """With or without accents: taking those off a million cells would be slow."""
    spelt = ("".join(_ACCENTED.get(letter) or re.escape(letter) for letter in unaccented(text)) for text in phrases)
    return f"(?:{'|'.join(spelt)})"


_ASIDE = rf"(?:{_any_of(words.MARKS['asides'])}|[\d/]+)"
_BREAK = r"[-,.;()|*!¡\r\n]"
_CLAUSE = rf"(?i)(?:^|{_BREAK})\s*(?:{_ASIDE}[\s:]+)*{_any_of(words.MARKS['yes'])}(?:[\s:]+{_ASIDE})*\s*(?:$|{_BREAK})"


def states_a_mark(cells: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """In a clause that says nothing else: `Exitus el 3/2`, but not `Padre fallecido` or `No llamar al fijo`."""
    return pc.match_substring_regex(cells, _CLAUSE)
