"""Arena-Hard (Li et al., arXiv 2406.11939): a judge compares each answer with a baseline's."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.arena_hard import tallies
from pytest_evalbench.benchmarks.arena_hard.data import locate, read_prompts
from pytest_evalbench.benchmarks.arena_hard.judge_prompt import JudgePrompt
from pytest_evalbench.benchmarks.arena_hard.style import style_controlled
from pytest_evalbench.benchmarks.arena_hard.verdicts import MARGINS, battles, read_verdict
from pytest_evalbench.benchmarks.base import (
    Ask,
    Benchmark,
    Dataset,
    Findings,
    Item,
    fingerprint,
    observations,
)
from pytest_evalbench.datasets import DataStore
from pytest_evalbench.datasets.store import manifest
from pytest_evalbench.results import ItemResult, Metric, Role
from pytest_evalbench.stats.intervals import Estimate, Observation, rate_interval
from pytest_evalbench.text import counted

_JUDGE_CONFIG = "arena-hard-v0.1/judge_config.yaml"
_LABELS = [f"[[{verdict}]]" for verdict in MARGINS]
_FINISH = f"Finish your judgment now, and end it with exactly one of {', '.join(_LABELS)}."
_JUDGED_PERCENT = 90
_JUDGMENT_TOKENS = 550  # a guess at the judge's usual length, for the cost forecast


class ArenaHard(Benchmark[Item]):
    title = "Arena-Hard v0.1"
    official_files: ClassVar[Sequence[str]] = (
        "arena-hard-v0.1/question.jsonl",
        "arena-hard-v0.1/model_answer/gpt-4-0314.jsonl",
        _JUDGE_CONFIG,
    )
    official_judge = "gpt-4-1106-preview"
    metric_names: ClassVar[Sequence[str]] = ("elo", "style_controlled")
    max_weight = 6
    max_tokens = 4096
    category: ClassVar[str | None] = None
    scored_topics: ClassVar[Sequence[str]] = ()

    def load(self, path: Path | None, store: DataStore) -> Dataset[Item]:
        questions_name, answers_name, _ = self.official_files
        if path:
            questions, answers = locate(path, Path(answers_name).name)
        else:
            questions, answers = store.file(questions_name), store.file(answers_name)
        dataset = read_prompts(questions, answers, self.category)
        config = questions.with_name("judge_config.yaml")
        if not (path and config.is_file()):
            config = store.file(_JUDGE_CONFIG)
        self._judge_prompt = JudgePrompt.read(config)
        digest = fingerprint(astuple(self._judge_prompt))
        official = digest == manifest()["fingerprints"]["judge_prompt"]
        return replace(
            dataset,
            files=[*dataset.files, config],
            protocol={"judge_prompt": digest},
            deviations=[] if official else ["the judge prompt is not the official one"],
        )

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": self.max_tokens}

    def forecast(self, item: Item) -> list[tuple[Role, float, float]]:
        messages = self._judge_prompt.messages(item.prompt, item.reference, item.reference)
        shown = sum(len(message["content"]) for message in messages) / 4
        game: tuple[Role, float, float] = ("judge", shown, _JUDGMENT_TOKENS)
        return [("model", len(item.prompt) / 4, len(item.reference) / 4), game, game]

    async def evaluate(self, item: Item, ask: Ask) -> ItemResult:
        answer = (await ask.model(item.prompt)).text
        # When one game fails, the other is still seen through: it is paid for, and gets cached.
        verdicts = await asyncio.gather(
            self._play(ask, "Game 1: the model is B", item.prompt, item.reference, answer),
            self._play(ask, "Game 2: the model is A", item.prompt, answer, item.reference),
            return_exceptions=True,
        )
        given: list[str | None] = []
        for verdict in verdicts:
            if isinstance(verdict, BaseException):
                raise verdict
            given.append(verdict)
        properties: dict[str, Any] = {"verdicts": given}
        if not answer.strip():
            properties["empty_answer"] = True
        if outcome := battles(given):
            return ItemResult(item.id, "scored", *outcome, properties=properties)
        reason = "the judge gave no verdict in either game"
        return ItemResult(item.id, "unreadable", reason=reason, properties=properties)

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        return rate_interval(sample)

    def invalid(self, evaluated: Sequence[ItemResult]) -> str | None:
        games = [verdict for each in evaluated for verdict in each.properties["verdicts"]]
        judged = sum(map(bool, games))
        if 100 * judged < _JUDGED_PERCENT * len(games):
            return (
                f"only {judged} of {len(games)} games have a verdict; it takes {_JUDGED_PERCENT}%"
            )
        return None

    def stays_valid(self, evaluated: Sequence[ItemResult]) -> bool:
        judged = [Observation(50 * sum(map(bool, e.properties["verdicts"]))) for e in evaluated]
        return bool(judged) and rate_interval(judged).low >= _JUDGED_PERCENT

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        metrics = {"elo": tallies.elo(score), "style_controlled": style_controlled(evaluated)}
        for topic in self.scored_topics:
            sample = observations(e for e in evaluated if e.properties.get("topic") == topic)
            unscored = Metric(topic, reason="no prompt of this topic was scored")
            metrics[topic] = Metric(topic, *rate_interval(sample)) if sample else unscored
        games = [each.properties["verdicts"] for each in evaluated]
        warnings = list(_warnings(evaluated, games))
        return Findings(
            metrics, tallies.battle_counts(games), tallies.judge_health(games), warnings
        )

    async def _play(self, ask: Ask, label: str, prompt: str, a: str, b: str) -> str | None:
        messages = self._judge_prompt.messages(prompt, a, b)
        reply = await ask.judge(messages, label=label, is_final=read_verdict)
        if verdict := read_verdict(reply.text):
            return verdict
        messages.append({"role": "assistant", "content": reply.text or "..."})
        messages.append({"role": "user", "content": _FINISH})
        reply = await ask.judge(messages, label=label, is_final=read_verdict, choices=_LABELS)
        return read_verdict(reply.text)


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


def _warnings(evaluated: Sequence[ItemResult], games: tallies.Games) -> Iterator[str]:
    if empty := sum("empty_answer" in each.properties for each in evaluated):
        yield f"{counted(empty, 'empty answer')} judged like any other"
    cut_off = [r for each in evaluated for r in each.replies if r.finish_reason == "length"]
    if answers := sum(reply.role == "model" for reply in cut_off):
        yield f"{counted(answers, 'answer')} cut off at max_tokens, and judged so"
    if early := sum(reply.role == "judge" and bool(read_verdict(reply.text)) for reply in cut_off):
        yield f"{counted(early, 'verdict')} read from a reply that was cut off at max_tokens"
    if tallies.judged_by_position(games):
        yield "the judge nearly always picks one position, which pulls the score to 50"
