"""Text for a terminal, a log and a database."""

from pathlib import Path


def printable(name: Path | str) -> str:
    """A name from a Windows share may not be valid UTF-8, and any text may hold a terminal's escape codes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(name))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
