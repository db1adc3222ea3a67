"""The cases that ship with the package. They test an inference server, and not a model's wit."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Dataset
from pytest_evalbench.benchmarks.cases import Cases
from pytest_evalbench.benchmarks.cases.data import Case
from pytest_evalbench.datasets import DataStore
from pytest_evalbench.datasets.store import BUNDLED
from pytest_evalbench.records import Role
from pytest_evalbench.settings import Settings

_TEMPLATE = "Look at the chat template, which must be the model's own, and at its stop tokens"
_ADVICE = {
    "stopping": _TEMPLATE,
    "turns": _TEMPLATE,
    "json": _TEMPLATE,
    "unicode": "Look at the tokenizer, at how the server decodes text, and at the chat template",
    "tools": "Look at the server's parser of tool calls, and whether the chat template has tools",
    "long context": "Look at the server's context size; one request needs up to 7,000 tokens",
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
