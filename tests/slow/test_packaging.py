"""Installed as a user installs it, and run from an empty folder."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
PROJECT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("venv"), with_pip=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_both_benchmarks(programs, arguments, tmp_path, source):
    def call(program, *words):
        subprocess.run([programs / program, *words], cwd=empty, check=True)

    (empty := tmp_path / "empty").mkdir()
    target = f"git+{PROJECT.as_uri()}"
    if source == "wheel":  # by way of the source distribution
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, PROJECT], check=True)
        (target,) = tmp_path.glob("*.whl")
    call("pip", "uninstall", "--quiet", "--yes", "pytest-evalbench")
    call("pip", "install", "--quiet", target)
    call("pytest", *arguments, "--html=report.html", "-n2")
    call("evalbench", "report", "result.json", "-o", "items.csv")
    found = json.loads((empty / "result.json").read_text())["benchmarks"]
    assert [each["scored"] for each in found.values()] == [20, 12]
    assert "Arena-Hard v0.1 items" in (empty / "report.html").read_text(encoding="utf-8")
