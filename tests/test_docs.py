"""The manual says what the product does, and its examples run."""

import ast
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
import typer.main

from noshow_batch import cli, configuration
from tests.clinic import MON, NOSHOW, ROOT, WED, Clinic

LAYERS = "__main__ cli scheduler terminal job operations demo report calls agenda model pages exports db".split()


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_every_command_and_option_is_documented():
    def commands(group, prefix=""):
        for name, command in getattr(group, "commands", {}).items():
            yield (
                prefix + name,
                [option for parameter in command.params for option in parameter.opts if option[0] == "-"],
            )
            yield from commands(command, f"{name} ")

    for name, options in commands(typer.main.get_command(cli.app)):
        usage = " ".join(re.findall(f"`{name}\\b[^`]*`", page("commands")))
        assert usage, name
        assert [option for option in options if option not in usage] == []


def test_every_setting_is_documented_and_in_the_commented_file():
    commented = (ROOT / "templates/noshow.toml").read_text()
    assert [key for key in configuration.known_keys() if f"`{key}`" not in page("settings")] == []
    assert [
        key for key in configuration.known_keys() if not re.search(rf"\b{key.split('.')[-1]}( =|\])", commented)
    ] == []


def test_links_lead_somewhere():
    for file in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r'(?:\]\(|src=")([\w./-]+)(?:#([\w-]+))?', file.read_text()):
            assert (file.parent / target).exists(), target
            headings = (
                re.findall(r"^#+ (.*?)\??$", (file.parent / target).read_text(), re.MULTILINE) if anchor else [""]
            )
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_getting_started_gives_the_list_that_it_promises(clinic):
    clinic.config.unlink()
    clinic("init")
    text = clinic.config.read_text().replace('# path = "inbox"', 'path = "inbox"').replace("pdf = true", "pdf = false")
    clinic.config.write_text(text.replace("sqlite:///noshow.db", clinic.url))
    clinic.inbox.mkdir()
    shutil.copy(ROOT / "docs/example-export.csv", clinic.inbox)
    for block in blocks("getting-started", "sh")[2:4]:
        clinic(*block.split()[1:])
    assert clinic.listed("2026-11-16") == ["00977", "01230", "02051", "02210"]


def test_the_views_have_their_documented_columns_and_the_ten_queries_find_rows(clinic):
    clinic.set(calls__max_per_day=5)
    clinic.run(MON)
    clinic.fill_in(MON, dict(zip(clinic.listed(MON), ["Anula", "N.º erróneo"], strict=False)))
    clinic.run(WED)
    assert [bool(clinic.sql(query)) for query in blocks("sql", "sql")] == [True] * 10
    inspector = sa.inspect(clinic.engine)
    views = {
        view: ", ".join(column["name"] for column in inspector.get_columns(view)) for view in inspector.get_view_names()
    }
    assert views == dict(re.findall(r"^\| `(v_\w+)` \|.*\| (.*) \|$", page("sql"), re.MULTILINE))


def test_the_analysts_role_reads_the_views_and_nothing_else(server, tmp_path):
    clinic = Clinic(tmp_path, server.new_database())
    clinic.run(MON)
    with psycopg.connect(clinic.url, autocommit=True) as analyst:
        analyst.execute(blocks("privacy", "sql")[0] + "SET ROLE noshow_analyst")
        assert analyst.execute("SELECT * FROM v_call_list").fetchone()
        for forbidden in ("SELECT * FROM hash_key", "SELECT * FROM patients", "DELETE FROM runs"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                analyst.execute(forbidden)


def installed(language, folder):
    [block] = blocks("operations", language)
    return block.replace("/opt/noshow/bin/noshow", NOSHOW).replace("/srv/noshow", str(folder))


def test_the_systemd_unit_is_valid(lite):
    analyze = shutil.which("systemd-analyze") or pytest.skip("systemd is not installed")
    Path("noshow.service").write_text(unit := installed("ini", lite.folder))
    verdict = subprocess.run([analyze, "verify", "./noshow.service"], capture_output=True, text=True, check=True)
    assert "noshow.service" not in verdict.stderr
    command = shlex.split(re.search("ExecStart=(.*)", unit)[1])
    assert "Stay up" in subprocess.check_output([*command, "--help"], text=True)


def test_the_cron_line_is_valid_and_runs_in_crons_bare_environment(lite):
    crontab = shutil.which("crontab") or pytest.skip("cron is not installed")
    Path("crontab").write_text(lines := installed("cron", lite.folder))
    subprocess.run([crontab, "-n", "crontab"], check=True, capture_output=True)
    for line in lines.splitlines():
        command = ["sh", "-c", line.split(maxsplit=5)[5]]
        done = subprocess.run(command, cwd="/", env={"PATH": "/usr/bin:/bin"}, capture_output=True, check=True)
        assert (done.stdout + done.stderr, len(list(lite.out.glob("calls-*.html")))) == (b"", 1)


def test_imports_point_one_way():
    def depth(name):
        return LAYERS.index(name) if name in LAYERS else len(LAYERS)

    for file in (ROOT / "noshow_batch").rglob("*.py"):
        own = file.relative_to(ROOT / "noshow_batch").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("noshow_batch"):
                imported = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                assert min(map(depth, imported)) >= depth(own), f"{file.name} imports {node.module}"
