"""Draws from the plan what a process needs to collect and run the tests."""

from collections.abc import Sequence

from pytest_evalbench.decision.guard import mostly_passed
from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.hooks.link import Instructions
from pytest_evalbench.records import Key, item_node_id

_EVERYTHING = "evalbench"
_MOST_IDS_TO_SEARCH = 2000  # finding the nearest of more than this would be slow


def make_instructions(plan: Plan, node_ids: Sequence[str]) -> Instructions:
    """`node_ids` are the ids of generated tests that the user typed."""
    generated = [task for task in plan.tasks if not task.is_marked]
    marked: dict[str, int] = {}
    guarded = []
    for task in plan.tasks:
        if not task.is_marked:
            continue
        marked |= {item.id: task.repeats_of(item.id) for item in task.sample}
        if task.rules.guards_cases:
            guarded += [
                id_ for id_, old in task.comparison.counterparts.items() if mostly_passed(old)
            ]
    settings = plan.settings
    return Instructions(
        catalog=_make_catalog(generated, node_ids),
        marked=marked,
        guarded=tuple(guarded),
        has_model=bool(settings.model),
        has_judge=bool(settings.judge),
    )


def _make_catalog(tasks: Sequence[Task], node_ids: Sequence[str]) -> dict[str, list[str]]:
    """Returns each task's sample or, if node ids were typed, the items that they name."""
    if not node_ids:
        return {task.name: [item.id for item in task.sample] for task in tasks if task.sample}

    keys_by_node_id = _keys_by_node_id(tasks)
    chosen = set()
    for node_id in node_ids:
        if node_id.startswith("evalbench::gate["):  # a gate needs all of the items
            node_id = _EVERYTHING
        if node_id not in keys_by_node_id:
            hint = "see --collect-only"
            if len(keys_by_node_id) < _MOST_IDS_TO_SEARCH:
                hint = suggest(node_id, keys_by_node_id)
            raise UsageError(f"there is no test {node_id}; {hint}")
        chosen.update(keys_by_node_id[node_id])

    catalog = {}
    for task in tasks:
        item_ids = [item.id for item in task.ordered if (task.name, item.id) in chosen]
        if item_ids:
            catalog[task.name] = item_ids
    return catalog


def _keys_by_node_id(tasks: Sequence[Task]) -> dict[str, list[Key]]:
    """Returns the items that each id selects. An item outside the sample can be named too."""
    keys: dict[str, list[Key]] = {_EVERYTHING: []}
    for task in tasks:
        sample = [(task.name, item.id) for item in task.sample]
        keys[_EVERYTHING] += sample
        keys[f"evalbench::{task.name}"] = sample
        for item in task.ordered:
            # An id may be typed as it is, or with the escapes that pytest shows it with.
            keys[f"evalbench::{task.name}[{item.id}]"] = [(task.name, item.id)]
            keys[item_node_id(task.name, item.id)] = [(task.name, item.id)]
    return keys
