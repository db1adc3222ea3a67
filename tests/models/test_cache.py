import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_evalbench.models import cache
from tests.support import data
from tests.support.endpoint import error


def test_verdicts_are_reused_and_answers_are_not(evaluate, endpoint, here):
    for _ in range(2):
        result = evaluate(data.prompts(here, 3))
    assert (len(endpoint.of("arena")), len(endpoint.of("judge"))) == (6, 6)
    assert (result.usage["judge"].requests, result.usage["judge"].cached) == (0, 6)


def test_a_judges_reply_without_a_verdict_is_not_reused(evaluate, endpoint, here):
    endpoint.behave = lambda call: "Hm."
    evaluate(data.prompts(here, 1))
    endpoint.behave = lambda call: "Hm." if call.kind == "arena" else None
    assert evaluate(data.prompts(here, 1)).benchmarks["arena_hard"].score == 50


def test_resume_repeats_only_the_failures(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(500) if call.number in (2, 5) else None
    assert not evaluate(data.questions(here, 6), retries=0).passed
    endpoint.behave, endpoint.calls = lambda call: None, []
    assert evaluate(data.questions(here, 6), resume=True).passed
    assert sorted(call.number for call in endpoint.calls) == [2, 5]


def test_resume_never_mixes_in_an_older_run(evaluate, endpoint, here):
    endpoint.behave = lambda call: data.ratings(Joy=0)  # last week's weights
    evaluate(data.questions(here, 6))
    endpoint.behave = lambda call: error(400) if call.number > 2 else None
    evaluate(data.questions(here, 6))
    endpoint.behave = lambda call: None
    assert evaluate(data.questions(here, 6), resume=True).benchmarks["eq_bench"].score == 100


def test_each_asking_again_has_its_own_reply(evaluate, endpoint, here):
    endpoint.behave = lambda call: "Hm." if call.attempt < 3 else None
    for resume in (False, True):
        options = {"generation_config": {"temperature": None}, "resume": resume}
        assert evaluate(data.questions(here, 1), **options).benchmarks["eq_bench"].score == 100
    assert len(endpoint.calls) == 3


@pytest.mark.parametrize(
    ("changed", "requests"),
    [
        ({}, 1),
        ({"api_key": "another-key", "concurrency": 2, "timeout": 9}, 1),
        ({"cache_tag": "v2"}, 2),
        ({"model": "other"}, 2),
        ({"system_prompt": "Hi"}, 2),
        ({"generation_config": {"top_k": 1}}, 2),
        ({"cache": "off"}, 2),
    ],
    ids=str,
)
def test_the_key_holds_what_shapes_a_reply(evaluate, endpoint, here, changed, requests):
    evaluate(data.questions(here, 1), cache_tag="v1")
    evaluate(data.questions(here, 1), **{"cache_tag": "v1"} | changed)
    assert len(endpoint.calls) == requests


def test_another_url_has_other_replies(evaluate, endpoint, here):
    for url in (endpoint.url, endpoint.url.replace("127.0.0.1", "localhost")):
        evaluate(data.questions(here, 1), cache_tag="v1", api_url=url)
    assert len(endpoint.calls) == 2


def test_two_runs_share_a_cache(evaluate, endpoint, here):
    datasets = data.questions(here, 40)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: evaluate(datasets, model=name), "ab"))
    assert [(result.passed, result.warnings) for result in results] == [(True, ())] * 2
    assert [evaluate(datasets, model=n, resume=True).usage["model"].cached for n in "ab"] == [
        40
    ] * 2


def newer_schema(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_text("not a database" * 99), newer_schema]
)
def test_an_unusable_cache_is_a_warning_and_is_left_alone(evaluate, here, damage):
    damage(path := here / cache.FILE_NAME)
    before = path.read_bytes()
    result = evaluate(data.questions(here, 2), cache=here)
    assert (result.passed, result.resumable, path.read_bytes()) == (True, False, before)
    assert "is not usable" in result.warnings[0]


def test_a_read_only_cache_is_a_warning(evaluate, here, make_caches_read_only):
    evaluate(data.prompts(here, 2), cache="first")
    shutil.copytree("first", "second")
    make_caches_read_only()
    result = evaluate(data.prompts(here, 2), cache="second")
    assert (result.passed, result.usage["judge"].cached) == (True, 4)
    assert "readonly" in result.warnings[0]
