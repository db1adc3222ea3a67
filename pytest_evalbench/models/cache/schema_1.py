"""How release 0.1 named what it stored. Its keys are hashes, so each is migrated when it is met."""

from dataclasses import replace

from pytest_evalbench.models.base import Request
from pytest_evalbench.models.cache.database import SCHEMA_1_PREFIX
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import Reply
from pytest_evalbench.text import digest

_HEADERS_UNKNOWN = (
    "answers came from release 0.1's cache, which did not record headers: if a header now picks "
    "another model, use a new --eval-cache-tag, or do not resume"
)


def setup_key(model: Setup) -> str:
    return digest([model.url, model.name, model.system_prompt, model.config])


def reply_key(tag: str | None, setup: Setup, request: Request) -> str:
    return SCHEMA_1_PREFIX + digest([tag, setup.role, setup.url, setup.name, request.content])


def upgraded(reply: Reply) -> Reply:
    """That release knew fewer marks of reasoning."""
    text, reasoning = split_reasoning(reply.text, reply.cut_off)
    return replace(reply, text=text, reasoning=reply.reasoning or reasoning)


def warnings(model: Setup) -> list[str]:
    return [_HEADERS_UNKNOWN] if model.access and model.access.routing() else []
