"""Reports each gate as a test, which gives the exit code, a JUnit case and a row in HTML."""

import math
import time

import pytest

from pytest_evalbench.results import Gate, Result
from pytest_evalbench.text import printable


def report_gates(session: pytest.Session, result: Result) -> None:
    session.testscollected += len(result.gates)
    for gate in result.gates:
        _report(session.config, gate)
    # The record_testsuite_property fixture does the same, but only a test can ask for it.
    for plugin in session.config.pluginmanager.get_plugins():
        if hasattr(type(plugin), "add_global_property"):
            for name, value in _aggregates(result).items():
                plugin.add_global_property(name, value)


def _report(config: pytest.Config, gate: Gate) -> None:
    name, message, now = f"gate[{gate.name}]", printable(gate.message), time.time()
    node_id, location = f"evalbench::{name}", ("evalbench", None, name)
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


def _aggregates(result: Result) -> dict[str, object]:
    found: dict[str, object] = {"model": result.model, "label": result.label}
    for name, benchmark in result.benchmarks.items():
        numbers = benchmark.numbers()
        if change := benchmark.change:
            numbers |= {
                "change": change.mean,
                "change_ci_low": change.ci_low,
                "change_ci_high": change.ci_high,
            }
        numbers |= {f"topics.{key}": topic.score for key, topic in benchmark.topics.items()}
        finite = {k: v for k, v in numbers.items() if v is not None and math.isfinite(v)}
        about = {
            "sample": benchmark.sample,
            "data": benchmark.data and benchmark.data.source,
            "judge": benchmark.judge and benchmark.judge.name,
            "against": benchmark.opponent if benchmark.head_to_head else None,
            "verdict": benchmark.change and benchmark.change.verdict,
            "stopped_after": benchmark.early_stop and benchmark.early_stop.after,
            "excluded": ", ".join(benchmark.excluded) or None,
            "deviations": "; ".join(benchmark.deviations) or None,
        }
        found |= {f"{name}.{k}": v for k, v in (finite | about).items() if v is not None}
    return found
