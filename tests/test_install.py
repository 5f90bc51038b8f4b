"""The package as users install it."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.clinic import ROOT

SOURCES = ("noshow_batch", "migrations", "templates")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_finds_its_migrations_and_templates(way, tmp_path):
    source, site, elsewhere = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    if way == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", source)  # the sdist, then the wheel from it
        [package] = source.glob("dist/*.whl")
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
            run("git", *words.split(), cwd=source)
        package = f"git+file://{source}"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        site,
        package,
    )
    shutil.rmtree(source)

    elsewhere.mkdir()
    options = {"cwd": elsewhere, "env": os.environ | {"PYTHONPATH": str(site), "NOSHOW_PDF": "false"}}
    assert run(
        sys.executable, "-c", "from noshow_batch.files import shipped; print(shipped('templates'))", **options
    ).startswith(str(site))
    run(sys.executable, "-m", "noshow_batch", "run", **options)
    [page] = elsewhere.glob("out/calls-*.html")
    assert 'class="patient"' in page.read_text()


def test_alembic_upgrades_the_configured_database(bare_clinic):
    clinic = bare_clinic
    run(Path(sys.executable).with_name("alembic"), "-c", ROOT / "alembic.ini", "upgrade", "head", cwd=clinic.folder)
    assert clinic.sql("SELECT * FROM v_call_list") == []


def test_help_loads_no_heavy_library():
    loaded = run(sys.executable, "-c", "import sys, noshow_batch.cli; print(*sys.modules)").split()
    assert not {"numpy", "pandas", "sqlalchemy", "pydantic"} & set(loaded)


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in project["dependencies"]}
    trees = (ast.parse(path.read_text()) for folder in SOURCES for path in (ROOT / folder).rglob("*.py"))
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    imported = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in imports}
    libraries = imported - sys.stdlib_module_names - {"noshow_batch"}
    packages = {packages_distributions()[name][0].lower().replace("_", "-") for name in libraries}
    assert packages == declared - {"psycopg", "tzdata"}  # which SQLAlchemy and zoneinfo import for us
