"""Asks for the starts of short replies, by which an endpoint can be told from an earlier one.

`decision/sameness/` has the rule that compares them.
"""

from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset
from pytest_evalbench.benchmarks.conversations import (
    COMMON_COLUMNS,
    PROMPT_COLUMNS,
    Conversation,
    read_conversations,
)
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.datasets.store import BUNDLED
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.errors import UsageError
from pytest_evalbench.records import ItemResult, Role
from pytest_evalbench.text import CHARACTERS_PER_TOKEN

NAME = "same_model"
_CAP = 32


class SameModel(Benchmark[Conversation]):
    title = "Same model"
    needs_judge = False
    compares_replies = True
    cap_rises = "never"

    def load(self, path: Path | None, store: DataStore) -> Dataset[Conversation]:
        if not (self.settings.baseline or self.settings.against):
            raise UsageError(
                f"--eval-datasets: {NAME} needs --eval-baseline or --eval-against; to store the "
                "first run, add --eval-baseline=before.json --eval-update-baseline"
            )
        source = only_file(path) if path else BUNDLED / "same-model/prompts.jsonl"
        file = UserFile(source, NAME, {}, [PROMPT_COLUMNS], COMMON_COLUMNS)
        return Dataset([row.conversation for row in read_conversations(file)], [file.path])

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": _CAP, "logprobs": True, "top_logprobs": 5}

    def forecast(self, item: Conversation) -> list[tuple[Role, float, float]]:
        request: tuple[Role, float, float] = (
            "model",
            len(item.prompt) / CHARACTERS_PER_TOKEN,
            _CAP,
        )
        return [request] * (2 if self.settings.update_baseline else 1)

    async def evaluate(self, item: Conversation, ask: Ask) -> ItemResult:
        await item.send(ask)
        # How far the reference is from itself shows how much the server's own noise is.
        if self.settings.update_baseline or ask.role == "against":
            await item.send(ask, attempt=2)
        return ItemResult(item.id, "scored", 100)
