"""Arena-Hard's way of judging: two games for each prompt, with the sides swapped."""

from collections.abc import Sequence
from functools import partial
from statistics import median
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.asking import USUAL_MAX_TOKENS
from pytest_evalbench.benchmarks.base import (
    Ask,
    Doubt,
    Findings,
    ItemT,
    PairwiseBenchmark,
    gather_all,
)
from pytest_evalbench.benchmarks.judging import tallies
from pytest_evalbench.benchmarks.judging.answer_files import FAILED_REQUEST
from pytest_evalbench.benchmarks.judging.judge_prompt import JudgePrompt
from pytest_evalbench.benchmarks.judging.one_game import play_game
from pytest_evalbench.benchmarks.judging.style import style_controlled
from pytest_evalbench.benchmarks.judging.trial import (
    Answered,
    Trial,
    built_in_trials,
    trials_from,
)
from pytest_evalbench.benchmarks.judging.verdicts import (
    battles,
    clear_verdict,
    model_margins,
)
from pytest_evalbench.records import ItemResult, Role
from pytest_evalbench.stats.intervals import Estimate, Observation, rate_interval
from pytest_evalbench.text import CHARACTERS_PER_TOKEN, counted

_MIN_JUDGED_PERCENT = 90
_BY_POSITION = "the judge nearly always picks one position"

# Guesses at usual lengths, for the forecast.
_ANSWER_TOKENS = 400
_JUDGMENT_TOKENS = 550

_SHARE_OF_TRIAL_TO_WIN = 7 / 8
_UNEVEN_LENGTH_RATIO = 2

# The properties of a prompt that was decided without the judge.
_EQUAL = "equal_answers"
_FORFEITED = "forfeited"


class TwoGames(PairwiseBenchmark[ItemT]):
    """A benchmark whose judge compares each pair of answers twice, once in each order.

    A subclass's `load` must set `_judge_prompt`.
    """

    metric_names: ClassVar[Sequence[str]] = ("elo", "style_controlled")
    max_weight = 6  # two strong verdicts, of three battles each
    max_tokens = USUAL_MAX_TOKENS
    judge_failure = "could not tell a prompt's own answer from a longer one to another prompt"
    _judge_prompt: JudgePrompt
    _spare_answers: Sequence[Answered] = ()  # for trying the judge after a run of few prompts

    @property
    def judges_every_answer(self) -> bool:
        """Whether equal and empty answers go to the judge. If not, they tie and lose unasked."""
        return False

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": self.max_tokens}

    def forecast(self, item: ItemT) -> list[tuple[Role, float, float]]:
        prompt_tokens = len(item.prompt) / CHARACTERS_PER_TOKEN
        answer_tokens: float = _ANSWER_TOKENS
        if item.reference:
            answer_tokens = len(item.reference) / CHARACTERS_PER_TOKEN
        messages = self._judge_prompt.messages(item.prompt, "", "")
        length_without_answers = sum(len(message["content"]) for message in messages)
        judge_input_tokens = length_without_answers / CHARACTERS_PER_TOKEN + 2 * answer_tokens
        game: tuple[Role, float, float] = ("judge", judge_input_tokens, _JUDGMENT_TOKENS)
        return [("model", prompt_tokens, answer_tokens), game, game]

    def pairwise_can_oppose(self, answer: str) -> bool:
        return answer.strip() not in ("", FAILED_REQUEST)

    async def pairwise_score(self, item: ItemT, answer: str, opposing: str, ask: Ask) -> ItemResult:
        properties: dict[str, Any]
        if answer.strip() == opposing.strip() and not self.judges_every_answer:
            properties = {"verdicts": ["A=B", "A=B"], _EQUAL: True}
        elif not answer.strip() and not self.judges_every_answer:
            properties = {"verdicts": ["A>>B", "B>>A"], _FORFEITED: True}
        else:
            verdicts = await self._play_both_games(ask, item.prompt, answer, opposing)
            properties = {"verdicts": verdicts}
        if not answer.strip():
            properties["empty_answer"] = True
        won = battles(properties["verdicts"])
        if won is None:
            reason = "the judge gave no verdict in either game"
            return ItemResult(item.id, "unreadable", reason=reason, properties=properties)
        score, weight = won
        return ItemResult(item.id, "scored", score, weight, properties=properties)

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        return rate_interval(sample)

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return False  # even if no game happens to be a tie

    def invalid(self, evaluated: Sequence[ItemResult]) -> str | None:
        sent = _sent_to_judge(evaluated)
        games = 2 * len(sent)
        judged = sum(_verdict_count(result) for result in sent)
        if 100 * judged < _MIN_JUDGED_PERCENT * games:
            return f"only {judged} of {games} games have a verdict; it takes {_MIN_JUDGED_PERCENT}%"
        return None

    def stays_valid(self, evaluated: Sequence[ItemResult]) -> bool:
        sent = _sent_to_judge(evaluated)
        if not sent:
            return bool(evaluated)
        # Each verdict is 50% of its prompt's two games.
        judged_percents = [Observation(50 * _verdict_count(result)) for result in sent]
        return rate_interval(judged_percents).low >= _MIN_JUDGED_PERCENT

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        metrics = {"elo": tallies.elo(score), "style_controlled": style_controlled(evaluated)}
        all_games = [result.properties["verdicts"] for result in evaluated]
        notes = []
        equal_count = sum(_EQUAL in result.properties for result in evaluated)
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
        return doubt_from_games(evaluated)

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        """Returns whether the judge nearly always prefers a prompt's own answer to a stray one."""
        answered = [Answered(r.prompt or "", r.reference or "", r.topic) for r in evaluated]
        trials = trials_from(answered) or trials_from([*self._spare_answers, *answered])
        margins = await self._play_trials(ask, trials or built_in_trials())
        if _won_nearly_all(margins):
            return True
        # If the opponent's answers are all useless, a sound judge ties them with stray ones.
        never_wrong = min(margins) >= 0
        if trials and never_wrong and not tallies.seldom_decided(_games_sent_to_judge(evaluated)):
            return _won_nearly_all(await self._play_trials(ask, built_in_trials()))
        return False

    async def _play_trials(self, ask: Ask, trials: Sequence[Trial]) -> list[int]:
        """Returns how far each game favours the prompt's own answer. No verdict counts against."""
        margins = []
        for verdicts in await gather_all(*(self._play_both_games(ask, *each) for each in trials)):
            margins += model_margins(verdicts)
            margins += [-1 for verdict in verdicts if verdict is None]
        return margins

    async def _play_both_games(
        self, ask: Ask, prompt: str, answer: str, opposing: str
    ) -> list[str | None]:
        judge = partial(ask.judge, is_final=clear_verdict)
        play = partial(play_game, judge, self._judge_prompt, prompt)
        return await gather_all(
            play("Game 1: the model is B", opposing, answer),
            play("Game 2: the model is A", answer, opposing),
        )


def doubt_from_games(evaluated: Sequence[ItemResult]) -> Doubt | None:
    """Returns a reason to suspect the judge that gave these verdicts, or `None`."""
    games = _games_sent_to_judge(evaluated)
    if tallies.judged_by_position(games):
        return Doubt(_BY_POSITION, strong=True)
    if tallies.seldom_decided(games):
        return Doubt("the judge nearly always ties, or picks one position")
    if tallies.agrees_like_a_coin(games):
        return Doubt("the judge's two games agree on only about half of the prompts, or fewer")
    if _lengths_are_uneven(_sent_to_judge(evaluated)):
        return Doubt("one side's answers are twice as long, which can sway the judge")
    return None


def _won_nearly_all(margins: Sequence[int]) -> bool:
    return sum(margin > 0 for margin in margins) >= _SHARE_OF_TRIAL_TO_WIN * len(margins)


def _lengths_are_uneven(judged: Sequence[ItemResult]) -> bool:
    ratios = []
    for result in judged:
        if result.output and result.reference:
            ratios.append(len(result.output.as_text()) / len(result.reference))
    return bool(ratios) and not 1 / _UNEVEN_LENGTH_RATIO < median(ratios) < _UNEVEN_LENGTH_RATIO


def _verdict_count(result: ItemResult) -> int:
    return sum(1 for verdict in result.properties["verdicts"] if verdict)


def _sent_to_judge(evaluated: Sequence[ItemResult]) -> list[ItemResult]:
    return [each for each in evaluated if each.properties.keys().isdisjoint((_EQUAL, _FORFEITED))]


def _games_sent_to_judge(evaluated: Sequence[ItemResult]) -> tallies.Games:
    return [each.properties.get("verdicts", (None, None)) for each in _sent_to_judge(evaluated)]


def _warnings(evaluated: Sequence[ItemResult]) -> list[str]:
    warnings = []
    empty_count = sum("empty_answer" in result.properties for result in evaluated)
    if any(_FORFEITED in result.properties for result in evaluated):
        warnings.append(f"{counted(empty_count, 'empty answer')} lost without the judge")
    elif empty_count:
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
