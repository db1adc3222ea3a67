"""Fixtures. `pytest --model=X` in the checkout loads this file too, so it imports little."""

import importlib
import json
import os
import pkgutil
import sqlite3
from contextlib import suppress

import pytest

import pytest_evalbench


@pytest.fixture(scope="session", autouse=True)
def _modules():
    """pytester forgets the modules that a run imported, and some load only once in a process."""
    ours = pkgutil.walk_packages(pytest_evalbench.__path__, "pytest_evalbench.")
    for name in [
        *(each.name for each in ours),
        "genai_prices",
        "jsonschema",
        "openpyxl",
        "pandas",
        "pandas.core.arrays.arrow.extension_types",
        "pooch",
        "pyarrow.parquet",
        "regex",
        "yaml",
    ]:
        if not name.startswith("pytest_evalbench.models.local"):
            importlib.import_module(name)
    for name in ("httpcore", "httpcore2"):  # which one the SDK has depends on its version
        with suppress(ImportError):
            importlib.import_module(name)


@pytest.fixture(autouse=True)
def _isolated(request, monkeypatch, tmp_path_factory):
    """No key, address or cache of the machine's, and retries that do not wait."""
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "GITHUB_", "EVALBENCH_JUDGE", "EVALBENCH_AGAINST", "PYTEST_XDIST")
        ) or (name.lower().endswith("_proxy") and "real_model" not in request.keywords):
            monkeypatch.delenv(name)
    monkeypatch.setenv("EVALBENCH_DATA_URL", "http://127.0.0.1:1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path_factory.getbasetemp())
    monkeypatch.setattr("pytest_evalbench.models.retry._FIRST_PAUSE", 0.002)
    monkeypatch.setattr("pytest_evalbench.models.retry._FIRST_RATE_LIMIT_PAUSE", 0.002)


@pytest.fixture
def endpoint():
    from tests.support.endpoint import Endpoint

    server = Endpoint()
    yield server
    server.stop()


@pytest.fixture
def pytester(pytester, monkeypatch):
    """The projects that tests make up lack this key, which pytest-asyncio would warn of."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "-o asyncio_default_fixture_loop_scope=function")
    return pytester


@pytest.fixture
def here(pytester):
    """An empty folder, which is the current one."""
    return pytester.path


@pytest.fixture
def evaluate(endpoint, here):
    """`run()` against the endpoint."""

    def call(datasets=None, model="my-model", **options):
        usual = {"api_url": endpoint.url, "data": "starter", "datasets": datasets}
        return pytest_evalbench.run(model, **usual | options)

    return call


@pytest.fixture
def arguments(endpoint):
    ours = ["--model=my-model", f"--eval-api-url={endpoint.url}", "--eval-data=starter"]
    return [*ours, "--eval-json=result.json"]


@pytest.fixture
def run_pytest(pytester, arguments):
    """pytest against the endpoint. The outcome has the result file's content as `json`."""

    def call(*more, subprocess=False):
        path = pytester.path / "result.json"
        path.unlink(missing_ok=True)
        runner = pytester.runpytest_subprocess if subprocess else pytester.runpytest_inprocess
        outcome = runner(*arguments, *more)
        outcome.json = json.loads(path.read_text()) if path.exists() else None
        return outcome

    return call


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if any("EVALBENCH_FIXTURES" in str(report.longrepr) for report in skipped):
        terminalreporter.line(
            "Not checked: that the published scores are reproduced, and all else that needs the "
            "official data. EVALBENCH_FIXTURES names their folder: see docs/architecture.md.",
            yellow=True,
        )


@pytest.fixture
def make_caches_read_only(monkeypatch):
    connect = sqlite3.connect  # file modes do not stop root

    def read_only(path, **options):
        return connect(path if path == ":memory:" else f"file:{path}?mode=ro", uri=True, **options)

    return lambda: monkeypatch.setattr(sqlite3, "connect", read_only)
