"""Reads a run of EvalScope: `reports/MODEL/DATASET.json`, and the samples under `reviews/MODEL`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.logs.tasks import Figure, Log, Sample, Task, chosen_first, text_in
from pytest_evalbench.records import Reply

_SCHEMA = 2
_ROUNDING = 2e-4  # it rounds to four places for each subset, each category and the whole
_FOLDERS = {"reports": ".json", "reviews": ".jsonl"}
_HAS_A_SCORE = ("success", "fallback", "degraded")


def log_of(file: Path) -> Path | None:
    """Returns the run's folder of reports for a model, which need not exist."""
    model = file.absolute().parent
    if _FOLDERS.get(model.parent.name) != file.suffix:
        return None
    run = model.parent.parent
    is_a_run = (
        (run / "configs").is_dir() or (run / "reviews").is_dir() or (run / "predictions").is_dir()
    )
    return _shortest(run / "reports" / model.name) if is_a_run else None


def _shortest(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def read(reports: Path, metric: str | None) -> list[Log]:
    import yaml  # it is slow to import

    run = reports.parent.parent
    reviews = run / "reviews" / reports.name
    config: dict[str, Any] = {}
    for file in sorted(run.glob("configs/task_config*.yaml")):
        with suppress(yaml.YAMLError):  # it is only needed for what the reports do not say
            config = yaml.safe_load(file.read_bytes())
    version = str(config.get("evalscope_version", "unknown"))

    files = sorted(reports.glob("*.json"))
    tasks = [_task(file, reviews, config, metric, version) for file in files]
    unreported = [
        name for name in config.get("datasets") or () if not (reports / f"{name}.json").exists()
    ]
    for name in unreported:
        tasks += _unfinished_task(name, reviews, config)
    if not tasks:
        raise UsageError(f"{run}: it has no report and no samples; let EvalScope finish its run")
    log = Log(
        reports,
        "EvalScope",
        version,
        model=reports.name,
        started=_started(run),
        tasks=tasks,
        settings=config,
        unfinished=f"EvalScope wrote no report on {unreported[0]}" if unreported else None,
        other_files=[*files, *reviews.glob("*.jsonl")],
    )
    return [log]


def _started(run: Path) -> str:
    """A run's folder is named by the local time, unless the user turned that off."""
    try:
        time = datetime.strptime(run.absolute().name, "%Y%m%d_%H%M%S")
    except ValueError:
        time = datetime.fromtimestamp(run.stat().st_mtime)
    return time.astimezone(UTC).isoformat(timespec="seconds")


def _task(
    file: Path, reviews: Path, config: dict[str, Any], metric: str | None, version: str
) -> Task:
    report = json.loads(file.read_bytes())
    if report.get("schema_version") != _SCHEMA:
        schema = report.get("schema_version", 1)
        raise UsageError(
            f"{file}: it has schema {schema} of EvalScope's reports (release {version}), and only "
            f"schema {_SCHEMA} is read, which release 1.14 writes; run it again with that"
        )
    name, summary = report["dataset_name"], report.get("execution_summary") or {}
    metrics = sorted(
        report["metrics"],
        key=lambda each: each["identity"] != report.get("primary_metric_identity"),
    )
    by_figure = {_figure(each): each for each in metrics}
    figures = chosen_first(list(by_figure), metric)

    def samples() -> Iterator[Sample]:
        chosen = by_figure[figures[0]]
        subsets = [
            subset["name"]
            for category in chosen["categories"]
            for subset in category["subsets"]
            if not subset.get("is_aggregate")
        ]
        keys = [chosen["identity"]["name"], chosen.get("legacy_name")]
        count = 0
        for subset in subsets:
            for sample in _samples(reviews / f"{name}_{subset}.jsonl", subset, keys):
                count += 1
                yield sample
        if count < chosen["num"]:
            raise UsageError(
                f"{reviews}: it has {count} of the {chosen['num']} samples of {name}, so it is cut "
                "off; copy it again, or run the tool again"
            )

    lacking = summary.get("requested", 0) - summary.get("succeeded", 0)
    errors = max(summary.get("errored", 0), lacking if summary.get("incomplete") else 0)
    return Task(name, figures, samples, _examples(name, config), unlogged_errors=errors)


def _unfinished_task(name: str, reviews: Path, config: dict[str, Any]) -> list[Task]:
    files = sorted(reviews.glob(f"{name}_*.jsonl"))

    def samples() -> Iterator[Sample]:
        for file in files:
            yield from _samples(file, file.stem.removeprefix(f"{name}_"), keys=None)

    figure = Figure("its main score", None)
    return [Task(name, [figure], samples, _examples(name, config))] if files else []


def _examples(name: str, config: dict[str, Any]) -> int:
    settings = (config.get("resolved_benchmarks") or config.get("dataset_args") or {}).get(name, {})
    return int(settings.get("few_shot_num") or 0)


def _figure(metric: dict[str, Any]) -> Figure:
    identity = metric["identity"]
    is_mean = identity["aggregation"] == "mean"
    details = [] if is_mean else [identity["aggregation"]]
    details += [f"{key}={value}" for key, value in (identity.get("dimensions") or {}).items()]
    is_lower_better = (metric.get("semantics") or {}).get("direction") == "lower_is_better"
    return Figure(
        ":".join([identity["name"], *details]),
        metric["score"],
        other_names=(identity["name"], metric.get("legacy_name") or identity["name"]),
        rounding=_ROUNDING,
        is_mean=is_mean and not details,
        objection="is better when it is lower" if is_lower_better else None,
    )


def _samples(file: Path, subset: str, keys: list[str | None] | None) -> Iterator[Sample]:
    """`keys` are the names that the metric can have. Without any, each line's main one is read."""
    if not file.is_file():
        raise UsageError(f"{file} is missing, so there are no samples; copy the run's whole folder")
    samples = []
    with file.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            review = json.loads(line)
            scored = review["sample_score"]
            item = review["index"] if scored.get("group_id") is None else scored["group_id"]
            samples.append((review["index"], _sample(review, f"{subset}/{item}", subset, keys)))
    return (sample for _, sample in sorted(samples, key=lambda entry: entry[0]))


def _sample(
    review: dict[str, Any], item_id: str, subset: str, keys: list[str | None] | None
) -> Sample:
    score = review["sample_score"]["score"]
    values = {_plain_name(name): value for name, value in score["value"].items()}
    names = [_plain_name(name) for name in keys or [score.get("main_score_name")] if name]
    value = next((values[name] for name in names if name in values), None)
    if value is None and len(values) == 1:  # a report can give its one metric another name
        (value,) = values.values()
    status = score.get("status", "success")
    error = None if status in _HAS_A_SCORE else f"its scoring ended with the status {status}"

    messages = review["messages"]
    answers = [each for each in messages if each.get("source") == "generate"]
    given = messages[: messages.index(answers[0])] if answers else messages
    prompt = next(
        (text_in(each["content"]) for each in reversed(given) if each["role"] == "user"), ""
    )
    answer = answers[-1] if answers else {"content": score.get("prediction")}
    usage = answer.get("perf_metrics") or {}
    reply = Reply(
        text_in(answer["content"]),
        text_in(answer["content"], "reasoning") or None,
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
    )
    target = review.get("target") or ""
    reference = target if isinstance(target, str) else " or ".join(map(str, target))
    return Sample(
        item_id,
        [prompt, reference],
        prompt,
        reference,
        reply,
        None if error else value,
        error,
        subset,
    )


def _plain_name(name: str) -> str:
    """A report spells "prompt_level_strict" where a sample may have "Prompt-Level Strict"."""
    letters = "".join(filter(str.isalnum, name.lower()))
    return "accuracy" if letters == "acc" else letters
