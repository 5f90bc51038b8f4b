"""A file's text as UTF-8, a piece at a time, so that a large one is never in memory whole."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from noshow_batch import files
from noshow_batch.errors import Refused

PIECE_BYTES, LONGEST_RUN = 1 << 22, 100
GARBLED = (
    "its accents come out garbled, as they do when one character is damaged. Under [source] write "
    'encoding = "utf-8", or whichever it has: "cp1252" from Windows, "cp850" from DOS.'
)


def encoding_of(file: BinaryIO) -> str | None:
    """That of its first piece with an accent."""
    file.seek(0)
    while (piece := file.read(PIECE_BYTES)) and piece.isascii():
        pass
    for _ in range(LONGEST_RUN):  # end on a whole character, in UTF-16 too
        if not piece[-1:].isascii():
            piece += file.read(2)
    return files.encoding_of(piece)


def pieces(file: BinaryIO, encoding: str, errors: str) -> Iterator[bytes]:
    """Without a byte order mark."""
    file.seek(0)
    try:
        for number, text in enumerate(codecs.iterdecode(iter(lambda: file.read(PIECE_BYTES), b""), encoding, errors)):
            yield (text if number else text.removeprefix("\ufeff")).encode()
    except UnicodeError:
        raise Refused(GARBLED) from None
