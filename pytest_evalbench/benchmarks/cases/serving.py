"""The cases that ship with the package. They test an inference server, and not a model's wit."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Ask, Dataset
from pytest_evalbench.benchmarks.cases import Cases
from pytest_evalbench.benchmarks.cases.data import Case
from pytest_evalbench.datasets import DataStore
from pytest_evalbench.datasets.store import BUNDLED
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.endpoint.wire import ONLY_REASONING
from pytest_evalbench.records import Check, ItemResult, Role
from pytest_evalbench.records.item import FEATURE
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import one_line

_TEMPLATE = "Look at the chat template, which must be the model's own, and at its stop tokens"
_ADVICE = {
    "stopping": _TEMPLATE,
    "turns": _TEMPLATE,
    "json": _TEMPLATE,
    "unicode": "Look at the tokenizer, at how the server decodes text, and at the chat template",
    "tools": "Look at the server's parser of tool calls, and whether the chat template has tools",
    "long context": "Look at the server's context size; one request needs up to 7,000 tokens",
}
_REASONING_PARSER = (
    "Look at the server's reasoning parser, such as vLLM's --reasoning-parser or llama.cpp's "
    "--reasoning-format"
)
# What a sound server may lack, by the topic that tests it.
_FEATURES = {
    "parallel calls": "parallel tool calls",
    "response_format": "response_format with a schema",
    "tool_choice": "tool_choice",
    "stop": "the parameter stop",
    "streamed calls": "streamed tool calls",
}


class Serving(Cases):
    title = "A check of the server"
    cap_rises = "for reasoning"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, "serving")

    def load(self, path: Path | None, store: DataStore) -> Dataset[Case]:
        dataset = super().load(path or BUNDLED / "serving/cases.jsonl", store)
        return replace(dataset, advice=_ADVICE, tests_the_server=True)

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": 200}  # a broken server may never stop

    async def evaluate(self, item: Case, ask: Ask) -> ItemResult:
        reply = await item.send(ask, **_parameters_of(item))
        if reply.reasoning_in_text:
            problem = "the server's reasoning parser left reasoning, or its marks, in the reply"
            check = Check("reasoning_is_parsed", False, problem)
            return ItemResult(item.id, "scored", 0, checks=(check,), advice=_REASONING_PARSER)
        if item.topic == "stop" and reply.reasoning and not (reply.text or reply.cut_off):
            return _stopped_while_reasoning(item)
        return _naming_its_feature(item, await self.grade(item, reply, ask), "ignores")

    def result_of_fault(self, item: Case, fault: Fault) -> ItemResult | None:
        if item.topic == "stop" and fault.cause == ONLY_REASONING.cause:
            return _stopped_while_reasoning(item)
        if item.topic not in _FEATURES or fault.kind != "rejected":
            return None
        refusal = Check("accepted", False, one_line(fault.what))
        return _naming_its_feature(
            item, ItemResult(item.id, "scored", 0, checks=(refusal,)), "refuses"
        )


def _parameters_of(case: Case) -> dict[str, Any]:
    if case.topic == "response_format" and "json_schema" in case.reference:
        schema = {"name": "answer", "strict": True, "schema": case.reference["json_schema"]}
        return {"response_format": {"type": "json_schema", "json_schema": schema}}
    by_topic: dict[str | None, dict[str, Any]] = {
        "tool_choice": {"tool_choice": "required"},
        "stop": {"stop": ["daisy"]},
        "streamed calls": {"stream": True},
    }
    return by_topic.get(case.topic, {})


def _stopped_while_reasoning(case: Case) -> ItemResult:
    """A model that reasons is likely to write the stop string there first."""
    check = Check("stops", True, "the server stopped it within its reasoning")
    return ItemResult(case.id, "scored", 100, checks=(check,))


def _naming_its_feature(case: Case, result: ItemResult, verb: str) -> ItemResult:
    feature = _FEATURES.get(case.topic or "")
    if not (feature and result.failed):
        return result
    cause = f"the server {verb} {feature}"
    checks = [
        check if check.passed else replace(check, reason=f"{cause}: {check.reason}")
        for check in result.checks
    ]
    advice = f"Look at whether the server, with this model, has {feature}"
    return replace(result, checks=tuple(checks), properties={FEATURE: feature}, advice=advice)
