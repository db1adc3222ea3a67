"""Arena-Hard's way of judging: two games for each prompt, with the sides swapped."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.arena_hard import tallies
from pytest_evalbench.benchmarks.arena_hard.data import FAILED_REQUEST
from pytest_evalbench.benchmarks.arena_hard.judge_prompt import JudgePrompt
from pytest_evalbench.benchmarks.arena_hard.style import style_controlled
from pytest_evalbench.benchmarks.arena_hard.verdicts import (
    MARGINS,
    battles,
    clear_verdict,
    model_margins,
)
from pytest_evalbench.benchmarks.base import (
    Ask,
    Doubt,
    Findings,
    ItemT,
    PairwiseBenchmark,
    gather_all,
)
from pytest_evalbench.results import ItemResult, Role
from pytest_evalbench.stats.intervals import Estimate, Observation, rate_interval
from pytest_evalbench.text import counted

_LABELS = [f"[[{verdict}]]" for verdict in MARGINS]
_FINISH = f"Finish your judgment now, and end it with exactly one of {', '.join(_LABELS)}."
_JUDGED_PERCENT = 90
_ANSWER_TOKENS, _JUDGMENT_TOKENS = 400, 550  # guesses at their usual lengths, for the forecast
_BY_POSITION = "the judge nearly always picks one position"
_USELESS = "I don't know."
_PLAIN_CASE = (
    "What is 12 times 12? Show how to work it out.",
    "12 times 12 is 144. To work it out, split one factor into 10 and 2. Then 12 times 10 is 120, "
    "and 12 times 2 is 24. Adding the two parts gives 120 + 24 = 144. As a check, 144 divided by "
    "12 is 12 again.",
)


class TwoGames(PairwiseBenchmark[ItemT]):
    """A subclass's `load` sets `_judge_prompt`."""

    metric_names: ClassVar[Sequence[str]] = ("elo", "style_controlled")
    max_weight = 6
    max_tokens = 4096
    _judge_prompt: JudgePrompt

    @property
    def judges_equal_answers(self) -> bool:
        return False

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": self.max_tokens}

    def forecast(self, item: ItemT) -> list[tuple[Role, float, float]]:
        answer = len(item.reference) / 4 if item.reference else _ANSWER_TOKENS
        messages = self._judge_prompt.messages(item.prompt, "", "")
        shown = sum(len(message["content"]) for message in messages) / 4 + 2 * answer
        game: tuple[Role, float, float] = ("judge", shown, _JUDGMENT_TOKENS)
        return [("model", len(item.prompt) / 4, answer), game, game]

    def pairwise_can_oppose(self, answer: str) -> bool:
        return answer.strip() not in ("", FAILED_REQUEST)

    async def pairwise_score(self, item: ItemT, answer: str, opposing: str, ask: Ask) -> ItemResult:
        properties: dict[str, Any]
        if answer.strip() == opposing.strip() and not self.judges_equal_answers:
            properties = {"verdicts": ["A=B", "A=B"], "equal_answers": True}
        else:
            properties = {"verdicts": await self._both_games(ask, item.prompt, answer, opposing)}
        if not answer.strip():
            properties["empty_answer"] = True
        if outcome := battles(properties["verdicts"]):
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
        counts = tallies.battle_counts([each.properties["verdicts"] for each in evaluated])
        health, warnings = tallies.judge_health(_played(evaluated)), list(_warnings(evaluated))
        equal = sum("equal_answers" in each.properties for each in evaluated)
        notes = [f"{counted(equal, 'pair')} of equal answers tied without the judge"] * bool(equal)
        return Findings(metrics, counts, health, warnings, notes)

    def doubt_judge(self, evaluated: Sequence[ItemResult]) -> Doubt | None:
        games = _played(evaluated)
        if tallies.judged_by_position(games):
            return Doubt(_BY_POSITION, strong=True)
        if tallies.seldom_decided(games):
            return Doubt("the judge nearly always ties, or picks one position")
        return None

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        """One of the run's answers may itself be poor, so there is a second chance.

        It is a plain case only for want of a full answer: a judge can fail on long texts alone.
        """
        fullest = sorted(evaluated, key=lambda each: len(each.reference or ""), reverse=True)
        cases = [(each.prompt or "", each.reference or "") for each in fullest[:2]]
        if len(cases) < 2 or len(cases[1][1]) < len(_PLAIN_CASE[1]):
            cases[1:] = [_PLAIN_CASE]
        for prompt, answer in cases:
            verdicts = await self._both_games(ask, prompt, answer, _USELESS)
            if sum(margin > 0 for margin in model_margins(verdicts)) == 2:
                return True
        return False

    async def _both_games(self, ask: Ask, prompt: str, ours: str, theirs: str) -> list[str | None]:
        return await gather_all(
            self._play(ask, "Game 1: the model is B", prompt, theirs, ours),
            self._play(ask, "Game 2: the model is A", prompt, ours, theirs),
        )

    async def _play(self, ask: Ask, label: str, prompt: str, a: str, b: str) -> str | None:
        messages = self._judge_prompt.messages(prompt, a, b)
        reply = await ask.judge(messages, label=label, is_final=clear_verdict)
        if verdict := clear_verdict(reply.text, reply.cut_off, (prompt, a, b)):
            return verdict
        messages.append({"role": "assistant", "content": reply.text or "..."})
        messages.append({"role": "user", "content": _FINISH})
        reply = await ask.judge(messages, label=label, is_final=clear_verdict, choices=_LABELS)
        return clear_verdict(reply.text, reply.cut_off, (prompt, a, b))


def _played(evaluated: Sequence[ItemResult]) -> tallies.Games:
    judged = (each.properties for each in evaluated if "equal_answers" not in each.properties)
    return [properties.get("verdicts", (None, None)) for properties in judged]


def _warnings(evaluated: Sequence[ItemResult]) -> Iterator[str]:
    if empty := sum("empty_answer" in each.properties for each in evaluated):
        yield f"{counted(empty, 'empty answer')} judged like any other"
    cut_off = [reply for each in evaluated for reply in each.replies if reply.cut_off]
    judgments = [reply.text for reply in cut_off if reply.role == "judge"]
    if early := sum(bool(clear_verdict(text, cut_off=True)) for text in judgments):
        yield f"{counted(early, 'verdict')} read from a reply that was cut off at max_tokens"
    if tallies.judged_by_position(games := _played(evaluated)):
        yield f"{_BY_POSITION}, which pulls the score to 50"
    elif tallies.only_ties(games):
        yield "the judge ties every game: the answers are alike, or it cannot tell them apart"
