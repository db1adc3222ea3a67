"""Turns the logs of other evaluation tools into an ordinary result.

Each tool has one reader, which describes its log in the terms of `tasks.py`. `benchmarks.py` holds
each task against the tool's own figure, and makes a benchmark of it. Nothing in a log is run.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pytest_evalbench.conclusion import conclude
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.errors import UsageError
from pytest_evalbench.logs import evalscope, inspect_ai, lm_eval
from pytest_evalbench.logs.benchmarks import benchmark_of
from pytest_evalbench.logs.secrets import Scrubber
from pytest_evalbench.logs.tasks import Log, NoMean
from pytest_evalbench.records import ObservedRun
from pytest_evalbench.results import Result
from pytest_evalbench.text import listed
from pytest_evalbench.version import __version__

_READERS = (lm_eval, inspect_ai, evalscope)


class Imported(NamedTuple):
    result: Result
    left_out: dict[str, str]  # why, by the task's name
    files: list[Path]  # those that were read


def import_logs(path: Path, metric: str | None = None, label: str | None = None) -> Imported:
    """Reads a log, or the logs in a folder. Raises `UsageError` if they do not make one result."""
    logs = _logs_under(path, metric)
    _validate_one_run(path, logs)
    _validate_metric(logs, metric)
    scrubber = Scrubber([log.settings for log in logs])

    benchmarks, left_out = {}, {}
    for log in logs:
        for task in log.tasks:
            try:
                with _reading(log.path):
                    benchmarks[task.name] = benchmark_of(task, log, scrubber)
            except NoMean as cause:
                left_out[task.name] = f"{cause}{task.offer_of_other_metrics}"
    if not benchmarks:
        causes = "; ".join(f"{name}: {cause}" for name, cause in left_out.items())
        raise UsageError(f"{path}: no task has a score that is the mean of its items ({causes})")

    first = min(logs, key=lambda log: log.started)
    unfinished = next((log.unfinished for log in logs if log.unfinished), None)
    observed = ObservedRun(
        model=scrubber.remark(first.model),
        label=label or "",
        stopped=scrubber.remark(unfinished) if unfinished else None,
        started=first.started,
        versions={"pytest-evalbench": __version__, first.tool: first.version},
        warnings=tuple(f"{name} is left out: {cause}" for name, cause in left_out.items()),
        benchmarks=benchmarks,
    )
    files = [file for log in logs for file in (log.path, *log.other_files)]
    return Imported(conclude(observed, None, Rules()), left_out, files)


def _logs_under(path: Path, metric: str | None) -> list[Log]:
    if not path.exists():
        raise UsageError(f"{path}: there is no such file or folder")
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    logs: list[Log] = []
    for reader in _READERS:
        with _reading(path):
            found = dict.fromkeys(filter(None, map(reader.log_of, files)))
        for log_path in found:
            with _reading(log_path):
                logs += reader.read(log_path, metric)
    if not logs:
        raise UsageError(
            f"{path}: no log of lm-evaluation-harness, Inspect or EvalScope is there; name the "
            "tool's output folder, such as that of --output_path, --log-dir or --work-dir"
        )
    return logs


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged log makes a reader raise into a message."""
    try:
        yield
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"{error.filename or path}: {error.strerror or error}") from None
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise UsageError(
            f"{path}: it is not laid out as this release expects ({type(error).__name__}: "
            f"{error}); write it with a current release of its tool"
        ) from None
    except (ValueError, RecursionError, *inspect_ai.DAMAGE):
        raise UsageError(
            f"{path}: the log is cut off or damaged; copy it again, or let its run finish"
        ) from None


def _validate_one_run(path: Path, logs: Sequence[Log]) -> None:
    by_model = {(log.tool, log.model): log for log in logs}
    if len(by_model) > 1:
        models = [
            f"{Scrubber([log.settings]).remark(log.model)} in {log.path}"
            for log in by_model.values()
        ]
        raise UsageError(f"{path} holds several models; name one log: {listed(models, 20)}")
    by_task = defaultdict(list)
    for log in logs:
        for name in {name for task in log.tasks for name in (task.name, *task.members)}:
            by_task[name].append(str(log.path))
    for name, paths in sorted(by_task.items()):
        if len(paths) > 1:
            raise UsageError(f"{path} holds several runs of {name}; name one: {listed(paths, 20)}")


def _validate_metric(logs: Sequence[Log], metric: str | None) -> None:
    figures = [figure for log in logs for task in log.tasks for figure in task.figures]
    if metric and not any(figure.is_called(metric) for figure in figures):
        names = list(dict.fromkeys(figure.name for figure in figures))
        raise UsageError(f"--metric: no task has {metric}; there are {listed(names, 20)}")
