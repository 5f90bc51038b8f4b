"""Rendering a template to a page."""

from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from noshow_batch import files
from noshow_batch.errors import UsageError
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings


def render(template: str, settings: Settings, words: Words, **values: object) -> str:
    environment = _environment(settings.templates_dir)
    try:
        return environment.get_template(template).render(t=words, hospital=settings.hospital, **values)
    except TemplateError as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise UsageError(f"The template {template}{line} is wrong: {error.message}. Fix it in templates_dir.") from None


@lru_cache(maxsize=4)
def _environment(own_folder: Path | None) -> Environment:
    """The hospital's folder may gain a template at any time, so only ours are kept compiled."""
    return Environment(
        loader=FileSystemLoader([folder for folder in (own_folder, files.shipped("templates")) if folder]),
        cache_size=0 if own_folder else -1,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
