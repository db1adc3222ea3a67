"""Finds each task's judge: the one named, or else the official one if the endpoint lists it."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.participants import Listing, Participants
from pytest_evalbench.models.setup import judge_setup
from pytest_evalbench.text import listed

_NO_ENDPOINT = Listing([], "there is no endpoint to ask for the official one")


def needs_listing(task: Task) -> bool:
    """Says whether the endpoint must be asked if it serves the task's official judge."""
    return bool(task.items and task.benchmark.official_judge and not task.settings.judge)


async def find_judges(tasks: Sequence[Task], participants: Participants) -> list[Task]:
    """Returns the tasks with their judges. One that needs a judge and has none gets `not_run`."""
    listing = _NO_ENDPOINT
    for task in tasks:
        if needs_listing(task):
            listing = await _list_models(task, participants)
            break
    return [_with_judge(task, listing) for task in tasks]


async def _list_models(task: Task, participants: Participants) -> Listing:
    settings = task.settings
    # A key that happens to be in the environment must not send a local run to OpenAI.
    if task.model.in_process and not (settings.api_url or settings.judge_api_url):
        return _NO_ENDPOINT
    access = judge_setup(settings, "").access
    if access is None:
        return _NO_ENDPOINT
    return await participants.list_models(access)


def _with_judge(task: Task, listing: Listing) -> Task:
    if not task.items or task.judge_use == "never":
        return task
    settings, official = task.settings, task.benchmark.official_judge
    if settings.judge:
        return replace(task, judge=judge_setup(settings, settings.judge))
    if official and official in listing.names:
        return replace(task, judge=judge_setup(settings, official))
    if official:
        cause = listing.problem or f"the endpoint does not list {official}, which may be retired"
        others = [name for name in listing.names if name != task.model.name]
        return replace(task, not_run=f"no judge: {cause}; {_advice(others)}")
    if task.judge_use == "needed":
        return replace(task, not_run=f"no judge; {_advice([])}")
    return task


def _advice(offered: list[str]) -> str:
    """Says how to name a judge, and which models the endpoint offers."""
    if len(offered) == 1:
        return f"add --eval-judge={offered[0]}, which it lists, or name one with --eval-judge=MODEL"
    advice = "name one with --eval-judge=MODEL"
    if offered:
        advice += f" (it lists {listed(offered, most=8)})"
    return f"{advice}; --eval-datasets=judge_agreement measures how good a judge is"
