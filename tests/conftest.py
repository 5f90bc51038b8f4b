import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command sets it, and before NumPy loads

import pytest
from hypothesis import HealthCheck, settings

from tests import postgres
from tests.clinic import Clinic

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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


@pytest.fixture(params=["sqlite", "postgresql"])
def new_clinic(request, tmp_path_factory):
    """Makes hospitals, each with a folder and a database of its own. The test runs on both databases."""
    server = request.getfixturevalue("server") if request.param == "postgresql" else None
    return lambda: Clinic(tmp_path_factory.mktemp("clinic"), server and server.new_database())


@pytest.fixture
def clinic(new_clinic):
    return new_clinic()


@pytest.fixture
def lite(tmp_path):
    """A hospital on SQLite alone, for what does not depend on the database."""
    return Clinic(tmp_path)
