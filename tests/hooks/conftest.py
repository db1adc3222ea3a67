"""Fixtures for projects with marked tests."""

import json
import textwrap

import pytest

TEN = """
@pytest.mark.evalbench("shop", {marker})
@pytest.mark.parametrize("n", range({count}))
def test_it(n, evalbench):
    {body}
"""


@pytest.fixture
def write(pytester):
    def call(text, name="test_shop"):
        pytester.makepyfile(**{name: "import pytest\n" + textwrap.dedent(text)})

    return call


@pytest.fixture
def ten(write):
    def call(body="assert n != 3", marker="min=90", count=10):
        write(TEN.format(body=body, marker=marker, count=count))

    return call


@pytest.fixture
def plain(pytester):
    """pytest with no model. The outcome has the benchmark `shop` of the result file."""

    def call(*arguments):
        path = pytester.path / "result.json"
        path.unlink(missing_ok=True)
        run = pytester.runpytest("--eval-json=result.json", *arguments)
        run.json = json.loads(path.read_text()) if path.exists() else None
        run.shop = run.json and run.json["benchmarks"].get("shop")
        run.missed = run.json and [g["name"] for g in run.json["gates"] if not g["passed"]]
        return run

    return call


@pytest.fixture
def served(plain, endpoint):
    return lambda *more: plain("--model=m", f"--eval-api-url={endpoint.url}", "test_shop.py", *more)
