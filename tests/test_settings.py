import tomllib

import pytest

from noshow_batch import configuration


def test_init_writes_the_defaults_and_overwrites_nothing(lite):
    lite.config.unlink()
    defaults = configuration.load()
    lite("init")
    assert lite.settings.model_dump() == defaults.model_dump()
    assert tomllib.loads(lite.config.read_text())["calls"]["specialties"] == ["Fisioterapia"]
    assert "already exists" in lite("init", status=2).err


def test_variables_override_the_file_and_leave_the_rest_of_a_section(lite, monkeypatch):
    lite.set(calls__threshold=0.2, calls__quiet_days=3)
    monkeypatch.setenv("NOSHOW_CALLS__THRESHOLD", "0.5")
    monkeypatch.setenv("NOSHOW_CALLS__SPECIALTIES", "all")
    calls = lite.settings.calls
    assert (calls.threshold, calls.quiet_days, calls.covers("Anything")) == (0.5, 3, True)


def test_relative_paths_start_at_the_settings_file(lite, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(elsewhere := tmp_path_factory.mktemp("elsewhere"))
    lite.set(database_url="sqlite:///data/own.db")
    lite("run")
    assert (lite.folder / "data/own.db").exists()
    assert list(lite.out.iterdir())
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_settings_saved_by_notepad_are_read(lite, encoding):
    lite.config.write_text('hospital = "Nuestra Señora de Begoña"\n[schedule]\ntime = "5:30"\n', encoding)
    assert (lite.settings.hospital, str(lite.settings.schedule.at)) == ("Nuestra Señora de Begoña", "05:30:00")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("calls.treshold = 0.3", "Did you mean calls.threshold?"),
        ("threshold = 0.3", "Did you mean calls.threshold?"),
        ("calls.threshold = 30", "calls.threshold: Input should be less than or equal to 1"),
        ('timezone = "Madrid"', "IANA name"),
        ('database_url = "noshow.db"', "not a database URL"),
        ('database_url = "mysql://localhost/x"', "postgresql://"),
        ('calendar.country = "Espana"', "ISO code"),
        ('calendar.subdivision = "Sevilla"', "ES has: AN, AR"),
        ("calendar = {open = [2027-03-25], closed = [2027-03-25]}", "both open and closed"),
        ('schedule.time = "5 am"', '"05:00"'),
        ('source.columns.NHC = "patient_id"', "our name goes on the left"),
        ('source.statuses.Alta = "came"', "'attended'"),
        ('source.url = "sqlite:///his.db"', "both url and query"),
        ('privacy.group = "no-such-group"', "no such group"),
        ('delivery.command = "lp -d citas"', "valid list"),
        ('templates_dir = "nowhere"', "no folder"),
        ("hospital = Minermont", "not valid TOML"),
    ],
)
def test_a_wrong_setting_gets_one_line_with_the_fix(lite, line, words):
    lite.config.write_text(line)
    [message] = lite("run", status=2).err.splitlines()
    assert words in message


@pytest.mark.parametrize("name", ["PRIVACY_KEEP_LISTS_DAYS", "PRIVACI__KEEP_LISTS_DAYS", "KEEP_LISTS_DAYS"])
def test_a_misspelt_variable_is_an_error(lite, monkeypatch, name):
    monkeypatch.setenv(f"NOSHOW_{name}", "90")
    assert "Did you mean NOSHOW_PRIVACY__KEEP_LISTS_DAYS?" in lite("run", status=2).err


@pytest.mark.parametrize("subdivision", ["an", "barcelona"])
def test_a_subdivision_may_be_in_any_case(lite, subdivision):
    lite.set(calendar__subdivision=subdivision)
    assert lite.settings.calendar.subdivision in ("AN", "Barcelona")
