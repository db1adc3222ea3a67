"""Draws from the plan what a process needs to collect and run the tests."""

from collections.abc import Sequence

from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.gates.cases import any_case_may_fail
from pytest_evalbench.hooks.catalog import make_catalog
from pytest_evalbench.hooks.link import Instructions, MarkedRules


def make_instructions(plan: Plan, node_ids: Sequence[str]) -> Instructions:
    """`node_ids` are the ids of generated tests that the user typed."""
    generated = [task for task in plan.tasks if not task.is_marked]
    marked = {task.name: _rules_for(task) for task in plan.tasks if task.is_marked}
    settings = plan.settings
    return Instructions(
        catalog=make_catalog(generated, node_ids),
        marked=marked,
        repeats=settings.repeats,
        has_model=bool(settings.model),
        has_judge=bool(settings.judge),
    )


def _rules_for(task: Task) -> MarkedRules:
    paired = {}
    for test_id, old in task.comparison.counterparts.items():
        if old.score is not None:
            paired[test_id] = old.content_hash
    sample = [item.id for item in task.sample]
    return MarkedRules(sample, any_case_may_fail(task.name, task.settings), paired)
