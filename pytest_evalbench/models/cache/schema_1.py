"""How release 0.1 named what it stored. Its keys are hashes, so each is migrated when it is met."""

from dataclasses import replace

from pytest_evalbench.models.base import Request
from pytest_evalbench.models.cache.database import SCHEMA_1_PREFIX
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import Reply
from pytest_evalbench.text import digest

_HEADERS_UNKNOWN = (
    "answers came from release 0.1's cache, which did not record headers: if a header now picks "
    "another model, use a new --eval-cache-tag, or do not resume"
)


def setup_key(model: Setup) -> str:
    """Returns the hash under which release 0.1 recorded this model's latest run."""
    return digest([model.url, model.name, model.system_prompt, model.config])


def reply_key(tag: str | None, setup: Setup, request: Request) -> str:
    """Returns the key that this request's reply has if release 0.1 stored it."""
    return SCHEMA_1_PREFIX + digest([tag, setup.role, setup.url, setup.name, request.content])


def upgraded(reply: Reply) -> Reply:
    """Returns the reply with its reasoning split off again: release 0.1 knew fewer marks of it."""
    text, reasoning = split_reasoning(reply.text, reply.cut_off)
    return replace(reply, text=text, reasoning=reply.reasoning or reasoning)


def warnings(model: Setup) -> list[str]:
    """Returns what to tell the user when this model's replies come from release 0.1."""
    if model.access and model.access.routing():
        return [_HEADERS_UNKNOWN]
    return []
