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
    title = "Your suite"
    pairs_by_content = True

    def __init__(self, settings: Settings, criteria: Path | None = None) -> None:
        super().__init__(settings)
        self._criteria = criteria

    def load(self, path: Path | None, store: DataStore) -> Dataset[Conversation]:
        assert path
        file = only_file(path)
        items = read_suite(file, needs_references=not self.settings.against)
        self._judge_prompt, source = judge_prompt(file, self._criteria)
        return Dataset(
            items,
            files=[file, source] if source else [file],
            protocol={"judge_prompt": digest(astuple(self._judge_prompt))},
            notes=[f"the judge goes by {source.name}"] if source else [],
            opponent="the suite's reference answers",
        )

    async def pairwise_answer(self, item: Conversation, ask: Ask) -> str:
        return (await ask.model(item.messages)).text
