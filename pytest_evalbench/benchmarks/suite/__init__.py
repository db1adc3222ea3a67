"""A suite: the user's own prompts, judged as Arena-Hard's are."""

from dataclasses import astuple
from pathlib import Path

from pytest_evalbench.benchmarks.arena_hard.games import TwoGames
from pytest_evalbench.benchmarks.base import Ask, Dataset
from pytest_evalbench.benchmarks.suite.criteria import judge_prompt
from pytest_evalbench.benchmarks.suite.data import Conversation, read_suite
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import digest


class Suite(TwoGames[Conversation]):
    """Judges the model's answers to the prompts in a user's file."""

    title = "Your suite"
    pairs_by_content = True

    def __init__(self, settings: Settings, criteria: Path | None = None) -> None:
        super().__init__(settings)
        self._criteria = criteria

    def load(self, path: Path | None, store: DataStore) -> Dataset[Conversation]:
        assert path
        file = only_file(path)
        items = read_suite(file, needs_references=not self.settings.against)
        self._judge_prompt, prompt_file = judge_prompt(file, self._criteria)
        files = [file]
        notes = []
        if prompt_file:
            files.append(prompt_file)
            notes.append(f"the judge goes by {prompt_file.name}")
        return Dataset(
            items,
            files=files,
            protocol={"judge_prompt": digest(astuple(self._judge_prompt))},
            notes=notes,
            opponent="the suite's reference answers",
        )

    async def pairwise_answer(self, item: Conversation, ask: Ask) -> str:
        reply = await ask.model(item.messages)
        return reply.text
