"""Running the hospital's own commands: no shell, a time limit, and none of their output in our log."""

import os
import re
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

from noshow_batch.errors import NoshowError, PassingError
from noshow_batch.pages import pdf
from noshow_batch.settings import PREFIX, Settings

_PLACEHOLDER = re.compile(r"\{(html|xlsx|pdf|date|part|message)\}")


def deliver(settings: Settings, setting: str, run_date: date, paths: dict[str, Path], part: str = "") -> None:
    """Run `delivery.command` or `delivery.handover`. One that names no file gets the PDF.

    If the PDF has failed, the page stands in for it.
    """
    if pdf.is_expected(settings):
        paths = {"pdf": paths["html"]} | paths
    command = getattr(settings.delivery, setting)
    if not any(f"{{{kind}}}" in word for word in command for kind in ("html", "xlsx", "pdf")):
        command = [*command, "{pdf}" if "pdf" in paths else "{html}"]
    values = {kind: str(path) for kind, path in paths.items()} | {"date": str(run_date), "part": part}
    _run(settings, f"delivery.{setting}", command, values)


def on_failure(settings: Settings, run_date: date, message: str) -> None:
    if command := settings.delivery.on_failure:
        _run(settings, "delivery.on_failure", command, {"date": str(run_date), "message": message})


def _run(settings: Settings, setting: str, command: list[str], values: dict[str, str]) -> None:
    try:
        words = [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in command]
        process = subprocess.Popen(
            words,
            cwd=settings.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)},
            start_new_session=True,
        )
    except KeyError as error:
        raise NoshowError(
            f"{setting} asks for {{{error.args[0]}}}, which there is not. A PDF needs the pdf extra, and pdf = true."
        ) from None
    except OSError as error:
        raise NoshowError(
            f'{setting} could not start: {error.strerror}. Write it as ["program", "argument"].'
        ) from None
    limit = settings.delivery.timeout_seconds
    with process:
        try:
            process.communicate(values.get("message", "").encode(), limit)
        except subprocess.TimeoutExpired:
            # It may have done its work already, so this is not one to retry.
            raise NoshowError(f"{setting} was stopped after {limit:g} s. Fix it, or raise timeout_seconds.") from None
        finally:
            if process.poll() is None:
                _stop(process)
    if process.returncode:
        raise PassingError(f"{setting} ended with status {process.returncode}. Run it by hand to see why.")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """With whatever it has started, where the system has process groups."""
    if sys.platform != "win32":
        os.killpg(process.pid, signal.SIGKILL)
    else:
        process.terminate()
