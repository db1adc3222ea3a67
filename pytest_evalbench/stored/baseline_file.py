"""Changes a baseline and its answers on disk: both or neither, and by one process at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pytest_evalbench.decision.comparison.pairing import pair_items
from pytest_evalbench.errors import UsageError
from pytest_evalbench.files import describe_os_error, is_stream, locked, write_together
from pytest_evalbench.records import ItemResult
from pytest_evalbench.records.item import evaluated_only
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import (
    AnswerLines,
    answer_line,
    answers_path,
    read_answer_lines,
    render_answers,
    render_baseline,
)
from pytest_evalbench.settings.command import short_path


@contextmanager
def editing(path: Path) -> Iterator[Result | None]:
    """Gives the baseline as it is now, if there is one, and keeps others from changing it.

    Raises `UsageError` if it cannot be read or written.
    """
    try:
        with locked(Path(os.path.realpath(path)).parent):
            yield Result.load(path) if path.is_file() and path.stat().st_size else None
    except OSError as error:
        raise UsageError(f"cannot write {short_path(path)}: {describe_os_error(error)}") from None


def write_baseline(path: Path, baseline: Result, answers: AnswerLines) -> None:
    """Call it while `editing`. A file that would stay the same is not touched."""
    texts = {} if is_stream(path) else {answers_path(path): render_answers(baseline.model, answers)}
    texts[path] = render_baseline(baseline)
    write_together({file: text for file, text in texts.items() if not _has_text(file, text)})


def store_baseline(result: Result, path: Path) -> None:
    """Replaces the baseline by a whole run. A test that skipped itself keeps its old line."""
    with editing(path) as old:
        lost = sorted(old.benchmarks.keys() - result.benchmarks.keys()) if old else []
        if old and any(old.benchmarks[name].scored for name in lost):
            raise UsageError(f"another run has stored {' and '.join(lost)} in it meanwhile")

        benchmarks = {}
        answers: AnswerLines = {}
        for name, benchmark in result.benchmarks.items():
            items = evaluated_only(benchmark.items)
            answers |= {(name, item.id): answer_line(name, item) for item in items}
            kept = _lines_of_skipped_tests(result, old, name) if old else {}
            if old and kept:
                answers |= _their_answers(name, kept, path, old.model)
            items += [line.with_fields(id=item_id) for item_id, line in kept.items()]
            benchmarks[name] = replace(benchmark, items=tuple(items))
        write_baseline(path, replace(result, benchmarks=benchmarks), answers)


def _lines_of_skipped_tests(result: Result, old: Result, name: str) -> dict[str, ItemResult]:
    """Returns the old baseline's item for each test that has no result now, by that test's id."""
    items = result.benchmarks[name].items
    skipped = {item.id for item in items if not item.evaluated}
    if not skipped or name not in old.benchmarks:
        return {}
    unchanged, edited, _ = pair_items(old.benchmarks[name].items, items)
    return {item_id: line for item_id, line in (unchanged | edited).items() if item_id in skipped}


def _their_answers(name: str, kept: dict[str, ItemResult], path: Path, model: str) -> AnswerLines:
    answers = {}
    with suppress(UsageError):  # a baseline gates without them
        lines = read_answer_lines(path, model)
        for item_id, item in kept.items():
            if (name, item.id) in lines:
                answers[name, item_id] = lines[name, item.id] | {"id": item_id}
    return answers


def _has_text(path: Path, text: str) -> bool:
    return path.is_file() and not is_stream(path) and path.read_text("utf-8", "replace") == text
