"""An application's own clients, threads and pytest plugins."""

import asyncio
import sqlite3
import time

import openai
import pytest

from tests.support import data


def test_an_apps_own_async_client_serves_two_runs(evaluate, endpoint, here):
    client = openai.AsyncOpenAI(base_url=endpoint.url, api_key="none", max_retries=0)

    async def app(messages):
        reply = await client.chat.completions.create(model="inner", messages=messages)
        return reply.choices[0].message.content

    assert [evaluate(model=app, cases=data.cases(here, 3)).passed for _ in range(2)] == [True] * 2


@pytest.mark.parametrize("needs", ["sqlite", "loop"])
def test_a_function_that_needs_its_own_thread_is_told_so(evaluate, here, needs):
    connection = sqlite3.connect(":memory:")

    def app(messages):
        return connection.execute("SELECT 1") if needs == "sqlite" else asyncio.get_event_loop()

    stopped = evaluate(model=app, cases=data.cases(here, 12)).stopped
    connection.close()
    assert ("several threads" in stopped, "marked tests" in stopped) == (True, True)


def test_an_async_function_that_blocks_is_named(evaluate, here):
    async def blocker(messages):
        await asyncio.sleep(0.01)
        time.sleep(0.4)
        return "An answer."

    async def other(messages):
        for _ in range(10):
            await asyncio.sleep(0.005)
        return "An answer."

    options = {"cases": data.cases(here, 1), "timeout": 0.3, "retries": 0}
    (item,) = evaluate(model=blocker, against=other, **options).benchmarks["support"].items
    assert "blocker blocked the event loop" in item.reason
    assert "model to beat" not in item.reason


def test_shuffled_tests_run_in_the_order_of_work(pytester, run_pytest):
    pytester.makeconftest("def pytest_collection_modifyitems(items): items.reverse()")
    run = run_pytest("--eval-datasets=eq_bench", "-v")
    ran = [line.split("[")[1].split("]")[0] for line in run.outlines if "::eq_bench[" in line]
    assert ran == [item["id"] for item in run.json["benchmarks"]["eq_bench"]["items"]]


def test_a_plugin_that_fails_the_run_is_not_counted_as_a_test(pytester, run_pytest):
    pytester.makeconftest("def pytest_runtest_protocol(item): item.session.testsfailed = 1")
    run = run_pytest("--eval-datasets=eq_bench")
    assert (run.ret, "though no test failed" in run.json["gates"][-1]["message"]) == (1, True)
