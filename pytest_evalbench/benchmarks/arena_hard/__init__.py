"""Arena-Hard (Li et al., arXiv 2406.11939): a judge compares each answer with a fixed model's."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import ClassVar

from pytest_evalbench.benchmarks.arena_hard.data import find_data_files, read_prompts
from pytest_evalbench.benchmarks.base import Dataset, Findings, Item, observations
from pytest_evalbench.benchmarks.judging.judge_prompt import CONFIG_NAME, JudgePrompt
from pytest_evalbench.benchmarks.judging.trial import Answered
from pytest_evalbench.benchmarks.judging.two_games import TwoGames
from pytest_evalbench.datasets import DataStore
from pytest_evalbench.datasets.store import STARTER, manifest
from pytest_evalbench.records import ItemResult, Metric
from pytest_evalbench.stats.intervals import Estimate, rate_interval
from pytest_evalbench.text import digest

_JUDGE_CONFIG = f"arena-hard-v0.1/{CONFIG_NAME}"


class ArenaHard(TwoGames[Item]):
    """Scores the model's win rate against stored answers to hard prompts."""

    title = "Arena-Hard v0.1"
    official_files: ClassVar[Sequence[str]] = (
        "arena-hard-v0.1/question.jsonl",
        "arena-hard-v0.1/model_answer/gpt-4-0314.jsonl",
        _JUDGE_CONFIG,
    )
    official_judge: ClassVar[str | None] = "gpt-4-1106-preview"
    category: ClassVar[str | None] = None  # prompts of other categories are left out
    scored_topics: ClassVar[Sequence[str]] = ()  # each gets a win rate of its own

    @property
    def judges_every_answer(self) -> bool:
        return not self.settings.against  # as the official protocol does

    def load(self, path: Path | None, store: DataStore) -> Dataset[Item]:
        questions_name, answers_name, _ = self.official_files
        if path:
            questions, answers = find_data_files(path, Path(answers_name).name)
        else:
            questions, answers = store.file(questions_name), store.file(answers_name)
        needs_answers = not self.settings.against
        dataset = read_prompts(questions, answers, self.category, needs_answers)

        self._spare_answers = [
            Answered(i.prompt, i.reference or "", i.topic) for i in dataset.items
        ]

        config = questions.with_name(CONFIG_NAME)
        user_has_config = path is not None and config.is_file()
        if not user_has_config:
            config = store.file(_JUDGE_CONFIG)
        self._judge_prompt = JudgePrompt.read(config)
        prompt_hash = digest(astuple(self._judge_prompt))
        deviations = []
        if prompt_hash != manifest()["fingerprints"]["judge_prompt"]:
            deviations.append("the judge prompt is not the official one")

        opponent = dataset.opponent
        if questions.is_relative_to(STARTER):
            opponent = "the starter set's answers"
        return replace(
            dataset,
            files=[*dataset.files, config],
            protocol={"judge_prompt": prompt_hash},
            deviations=deviations,
            opponent=opponent,
        )

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        findings = super().findings(evaluated, score)
        for topic in self.scored_topics:
            findings.metrics[topic] = _topic_win_rate(evaluated, topic)
        return findings


class ArenaHardV2(ArenaHard):
    title = "Arena-Hard v2.0"
    official_files = (
        "arena-hard-v2.0/question.jsonl",
        "arena-hard-v2.0/model_answer/o3-mini-2025-01-31.jsonl",
        _JUDGE_CONFIG,
    )
    official_judge = "gpt-4.1"
    scored_topics = ("coding", "math")
    metric_names = (*ArenaHard.metric_names, *scored_topics)
    max_tokens = 16000
    category = "hard_prompt"


def _topic_win_rate(evaluated: Sequence[ItemResult], topic: str) -> Metric:
    sample = observations(result for result in evaluated if result.topic == topic)
    if not sample:
        return Metric(topic, reason="no prompt of this topic was scored")
    return Metric(topic, *rate_interval(sample))
