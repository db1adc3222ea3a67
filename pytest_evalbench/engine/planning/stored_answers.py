"""Reads the file of `--model=FILE`, whose answers stand in for the model's replies."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.benchmarks.conversations import Conversation
from pytest_evalbench.benchmarks.judging.answer_files import read_model_answers
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.base import Fault, Request
from pytest_evalbench.models.messages import text_of, transcript
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.records import BenchmarkResult, ItemResult, Reply
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import answers_path, with_answers
from pytest_evalbench.settings.command import short_path


@dataclass(repr=False)
class StoredAnswers:
    """The stored answers for one benchmark."""

    path: Path
    label: str
    before: BenchmarkResult  # the run that gave them
    _by_id: dict[str, ItemResult] = field(init=False)
    _by_prompt: dict[str | None, ItemResult] = field(init=False)

    def __post_init__(self) -> None:
        answered = [item for item in self.before.items if item.replies_of("model")]
        self._by_id = {item.id: item for item in answered}
        self._by_prompt = {item.prompt: item for item in answered}

    def repeats(self, except_for: Container[str]) -> int:
        """Returns how often the run asked each of its items."""
        numbers = [1]
        for item in self.before.items:
            if item.id not in except_for:
                numbers += [len(item.samples), *(reply.repeat or 1 for reply in item.replies)]
        return max(numbers)

    def reply(self, item: Item, request: Request, label: str, earlier: int, asked: str) -> Reply:
        """Returns an item's next stored reply with this label, or raises a `Fault`.

        `request` is the item's first. `earlier` says how many such replies the item has had, and
        `asked` is the hash of the request that is to be answered.
        """
        stored = self._find(item, request)
        fitting = []
        for reply in stored.replies_of("model") if stored else []:
            if (reply.repeat or 1) == request.repeat and reply.own_label == label:
                fitting.append(replace(reply, repeat=None))
        if earlier >= len(fitting) or fitting[earlier].lost_its_calls:
            cause = f"{short_path(self.path)} has no answer to this item"
            raise Fault(
                "rejected", cause, advice="Use the data and the options that it was made with"
            )

        reply = fitting[earlier]
        if reply.asked not in (None, asked):
            cause = f"{short_path(self.path)} has an answer to another request than this one"
            raise Fault(
                "rejected", cause, advice="Ask the model itself, and store its answers anew"
            )
        text, reasoning = split_reasoning(reply.text, reply.cut_off)
        return replace(reply, text=text, reasoning=reply.reasoning or reasoning, latency=None)

    def _find(self, item: Item, request: Request) -> ItemResult | None:
        # A result records the item's prompt, or else what its benchmark sent in its place.
        tools = request.parameters.get("tools")
        prompts = [item.prompt, transcript(request.messages), transcript(request.messages, tools)]
        if not isinstance(item, Conversation):
            prompts += [text_of(each) for each in request.messages if each["role"] == "user"]
        same_id = self._by_id.get(item.id)
        if same_id and (same_id.prompt is None or same_id.prompt in prompts):
            return same_id
        return self._by_prompt.get(item.prompt)


@dataclass(frozen=True, repr=False)
class AnswersFile:
    path: Path
    result: Result

    @classmethod
    def read(cls, path: Path) -> "AnswersFile":
        """Raises `UsageError` if the file cannot be read, or holds no answers."""
        if path.name.endswith(".answers.jsonl"):
            baseline = path.name.removesuffix(".answers.jsonl") + ".json"
            if path.with_name(baseline).is_file():
                raise UsageError(f"--model: name the baseline, {baseline}, and not its answers")
        try:
            if path.suffix.lower() == ".jsonl":
                return cls(path, _as_result(*read_model_answers(path)))
            file = cls(path, with_answers(Result.load(path), path))
        except UsageError as error:
            raise UsageError(f"--model: {error}") from None
        if not file.answered_benchmarks:
            beside = answers_path(path).name
            raise UsageError(f"--model: {path} has no answers; a baseline's belong in {beside}")
        return file

    @property
    def answered_benchmarks(self) -> dict[str, BenchmarkResult]:
        benchmarks = self.result.benchmarks.items()
        return {name: each for name, each in benchmarks if any(i.replies for i in each.items)}

    def answers_for(self, name: str) -> StoredAnswers:
        """Returns a benchmark's answers. One that has a new name may take any in the file."""
        before = self.answered_benchmarks.get(name)
        if before is None:
            items: list[ItemResult] = []
            for benchmark in self.result.benchmarks.values():
                items += benchmark.items
            before = BenchmarkResult(items=tuple(items))
        return StoredAnswers(self.path, self.result.label, before)


def _as_result(model: str, answers: Sequence[ItemResult]) -> Result:
    benchmarks = {"arena_hard": BenchmarkResult(items=tuple(answers))}
    return Result(model=model, passed=False, benchmarks=benchmarks)
