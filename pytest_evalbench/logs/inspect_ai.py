"""Reads a log of Inspect: a zip named `.eval`, or one JSON file."""

import codecs
import json
import math
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import ijson

from pytest_evalbench.datasets.files import MAX_FILE_BYTES
from pytest_evalbench.errors import UsageError
from pytest_evalbench.logs.tasks import Figure, Log, Sample, Task, chosen_first, text_in
from pytest_evalbench.records import Reply, ToolCall

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

DAMAGE = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, ijson.JSONError)

_START_OF_JSON_LOG = re.compile(rb'[^{]{0,9}\{\s*"version":\s*\d+,\s*"status"')
_MEANS = ("accuracy", "mean")
_SPREADS = re.compile(r"stderr|^std$|^var$")
_VALUES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_ATTACHMENT = "attachment://"
# Inspect writes these though JSON has none. At a line's end they cannot be within a string.
_NOT_FINITE = re.compile(rb"(?<= )(?:NaN|-?Infinity)(?=,?\r?\n)")


def log_of(file: Path) -> Path | None:
    if file.suffix != ".json":
        return file if file.suffix == ".eval" else None
    with file.open("rb") as stream:
        return file if _START_OF_JSON_LOG.match(stream.read(200)) else None


def read(path: Path, metric: str | None) -> list[Log]:
    header = _header(path)
    run = header["eval"]
    by_figure = dict(_figures(header))
    figures = chosen_first(list(by_figure), metric)

    def samples() -> Iterator[Sample]:
        for sample in _samples(path):
            yield _sample(sample, *by_figure[figures[0]])

    shots = [
        value
        for name, value in run.get("task_args", {}).items()
        if re.search("shots?$", name) and type(value) is int
    ]
    task = Task(
        run["task"].rpartition("/")[2],  # "inspect_evals/gsm8k" is from that package
        figures,
        samples,
        examples=(shots[0] if shots else 0) or 0,
        available=run["dataset"].get("samples"),
    )
    unfinished = None
    if header["status"] != "success":
        unfinished = f"Inspect did not finish it, and gives its status as {header['status']}"
    log = Log(
        path,
        "Inspect",
        version=run.get("packages", {}).get("inspect_ai", "unknown"),
        model=run["model"],
        started=datetime.fromisoformat(run["created"]).astimezone(UTC).isoformat(),
        tasks=[task],
        settings=run,
        unfinished=unfinished,
    )
    return [log]


def _figures(header: dict[str, Any]) -> Iterator[tuple[Figure, tuple[str, str]]]:
    """Yields each figure with its scorer and its score's name, the headline first."""
    results = header.get("results") or {}
    scores = results.get("scores") or []
    if not scores and header["status"] != "success":
        for scorer in header["eval"].get("scorers") or ():
            keys = scorer.get("metrics") if isinstance(scorer.get("metrics"), dict) else ()
            for name in keys or [scorer["name"]]:
                yield Figure(name, None), (scorer["name"], name)

    headline = results.get("headline") or {}
    found = [
        (score, name, metric["value"])
        for score in scores
        for name, metric in score["metrics"].items()
        if not _SPREADS.search(name)
    ]

    def is_headline(score: dict[str, Any], metric: str) -> bool:
        own = {"score": score["name"], "metric": metric, "reducer": score.get("reducer")}
        return all(headline.get(key) == value for key, value in own.items())

    for score, metric, value in sorted(found, key=lambda each: not is_headline(*each[:2])):
        reducer, objection = score.get("reducer") or "mean", None
        name = score["name"] if metric in _MEANS else f"{score['name']}/{metric}"
        if reducer != "mean" and header["eval"]["config"].get("epochs", 1) > 1:
            objection = f"takes the {reducer} of an item's epochs, and not their mean"
        is_known = isinstance(value, int | float) and math.isfinite(value)
        other_names = (score["scorer"], score["name"], metric, f"{score['name']}/{metric}")
        figure = Figure(
            name,
            value if is_known else None,
            other_names,
            is_mean=metric in _MEANS,
            objection=objection,
        )
        yield figure, (score["scorer"], score["name"])


def _sample(sample: dict[str, Any], scorer: str, name: str) -> Sample:
    attachments = sample.get("attachments") or {}

    def whole(content: Any, kind: str = "text") -> str:
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        texts = [text_in([part], kind) for part in parts if part.get("type") == kind]
        return "\n".join(attachments.get(text.removeprefix(_ATTACHMENT), text) for text in texts)

    asked = sample["input"]
    turns = [whole(asked)] if isinstance(asked, str) else [whole(each["content"]) for each in asked]
    question, options = turns[-1] if turns else "", sample.get("choices") or []
    target = sample.get("target") or ""
    reference = target if isinstance(target, str) else " or ".join(target)
    said = (
        [each["content"] for each in asked if each["role"] != "system"]
        if isinstance(asked, list)
        else [asked]
    )
    media = [
        part for each in said if isinstance(each, list) for part in each if part["type"] != "text"
    ]
    # Options can be shuffled, and the right one's letter then changes too.
    content = [list(map(whole, said)), media, sorted(options) or reference]
    prompt = "\n".join(
        [question, *(f"{chr(ord('A') + n)}) {each}" for n, each in enumerate(options))]
    )

    reply = None
    output = sample.get("output") or {}
    if output.get("choices"):
        choice, usage = output["choices"][0], output.get("usage") or {}
        message = choice["message"]
        reply = Reply(
            whole(message["content"]),
            whole(message["content"], "reasoning") or None,
            "length" if choice.get("stop_reason") in ("max_tokens", "model_length") else None,
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            tool_calls=tuple(
                ToolCall(call["function"], {}) for call in message.get("tool_calls") or ()
            ),
        )
    value = ((sample.get("scores") or {}).get(scorer) or {}).get("value")
    if isinstance(value, dict):
        value = value.get(name, value)
    error = None
    if sample.get("error"):  # its message quotes the whole request before the cause
        error = str(sample["error"].get("message")).rpartition("\\n\\n")[2] or "an error"
    return Sample(str(sample["id"]), content, prompt, reference, reply, _as_number(value), error)


def _as_number(value: Any) -> Any:
    """Returns `None` for a sample without a score, and anything that is no number as it is."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = _VALUES[value.lower()] if value.lower() in _VALUES else float(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _header(path: Path) -> dict[str, Any]:
    if path.suffix == ".json":
        return {key: next(_values_at(path, key), None) for key in ("status", "eval", "results")}
    with zipfile.ZipFile(path) as archive:
        if "header.json" in archive.namelist():
            return _member(archive, "header.json")
        return {"status": "started", **_member(archive, "_journal/start.json")}


def _samples(path: Path) -> Iterator[dict[str, Any]]:
    if path.suffix == ".json":
        yield from _values_at(path, "samples.item")
        return
    with zipfile.ZipFile(path) as archive:
        # A sample that was run again is there twice, and its name gives the later one.
        names = {name for name in archive.namelist() if re.fullmatch(r"samples/.+\.json", name)}
        for name in sorted(names, key=lambda name: (len(name), name)):
            yield _member(archive, name)


def _member(archive: Any, name: str) -> dict[str, Any]:
    if archive.getinfo(name).file_size > MAX_FILE_BYTES:
        raise UsageError(
            f"{archive.filename}: {name} is over the limit of {MAX_FILE_BYTES >> 20} MB"
        )
    content: dict[str, Any] = json.loads(archive.read(name))
    return content


def _values_at(path: Path, place: str) -> Iterator[Any]:
    """Yields values from a JSON file one by one, since the whole can be gigabytes."""
    with path.open("rb") as file:
        yield from ijson.items(_StrictJson(file), place, use_float=True)


class _StrictJson:
    """A file that has null where Inspect wrote a number that is not finite."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        lines = self._file.read(size) + self._file.readline() if size else b""
        return _NOT_FINITE.sub(b"null", lines.removeprefix(codecs.BOM_UTF8))
