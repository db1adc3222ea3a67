"""Reports each gate as a test, which gives the exit code, a JUnit case and a row in HTML."""

import math
import time

import pytest

from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.results import Result
from pytest_evalbench.text import printable


def report_gates(session: pytest.Session, result: Result) -> None:
    session.testscollected += len(result.gates)
    for gate in result.gates:
        _report(session.config, gate)
    # The record_testsuite_property fixture does the same, but only a test can ask for it.
    for plugin in session.config.pluginmanager.get_plugins():
        if hasattr(type(plugin), "add_global_property"):
            for name, value in _suite_properties(result).items():
                plugin.add_global_property(name, value)


def _report(config: pytest.Config, gate: Gate) -> None:
    """Sends pytest's reporters what they would get if the gate were a test."""
    name = f"gate[{gate.name}]"
    node_id = f"evalbench::{name}"
    location = ("evalbench", None, name)
    message = printable(gate.message)
    now = time.time()
    config.hook.pytest_runtest_logstart(nodeid=node_id, location=location)
    for when in ("setup", "call", "teardown"):
        failed = when == "call" and not gate.passed
        report = pytest.TestReport(
            node_id,
            location,
            keywords={name: 1},
            outcome="failed" if failed else "passed",
            longrepr=message if failed else None,
            when=when,
            start=now,
            stop=now,
            user_properties=[("gate", gate.name), ("message", message)],
        )
        config.hook.pytest_runtest_logreport(report=report)
    config.hook.pytest_runtest_logfinish(nodeid=node_id, location=location)


def _suite_properties(result: Result) -> dict[str, object]:
    """Returns the properties of the JUnit test suite, such as `eq_bench.score`."""
    properties: dict[str, object] = {"model": result.model, "label": result.label}
    for name, benchmark in result.benchmarks.items():
        for key, number in _numbers(benchmark).items():
            if number is not None and math.isfinite(number):
                properties[f"{name}.{key}"] = number
        for key, fact in _facts(benchmark).items():
            if fact is not None:
                properties[f"{name}.{key}"] = fact
    return properties


def _numbers(benchmark: BenchmarkResult) -> dict[str, float | None]:
    numbers = benchmark.numbers()
    if benchmark.change:
        numbers["change"] = benchmark.change.mean
        numbers["change_ci_low"] = benchmark.change.ci_low
        numbers["change_ci_high"] = benchmark.change.ci_high
        numbers.setdefault("broken", benchmark.change.broken)
    for name, topic in benchmark.topics.items():
        numbers[f"topics.{name}"] = topic.score
    return numbers


def _facts(benchmark: BenchmarkResult) -> dict[str, object]:
    return {
        "sample": benchmark.sample,
        "data": benchmark.data.source if benchmark.data else None,
        "judge": benchmark.judge.name if benchmark.judge else None,
        "against": benchmark.opponent if benchmark.head_to_head else None,
        "verdict": benchmark.change.verdict if benchmark.change else None,
        "stopped_after": benchmark.early_stop.after if benchmark.early_stop else None,
        "excluded": ", ".join(benchmark.excluded) or None,
        "deviations": "; ".join(benchmark.deviations) or None,
    }
