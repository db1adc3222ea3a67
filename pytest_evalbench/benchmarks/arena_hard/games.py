"""Arena-Hard's way of judging: two games for each prompt, with the sides swapped."""

from collections.abc import Sequence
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
_MIN_JUDGED_PERCENT = 90
_BY_POSITION = "the judge nearly always picks one position"

# Guesses at usual lengths, for the forecast.
_ANSWER_TOKENS = 400
_JUDGMENT_TOKENS = 550
_CHARACTERS_PER_TOKEN = 4

# For the check of the judge.
_USELESS_ANSWER = "I don't know."
_SIMPLE_PROMPT = "What is 12 times 12? Show how to work it out."
_SIMPLE_ANSWER = (
    "12 times 12 is 144. To work it out, split one factor into 10 and 2. Then 12 times 10 is 120, "
    "and 12 times 2 is 24. Adding the two parts gives 120 + 24 = 144. As a check, 144 divided by "
    "12 is 12 again."
)


class TwoGames(PairwiseBenchmark[ItemT]):
    """A benchmark whose judge compares each pair of answers twice, once in each order.

    A subclass's `load` must set `_judge_prompt`.
    """

    metric_names: ClassVar[Sequence[str]] = ("elo", "style_controlled")
    max_weight = 6  # two strong verdicts, of three battles each
    max_tokens = 4096
    _judge_prompt: JudgePrompt

    @property
    def judges_equal_answers(self) -> bool:
        """Whether two equal answers go to the judge. If not, they tie without a request."""
        return False

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": self.max_tokens}

    def forecast(self, item: ItemT) -> list[tuple[Role, float, float]]:
        prompt_tokens = len(item.prompt) / _CHARACTERS_PER_TOKEN
        answer_tokens: float = _ANSWER_TOKENS
        if item.reference:
            answer_tokens = len(item.reference) / _CHARACTERS_PER_TOKEN
        messages = self._judge_prompt.messages(item.prompt, "", "")
        length_without_answers = sum(len(message["content"]) for message in messages)
        judge_input_tokens = length_without_answers / _CHARACTERS_PER_TOKEN + 2 * answer_tokens
        game: tuple[Role, float, float] = ("judge", judge_input_tokens, _JUDGMENT_TOKENS)
        return [("model", prompt_tokens, answer_tokens), game, game]

    def pairwise_can_oppose(self, answer: str) -> bool:
        return answer.strip() not in ("", FAILED_REQUEST)

    async def pairwise_score(self, item: ItemT, answer: str, opposing: str, ask: Ask) -> ItemResult:
        properties: dict[str, Any]
        if answer.strip() == opposing.strip() and not self.judges_equal_answers:
            properties = {"verdicts": ["A=B", "A=B"], "equal_answers": True}
        else:
            verdicts = await self._play_both_games(ask, item.prompt, answer, opposing)
            properties = {"verdicts": verdicts}
        if not answer.strip():
            properties["empty_answer"] = True
        outcome = battles(properties["verdicts"])
        if outcome is None:
            reason = "the judge gave no verdict in either game"
            return ItemResult(item.id, "unreadable", reason=reason, properties=properties)
        score, weight = outcome
        return ItemResult(item.id, "scored", score, weight, properties=properties)

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        return rate_interval(sample)

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return False  # even if no game happens to be a tie

    def invalid(self, evaluated: Sequence[ItemResult]) -> str | None:
        games = sum(len(result.properties["verdicts"]) for result in evaluated)
        judged = sum(_verdict_count(result) for result in evaluated)
        if 100 * judged < _MIN_JUDGED_PERCENT * games:
            return f"only {judged} of {games} games have a verdict; it takes {_MIN_JUDGED_PERCENT}%"
        return None

    def stays_valid(self, evaluated: Sequence[ItemResult]) -> bool:
        if not evaluated:
            return False
        # Each verdict is 50% of its prompt's two games.
        judged_percents = [Observation(50 * _verdict_count(result)) for result in evaluated]
        return rate_interval(judged_percents).low >= _MIN_JUDGED_PERCENT

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        metrics = {"elo": tallies.elo(score), "style_controlled": style_controlled(evaluated)}
        all_games = [result.properties["verdicts"] for result in evaluated]
        notes = []
        equal_count = sum("equal_answers" in result.properties for result in evaluated)
        if equal_count:
            notes.append(f"{counted(equal_count, 'pair')} of equal answers tied without the judge")
        return Findings(
            metrics=metrics,
            battles=tallies.battle_counts(all_games),
            judge_health=tallies.judge_health(_games_sent_to_judge(evaluated)),
            warnings=_warnings(evaluated),
            notes=notes,
        )

    def doubt_judge(self, evaluated: Sequence[ItemResult]) -> Doubt | None:
        games = _games_sent_to_judge(evaluated)
        if tallies.judged_by_position(games):
            return Doubt(_BY_POSITION, strong=True)
        if tallies.seldom_decided(games):
            return Doubt("the judge nearly always ties, or picks one position")
        return None

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        """Returns whether the judge prefers a full answer to a useless one, in both positions."""
        for prompt, answer in _cases_for_check(evaluated):
            verdicts = await self._play_both_games(ask, prompt, answer, _USELESS_ANSWER)
            games_won = sum(margin > 0 for margin in model_margins(verdicts))
            if games_won == 2:
                return True
        return False

    async def _play_both_games(
        self, ask: Ask, prompt: str, answer: str, opposing: str
    ) -> list[str | None]:
        return await gather_all(
            self._play_game(ask, "Game 1: the model is B", prompt, opposing, answer),
            self._play_game(ask, "Game 2: the model is A", prompt, answer, opposing),
        )

    async def _play_game(
        self, ask: Ask, label: str, prompt: str, answer_a: str, answer_b: str
    ) -> str | None:
        """Returns the judge's verdict. A judge that gives no clear one is asked once to finish."""
        quotable = (prompt, answer_a, answer_b)
        messages = self._judge_prompt.messages(prompt, answer_a, answer_b)
        reply = await ask.judge(messages, label=label, is_final=clear_verdict)
        verdict = clear_verdict(reply.text, reply.cut_off, quotable)
        if verdict:
            return verdict
        messages.append({"role": "assistant", "content": reply.text or "..."})
        messages.append({"role": "user", "content": _FINISH})
        reply = await ask.judge(messages, label=label, is_final=clear_verdict, choices=_LABELS)
        return clear_verdict(reply.text, reply.cut_off, quotable)


def _cases_for_check(evaluated: Sequence[ItemResult]) -> list[tuple[str, str]]:
    """Returns up to two prompts with full answers, on which to check the judge.

    They are the run's longest references. One of those may itself be poor, so there is a second
    chance. That is the simple case only for want of a full answer, because a judge can fail on
    long texts alone.
    """
    cases = [(result.prompt or "", result.reference or "") for result in evaluated]
    cases.sort(key=lambda case: len(case[1]), reverse=True)
    if len(cases) >= 2:
        _, second_answer = cases[1]
        if len(second_answer) >= len(_SIMPLE_ANSWER):
            return cases[:2]
    return [*cases[:1], (_SIMPLE_PROMPT, _SIMPLE_ANSWER)]


def _verdict_count(result: ItemResult) -> int:
    return sum(1 for verdict in result.properties["verdicts"] if verdict)


def _games_sent_to_judge(evaluated: Sequence[ItemResult]) -> tallies.Games:
    """Returns the verdicts of each prompt, except those that tied for having equal answers."""
    games = []
    for result in evaluated:
        if "equal_answers" not in result.properties:
            games.append(result.properties.get("verdicts", (None, None)))
    return games


def _warnings(evaluated: Sequence[ItemResult]) -> list[str]:
    warnings = []
    empty_count = sum("empty_answer" in result.properties for result in evaluated)
    if empty_count:
        warnings.append(f"{counted(empty_count, 'empty answer')} judged like any other")
    cut_off_count = _count_cut_off_verdicts(evaluated)
    if cut_off_count:
        verdicts = counted(cut_off_count, "verdict")
        warnings.append(f"{verdicts} read from a reply that was cut off at max_tokens")
    games = _games_sent_to_judge(evaluated)
    if tallies.judged_by_position(games):
        warnings.append(f"{_BY_POSITION}, which pulls the score to 50")
    elif tallies.only_ties(games):
        warnings.append(
            "the judge ties every game: the answers are alike, or it cannot tell them apart"
        )
    return warnings


def _count_cut_off_verdicts(evaluated: Sequence[ItemResult]) -> int:
    count = 0
    for result in evaluated:
        for reply in result.replies:
            if reply.role == "judge" and reply.cut_off and clear_verdict(reply.text, cut_off=True):
                count += 1
    return count
