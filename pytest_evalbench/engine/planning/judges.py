"""Finds each task's judge: the one named, or else the official one if the endpoint lists it."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.participants import Listing, Participants
from pytest_evalbench.models.setup import judge_setup

_GOOD_JUDGES = ("gpt-4.1", "openai/gpt-4.1", "gpt-4o", "openai/gpt-4o", "gemini-2.5-pro")


def needs_listing(task: Task) -> bool:
    return bool(task.items and task.benchmark.official_judge and not task.settings.judge)


async def find_judges(tasks: Sequence[Task], participants: Participants) -> list[Task]:
    """A task that needs a judge and has none comes back as `not_run`."""
    listing = Listing([], "there is no endpoint to ask for the official one")
    if task := next(filter(needs_listing, tasks), None):
        settings = task.settings
        # A key that happens to be in the environment does not send a local run to OpenAI.
        chosen = settings.api_url or settings.judge_api_url or not task.model.in_process
        if chosen and (access := judge_setup(settings, "").access):
            listing = await participants.list_models(access)
    return [_with_judge(task, listing) for task in tasks]


def _with_judge(task: Task, listing: Listing) -> Task:
    official = task.benchmark.official_judge
    if not (task.items and task.may_judge):
        return task
    if spec := task.settings.judge or (official in listing.names and official):
        return replace(task, judge=judge_setup(task.settings, spec))
    if official:
        cause = listing.trouble or f"the endpoint does not list {official}, which may be retired"
        others = [name for name in listing.names if name != task.model.name]
        return replace(task, not_run=f"no judge: {cause}; {_way_to_judge(others)}")
    return replace(task, not_run=f"no judge; {_way_to_judge([])}") if task.needs_judge else task


def _way_to_judge(listed: list[str]) -> str:
    good = [name for name in _GOOD_JUDGES if name in listed] or listed[:1] * (len(listed) == 1)
    if good:
        return f"add --eval-judge={good[0]}, which it lists, or name one with --eval-judge=MODEL"
    return "for OpenAI add --eval-judge=gpt-4.1, or else name one with --eval-judge=MODEL"
