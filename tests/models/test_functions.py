"""The user's own app as the model or the judge."""

import asyncio
import threading
from functools import partial

import pytest

from pytest_evalbench import UsageError, run
from tests.support import data


def test_a_named_function_is_imported_from_the_starting_folder(pytester, here):
    pytester.makepyfile(app=f"async def chat(messages): return {data.ratings()!r}")
    outcome = pytester.runpytest(
        "--model=py:app:chat", f"--eval-datasets={data.questions(here, 3)}"
    )
    outcome.assert_outcomes(passed=4)
    outcome.stdout.fnmatch_lines(["eq_bench (custom) * 100.00 *"])


def test_a_sync_function_is_called_from_threads(here):
    together = threading.Barrier(3, timeout=30)

    def chat(messages):
        together.wait()
        return data.ratings()

    assert run(chat, datasets=data.questions(here, 6), concurrency=3).passed


def test_a_function_can_judge(here):
    options = {"datasets": data.prompts(here, 2), "data": "starter"}
    result = run(lambda _: "An answer.", judge=lambda _: "[[A>B]]", **options)
    assert result.benchmarks["arena_hard"].judge_health["position_a"] == 100


def raises_in_a_task(error):
    async def inner():
        raise error

    async def chat(messages):
        await asyncio.gather(inner())

    return chat


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        (lambda _: 1 / 0, "raised ZeroDivisionError"),
        (lambda _: None, "returned NoneType, not text"),
        (lambda _: next(iter([])), "StopIteration"),
        (lambda _: exit(0), "SystemExit"),
        (raises_in_a_task(SystemExit), "raised SystemExit"),
        (raises_in_a_task(asyncio.CancelledError), "raised CancelledError"),
    ],
)
def test_a_failing_function_is_never_scored(here, chat, cause):
    result = run(chat, datasets=data.questions(here, 1))
    assert not result.passed
    assert cause in result.benchmarks["eq_bench"].items[0].reason


@pytest.mark.parametrize(
    "name", ["py:nowhere:chat", "py:json:nothing", "py:math:pi", "py:app", "hf:"]
)
def test_a_name_that_does_not_load_is_a_usage_error(here, name):
    with pytest.raises(UsageError, match="model"):
        run(name, datasets=data.questions(here, 1))


def test_run_works_inside_an_event_loop(here):
    async def chat(messages):
        return data.ratings()

    async def notebook_cell():
        return run(chat, datasets=data.questions(here, 2))

    assert asyncio.run(notebook_cell()).passed


def test_partials_and_lambdas_are_not_taken_for_each_other(here):
    def chat(messages, joy, key="SECRET"):
        return data.ratings(Joy=joy)

    models = [partial(chat, joy=8, key="SECRET"), partial(chat, joy=4)]
    models += [lambda m: chat(m, 8), lambda m: chat(m, 4)]
    results = [run(each, datasets=data.questions(here, 1), cache_tag="v1") for each in models]
    assert [round(each.benchmarks["eq_bench"].score) for each in results] == [100, 76, 100, 76]
    assert "SECRET" not in results[0].model


def test_usage_and_notes_are_costed_and_kept_and_no_parameter_is_claimed(here):
    def chat(messages):
        usage = {"prompt_tokens": 1000, "completion_tokens": 10}
        return {"text": data.ratings(), "usage": usage, "notes": ["A passage.", {"page": 3}]}

    name = run(chat, datasets=data.questions(here, 1)).model
    result = run(
        chat,
        datasets=data.questions(here, 2),
        price={name: (1, 100)},
        generation_config={"top_k": 1},
    )
    found = result.benchmarks["eq_bench"]
    assert (result.usage["model"].cost, result.usage["model"].estimated) == (0.004, False)
    assert found.items[0].replies[0].notes == ("A passage.", '{"page": 3}')
    assert (found.parameters, found.deviations) == ({}, ())
    assert "has no effect" in result.warnings[0]


@pytest.mark.parametrize(
    "body", ["json.loads('{')", "next(iter([]))", "raise TimeoutError", "exit()"]
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_an_exception_points_at_the_users_line(pytester, here, kind, body):
    pytester.makepyfile(app=f"import json\n{kind} chat(messages):\n    {body}")
    options = ["--model=py:app:chat", f"--eval-datasets={data.questions(here, 1)}"]
    pytester.runpytest(*options).stdout.fnmatch_lines(
        ["*(app.py, line 3)", "Traceback*", f"    {body}"]
    )
    pytester.runpytest(*options, "--tb=line").stdout.no_fnmatch_line("Traceback*")
