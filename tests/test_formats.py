"""What a released version stored must open in every later one. Never edit a file in formats/."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_evalbench import Result, UsageError, run
from pytest_evalbench.models import cache
from pytest_evalbench.results import FORMAT

SAMPLES = Path(__file__).parent / "formats"
OPTIONS = {"data": "starter", "limit": 2, "judge": "judge", "api_url": "http://127.0.0.1:1/v1"}


def holds(whole, part):
    """Whether all of `part` is in `whole`, which a later version may have added to."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], each) for key, each in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("kind", ["result", "baseline"])
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_result_opens_whole_and_still_gates(evaluate, kind, version):
    path = SAMPLES / f"{kind}-{version}.json"
    stored = json.loads(path.read_text(encoding="utf-8"))
    assert stored.pop("format") == version
    assert holds(Result.load(path).to_dict(), stored)
    result = evaluate(baseline=path, limit=2, judge="judge")
    assert [each.change.mean for each in result.benchmarks.values()] == pytest.approx([0, 0])


@pytest.mark.parametrize("version", range(1, cache.SCHEMA_VERSION + 1))
def test_a_stored_cache_resumes_its_run_without_a_request(here, version):
    shutil.copy(SAMPLES / f"cache-{version}.sqlite", cache.FILE_NAME)
    result = run("my-model", cache=here, resume=True, **OPTIONS)
    assert (result.passed, result.warnings) == (True, ())
    assert [(each.requests, each.cached) for each in result.usage.values()] == [(0, 4), (0, 4)]


def test_a_read_only_cache_of_schema_1_is_still_read(here, make_caches_read_only):
    shutil.copy(SAMPLES / "cache-1.sqlite", cache.FILE_NAME)
    make_caches_read_only()
    result = run("my-model", cache=here, resume=True, **OPTIONS)
    assert (result.passed, result.resumable) == (True, False)


def test_a_migrated_cache_resumes_again(here):
    shutil.copy(SAMPLES / "cache-1.sqlite", cache.FILE_NAME)
    results = [run("my-model", cache=here, resume=True, **OPTIONS) for _ in range(3)]
    assert [each.benchmarks["arena_hard"].resumed.reused for each in results] == [2, 2, 2]
    assert results[-1].usage["judge"].cached == 4


def test_the_stored_answers_can_be_beaten(evaluate, endpoint):
    endpoint.behave = lambda call: "WIN" if call.kind == "arena" else None
    for name in ("result-1.json", "result-2.json", "baseline-2.json"):
        found = evaluate(against=SAMPLES / name, judge="judge").benchmarks["arena_hard"]
        assert (found.score, found.selected, found.items[0].reference) == (100, 2, "An answer.")


@pytest.mark.parametrize(
    "wrong",
    [
        '"score": 1e999',
        '"score": "inf"',
        '"score": null',
        '"weight": 0',
        '"weight": -1',
        '"weight": 1e308',
    ],
)
def test_a_number_that_would_pass_every_model_is_refused(evaluate, here, wrong):
    text = (SAMPLES / "baseline-1.json").read_text(encoding="utf-8")
    (here / "baseline.json").write_text(text.replace('"weight": 1.0}', f"{wrong}}}", 1))
    with pytest.raises(UsageError, match="--eval-baseline"):
        evaluate(baseline="baseline.json", limit=2, judge="judge")


@pytest.mark.parametrize("version", [2, 4, FORMAT])
def test_an_added_benchmarks_names_keep_their_values(here, version):
    """Later formats took these names for fields of their own."""
    content = json.loads((SAMPLES / f"result-{min(version, 4)}.json").read_text(encoding="utf-8"))
    benchmark = content["benchmarks"]["eq_bench"]
    theirs = {"checks": 3, "critical": "very", "output": ["x"], "pair": 2}
    benchmark["items"][0] |= theirs
    metrics = {name: {"label": name, "value": 1.5} for name in ("kind", "complete")}
    benchmark |= {"kind": 1.5, "complete": 1.5, "metrics": metrics}
    if version > 2:
        benchmark["items"][0]["properties"] = {k: v for k, v in theirs.items() if k != "pair"}
        benchmark["evalbench_fields"] = {"kind": "benchmark"}
    (here / "r.json").write_text(json.dumps(content))
    if version == FORMAT:
        (here / "r.json").write_text(json.dumps(Result.load("r.json").to_dict()))
        assert "evalbench_fields" not in (here / "r.json").read_text()
    found = Result.load("r.json").benchmarks["eq_bench"]
    assert (found.kind, found.items[0].checks, found.items[0].critical) == ("benchmark", (), False)
    assert (found.items[0].properties, found.metrics["kind"].value) == (theirs, 1.5)
