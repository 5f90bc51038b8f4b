import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command sets it, and before NumPy loads
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command that a test starts compiles the package again

import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests import postgres
from tests.clinic import Clinic

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
if postgres.memory_has_room():  # waiting for the disk takes a tenth of the time
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(postgres.MEMORY))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TESTS_MUST_NOT_SKIP"):
        report.outcome, report.longrepr = "failed", f"No test may skip here: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _own_settings_only(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("NOSHOW_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server():
    if not postgres.binaries():
        pytest.skip("PostgreSQL's initdb is not installed")
    with postgres.Server() as started:
        yield started


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("migrated"))
    clinic("models")
    return clinic.folder / "noshow.db"


@pytest.fixture(scope="session")
def migrated_database(server, tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("migrated"), server.new_database())
    clinic("models")
    return clinic.url.rpartition("/")[2]


@pytest.fixture(params=["sqlite", "postgresql"])
def new_clinic(request, tmp_path_factory):
    """Makes hospitals, each with a folder and a database of its own. The test runs on both databases.

    The database is a copy of one that the migrations have made, unless it is to be `bare`.
    """

    def make(bare=False):
        folder = tmp_path_factory.mktemp("clinic")
        if request.param == "postgresql":
            like = "template1" if bare else request.getfixturevalue("migrated_database")
            return Clinic(folder, request.getfixturevalue("server").new_database(like))
        if not bare:
            shutil.copy(request.getfixturevalue("migrated_file"), folder)
        return Clinic(folder)

    return make


@pytest.fixture
def clinic(new_clinic):
    return new_clinic()


@pytest.fixture
def bare_clinic(new_clinic):
    return new_clinic(bare=True)


@pytest.fixture
def lite(tmp_path, migrated_file):
    """A hospital on SQLite alone, for what does not depend on the database."""
    shutil.copy(migrated_file, tmp_path)
    return Clinic(tmp_path)
