"""A page as a PDF. WeasyPrint and Pango run in a process of their own, so that no failure of theirs is ours."""

import importlib.util
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from noshow_batch import files
from noshow_batch.errors import Messages, describe
from noshow_batch.settings import Settings

MOST_SECONDS = 600
_PROGRAM = """
import sys
output, sys.stdout = sys.stdout.buffer, sys.stderr
from weasyprint import HTML
from weasyprint.urls import URLFetcher
page = HTML(string=sys.stdin.buffer.read().decode(), url_fetcher=URLFetcher(allowed_protocols={"data"}))
output.write(page.write_pdf())
"""


def is_expected(settings: Settings) -> bool:
    return settings.pdf and importlib.util.find_spec("weasyprint") is not None


def write(path: Path, page: str, settings: Settings, said: Messages) -> bool:
    """Whether there now is one. WeasyPrint's own messages are dropped, as they quote the page."""
    command = [sys.executable, "-P", "-c", _PROGRAM]
    try:
        if is_expected(settings):
            done = subprocess.run(command, input=page.encode(), capture_output=True, timeout=MOST_SECONDS, check=True)
            files.write(path, done.stdout, settings.privacy.group)
            return True
    except subprocess.SubprocessError:
        said.notes.append("no PDF: WeasyPrint failed. Install Pango 1.44 or later, or set pdf = false")
    except OSError as error:
        said.notes.append(f"no PDF. {describe(error)}")
    with suppress(OSError):  # an earlier one would now be wrong, but Windows keeps one that is open
        path.unlink()
    return False
