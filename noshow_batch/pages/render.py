"""Rendering a template to a page."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from noshow_batch import files
from noshow_batch.errors import UsageError
from noshow_batch.pages.words import Words
from noshow_batch.settings import Settings


def render(template: str, settings: Settings, words: Words, **values: object) -> str:
    folders = [folder for folder in (settings.templates_dir, files.shipped("templates")) if folder]
    environment = Environment(
        loader=FileSystemLoader(folders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    try:
        return environment.get_template(template).render(t=words, hospital=settings.hospital, **values)
    except TemplateError as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise UsageError(f"The template {template}{line} is wrong: {error.message}. Fix it in templates_dir.") from None
