"""A suite: the user's own prompts, judged as Arena-Hard's are."""

from dataclasses import astuple
from pathlib import Path

from pytest_evalbench.benchmarks.base import Ask, Dataset
from pytest_evalbench.benchmarks.conversations import PROMPT_COLUMNS, Conversation
from pytest_evalbench.benchmarks.judging.criteria import judge_prompt
from pytest_evalbench.benchmarks.judging.trial import Answered
from pytest_evalbench.benchmarks.judging.two_games import TwoGames
from pytest_evalbench.benchmarks.suite.data import COLUMNS, read_suite
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import digest


class Suite(TwoGames[Conversation]):
    """Judges the model's answers to the prompts in a user's file."""

    title = "Your suite"
    pairs_by_content = True

    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(settings)
        self._name = name

    def load(self, path: Path | None, store: DataStore) -> Dataset[Conversation]:
        assert path
        renames = self.settings.column.get(self._name, {})
        file = UserFile(only_file(path), self._name, renames, [PROMPT_COLUMNS], COLUMNS)
        items = read_suite(file, needs_references=not self.settings.against)
        self._spare_answers = [Answered(i.prompt, i.reference or "", i.topic) for i in items]
        criteria = self.settings.criteria.get(self._name)
        self._judge_prompt, prompt_file = judge_prompt(file.path, criteria)
        files = [file.path]
        notes = []
        if prompt_file:
            files.append(prompt_file)
            notes.append(f"the judge goes by {prompt_file.name}")
        return Dataset(
            items,
            files=files,
            protocol={"judge_prompt": digest(astuple(self._judge_prompt))},
            notes=notes,
            warnings=file.warnings(),
            opponent="the suite's reference answers",
        )

    async def pairwise_answer(self, item: Conversation, ask: Ask) -> str:
        reply = await item.send(ask)
        return reply.output.as_text()
