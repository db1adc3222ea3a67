"""Reads lm-evaluation-harness's `results_TIME.json`, and its `samples_TASK_TIME.jsonl`."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.logs.tasks import Figure, Log, Sample, Task, chosen_first, text_in
from pytest_evalbench.records import Reply

_TOOL = "lm-evaluation-harness"
_TIME = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?"
_RESULTS_NAME = re.compile(rf".*_({_TIME})\.json")  # --output_path can choose its first part
_SAMPLES_NAME = re.compile(rf"samples_.+_({_TIME})\.jsonl")


def log_of(file: Path) -> Path | None:
    """Returns the file of results to which a file belongs, if it is one of this tool's."""
    samples = _SAMPLES_NAME.fullmatch(file.name)
    if samples:
        results = next(file.parent.glob(f"*_{samples[1]}.json"), None)
        if results is None:
            raise UsageError(f"{file}: its results_{samples[1]}.json is missing; put it beside it")
        return results
    is_named_so = _RESULTS_NAME.fullmatch(file.name)
    return file if is_named_so or (file.suffix == ".json" and _starts_with_results(file)) else None


def _starts_with_results(file: Path) -> bool:
    with file.open("rb") as stream:
        start = stream.read(2000)
    return bool(re.match(rb'[^{]{0,9}\{\s*"results":\s*\{', start) and b'"alias"' in start)


def read(path: Path, metric: str | None) -> list[Log]:
    run = _Run(path, metric)
    content = run.content
    in_groups = {task for tasks in run.groups.values() for task in tasks}
    roots = [name for name in {**content["results"], **run.groups} if name not in in_groups]
    tasks = {task.name: task for root in roots for task in run.tasks_under(root)}
    log = Log(
        path,
        _TOOL,
        version=str(content.get("lm_eval_version") or content.get("git_hash") or "unknown"),
        model=content.get("model_name") or str(content["config"]["model"]),
        started=datetime.fromtimestamp(content["date"], UTC).isoformat(timespec="seconds"),
        tasks=list(tasks.values()),
        settings=[
            content["config"],
            [each.get("metadata") for each in content["configs"].values()],
        ],
        other_files=[run.samples_file(name) for name in content["configs"]],
    )
    return [log]


class _Run:
    def __init__(self, path: Path, metric: str | None) -> None:
        self.content = json.loads(path.read_bytes())
        self.groups = {
            name: tasks for name, tasks in self.content.get("group_subtasks", {}).items() if tasks
        }
        self._path = path
        self._metric = metric

    def tasks_under(self, name: str) -> Iterator[Task]:
        """Yields a task, a group that is scored as one, or else each member of the group."""
        figures = chosen_first(self._figures(name), self._metric)
        leaves = self._leaves(name)
        if name in self.groups and not (figures and self._is_pooled(name, figures[0])):
            for member in self.groups[name]:
                yield from self.tasks_under(member)
            return

        def samples() -> Iterator[Sample]:
            for leaf in leaves:
                yield from self._samples(leaf, figures[0].name, is_topic=name in self.groups)

        if name in self.groups:
            figures[0] = replace(self._figure(leaves[0], figures[0].name), value=figures[0].value)
        shots = sorted({self.content["n-shot"].get(leaf) or 0 for leaf in leaves})
        yield Task(
            name,
            figures,
            samples,
            examples=shots[0] if len(shots) == 1 else shots,
            available=sum(self._count(leaf, "original") or 0 for leaf in leaves),
            members=tuple(leaves),
        )

    def samples_file(self, task: str) -> Path:
        time = _RESULTS_NAME.fullmatch(self._path.name)
        if time:
            return self._path.with_name(f"samples_{task}_{time[1]}.jsonl")
        files = self._path.parent.glob("samples_*.jsonl")  # the file of results was renamed
        fitting = [f for f in files if re.fullmatch(rf"samples_{re.escape(task)}_{_TIME}", f.stem)]
        return (
            fitting[0] if len(fitting) == 1 else self._path.with_name(f"samples_{task}_TIME.jsonl")
        )

    def _leaves(self, name: str) -> list[str]:
        if name not in self.groups:
            return [name]
        return list(
            dict.fromkeys(leaf for each in self.groups[name] for leaf in self._leaves(each))
        )

    def _count(self, task: str, which: str) -> int | None:
        count: int | None = self.content.get("n-samples", {}).get(task, {}).get(which)
        return count

    def _count_in_file(self, task: str) -> int:
        return len({line["doc_id"] for line in self._lines(task)})

    def _figures(self, name: str) -> list[Figure]:
        keys = [key for key in self.content["results"].get(name, {}) if "," in key]
        return [self._figure(name, key) for key in keys if "_stderr," not in key]

    def _figure(self, name: str, key: str) -> Figure:
        metric = key.partition(",")[0]
        value = self.content["results"][name][key]
        declared = self.content["configs"].get(name, {}).get("metric_list") or ()
        aggregations = [each.get("aggregation") for each in declared if each["metric"] == metric]
        objection = None
        if (self.content.get("higher_is_better", {}).get(name) or {}).get(metric) is False:
            objection = "is better when it is lower"
        elif not isinstance(value, int | float):
            objection = "is not a number"
        is_mean = aggregations == ["mean"] or (
            metric in ("acc", "acc_norm") and not any(aggregations)
        )
        return Figure(key, value, (metric,), is_mean=is_mean, objection=objection)

    def _is_pooled(self, group: str, figure: Figure) -> bool:
        """Says whether a group is scored by the mean of all its items, on the wanted metric."""
        leaves = self._leaves(group)
        wanted = self._metric or ""
        of_leaves = [figure for leaf in leaves for figure in self._figures(leaf)]
        if not figure.is_called(wanted) and any(each.is_called(wanted) for each in of_leaves):
            return False
        scores = [self.content["results"][leaf].get(figure.name) for leaf in leaves]
        if figure.objection or not all(isinstance(score, int | float) for score in scores):
            return False
        sizes = [self._count(leaf, "effective") or self._count_in_file(leaf) for leaf in leaves]
        if math.isclose(fmean(scores, sizes), figure.value or 0, abs_tol=figure.rounding):
            return True
        of_members = [
            self.content["results"].get(m, {}).get(figure.name) for m in self.groups[group]
        ]
        for means in (scores, [mean for mean in of_members if mean is not None] or scores):
            if math.isclose(fmean(means), figure.value or 0, abs_tol=figure.rounding):
                return False
        raise UsageError(
            f"{self._path}: the tool reports {figure.value:.6g} for {figure.name} of {group}, "
            "which is the mean neither of its items nor of its tasks; run the tool again"
        )

    def _samples(self, task: str, key: str, is_topic: bool) -> Iterator[Sample]:
        metric, _, wanted_filter = key.partition(",")
        config = self.content["configs"][task]
        seen: set[int] = set()
        # Older releases name no filter, and write the lines of one filter after another's.
        filters = [each["name"] for each in config.get("filter_list") or ()] or [wanted_filter]
        times_seen: dict[int, int] = {}
        for line in self._lines(task):
            number = line["doc_id"]
            times_seen[number] = times_seen.get(number, -1) + 1
            own_filter = line.get("filter") or filters[min(times_seen[number], len(filters) - 1)]
            if own_filter != wanted_filter or number in seen:  # parallel processes can repeat one
                continue
            seen.add(number)
            if metric in line:  # a task can score only some of its items by a metric
                prompt, reference, reply = _exchange(line, config, metric)
                item_id = f"{task}/{number}" if is_topic else str(number)
                content = line.get("doc_hash") or _hash_of(line["doc"])
                topic = task if is_topic else None
                yield Sample(item_id, content, prompt, reference, reply, line[metric], topic=topic)
        expected = self._count(task, "effective")
        if expected and len(seen) < expected:
            raise UsageError(
                f"{self.samples_file(task)}: it has {len(seen)} of its {expected} samples, so it "
                "is cut off; copy it again, or run the tool again"
            )

    def _lines(self, task: str) -> Iterator[dict[str, Any]]:
        file = self.samples_file(task)
        if not file.is_file():
            raise UsageError(
                f"{self._path}: it has no samples, since {file.name} is not beside it; run lm-eval "
                "again with --log_samples"
            )
        with file.open("rb") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    if line.strip():
                        yield json.loads(line)
                except ValueError:
                    raise UsageError(
                        f"{file}, line {number}: it is cut off or damaged; copy it again, or run "
                        "the tool again"
                    ) from None


def _hash_of(doc: Any) -> str:
    """Returns the `doc_hash` that later releases write."""
    text = json.dumps(doc, indent=2, ensure_ascii=False)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _exchange(
    line: dict[str, Any], config: dict[str, Any], metric: str
) -> tuple[str, str, Reply | None]:
    """Returns an item's prompt, its right answer, and what the model gave."""
    arguments = line["arguments"]
    requests = (
        [list(each.values()) for each in arguments.values()]
        if isinstance(arguments, dict)
        else arguments
    )
    prompt = _question_in(requests[0][0], line["doc"], config)
    target = str(line["target"])
    if config.get("output_type", "generate_until") == "generate_until":
        texts = line["resps"][0]
        return prompt, target, Reply(texts[0] if texts and isinstance(texts[0], str) else "")
    if config["output_type"] != "multiple_choice":
        return prompt, target, None  # the model wrote nothing, and chose nothing

    # For mutual information, the tool asks for each option once more, without its context.
    requests = [request for request in requests if request[0]] or requests
    options = [
        str(request[1]).removeprefix(config.get("target_delimiter", " ")) for request in requests
    ]
    likelihoods = [float(each[0]) for each in line["filtered_resps"][: len(options)]]
    if metric in ("acc_norm", "acc_bytes"):
        lengths = [len(each.encode() if metric == "acc_bytes" else each) for each in options]
        likelihoods = [
            each / (length or 1) for each, length in zip(likelihoods, lengths, strict=True)
        ]
    if len(set(options)) == 1:  # the options are contexts for one ending, as in WinoGrande
        options = [f"{_question_in(each[0], line['doc'], config)}{each[1]}" for each in requests]
    elif not all(option in prompt for option in options):
        prompt += "\n\n" + "\n".join(f"- {option}" for option in options)
    if target.isdecimal() and int(target) < len(options):
        target = options[int(target)]
    return prompt, target, Reply(options[likelihoods.index(max(likelihoods))])


def _question_in(context: Any, doc: dict[str, Any], config: dict[str, Any]) -> str:
    """Leaves out the solved examples, which would be most of the result."""
    text = str(context[0] if isinstance(context, list) else context)
    if text.startswith('[{"role"'):
        said = [each for each in json.loads(text) if each["role"] == "user"]
        text = text_in(said[-1]["content"]) if said else text
    if not config.get("num_fewshot"):
        return text
    fields = [each.strip() for each in doc.values() if isinstance(each, str)]
    question = max((each for each in fields if each in text), key=len, default="")
    delimiter = config.get("fewshot_delimiter") or "\n\n"
    start = text.rfind(delimiter, 0, text.rfind(question)) if question else -1
    return text[start + len(delimiter) :] if start >= 0 else text
