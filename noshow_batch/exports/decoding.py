"""A file's text as UTF-8, a piece at a time, so that a large one is never in memory whole."""

import codecs
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import BinaryIO

import pandas as pd

from noshow_batch import files
from noshow_batch.errors import Refused

PIECE_BYTES, SAMPLE_LINES = 1 << 22, 20_000
ACCENTED = "áéíóúàèòïüãõçñºª"
TYPED_BESIDE_LETTERS = "¡…•·³´€§¬"
GARBLED = (
    "its accents come out garbled, as they do when one character is damaged or cut off. Under [source] write "
    'encoding = "utf-8", or whichever it has: "cp1252" from Windows, "cp850" from DOS.'
)


def guess_encoding(file: BinaryIO) -> str | None:
    """A large file is judged by its lines with accents. UTF-16, which has zeros, cannot be cut into lines."""
    file.seek(0)
    sample = file.read(PIECE_BYTES)
    if len(sample) == PIECE_BYTES and b"\0" not in sample:
        file.seek(0)
        sample = b"".join(islice((line for line in file if not line.isascii()), SAMPLE_LINES))
    return files.encoding_of(sample)


def pieces(file: BinaryIO, encoding: str, errors: str) -> Iterator[bytes]:
    """Without a byte order mark."""
    file.seek(0)
    if codecs.lookup(encoding).name == "utf-16":  # which, without a mark, is Windows's
        encoding = "utf-16-be" if file.read(2) == codecs.BOM_UTF16_BE else "utf-16-le"
        file.seek(0)
    try:
        for number, text in enumerate(codecs.iterdecode(iter(lambda: file.read(PIECE_BYTES), b""), encoding, errors)):
            yield (text if number else text.removeprefix("\ufeff")).encode()
    except UnicodeError:
        raise Refused(GARBLED) from None


def refuse_garbled(headers: list[str], rows: pd.DataFrame) -> None:
    """One cut character makes a whole UTF-8 file read as another encoding."""
    words = [rows[name].cat.categories for name in rows if isinstance(rows[name].dtype, pd.CategoricalDtype)]
    if any(pd.Index(texts, dtype="str").str.contains(_garbled()).any() for texts in (headers, *words)):
        raise Refused(GARBLED)


@cache
def _garbled() -> str:
    """What accented letters turn into in the wrong encoding: two characters, or an odd sign in a word."""
    misread = {
        letter.encode(real).decode(taken_for, "ignore").strip()
        for letter in ACCENTED + ACCENTED.upper()
        for real in ("utf-8", "cp1252", "cp850")
        for taken_for in ("cp1252", "cp850")
    }
    pairs = [text for text in misread if len(text) == 2]
    signs = "".join(text for text in misread if len(text) == 1 and not (text.isalpha() or text in TYPED_BESIDE_LETTERS))
    letters_out_of_place = ["µ[a-z]{3}", "[a-z]Š"]  # CP850's Á and è
    return "|".join([*pairs, *letters_out_of_place, f"[a-zA-Z][{signs}]", f"[{signs}][a-zA-Z]"])
