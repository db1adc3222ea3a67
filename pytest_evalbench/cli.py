"""The `evalbench` command: what there is to do around a run."""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.datasets.store import download
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.reports import history, html, markdown, ranking, spreadsheet, terminal
from pytest_evalbench.reports.files import write_atomically
from pytest_evalbench.results import ItemResult, Result, item_node_id
from pytest_evalbench.results.baseline import with_answers
from pytest_evalbench.settings.parsing import Given, parse
from pytest_evalbench.text import printable
from pytest_evalbench.version import __version__

_USAGE_ERROR = 4  # as pytest has it
_FORMATS = {"markdown": markdown.render, "csv": spreadsheet.render, "html": html.document}
_SUFFIXES = {".csv": "csv", ".html": "html", ".htm": "html"}


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        given = _parser().parse_args(arguments)
        given.command(given)
    except UsageError as error:
        print(f"evalbench: {error}", file=sys.stderr)
        return _USAGE_ERROR
    return 0


def _fetch(given: argparse.Namespace) -> None:
    names = parse({"datasets": Given(given.datasets, "--datasets", Path())}).datasets or {}
    files = (file for name in names for file in registry.find(name, "--datasets").official_files)
    for file in dict.fromkeys(files):
        print(printable(str(download(file, given.folder))))
    print(printable(f"Use it with --eval-data={given.folder}"))


def _compare(given: argparse.Namespace) -> None:
    rankings = ranking.rank({file: Result.load(file) for file in [given.first, *given.others]})
    _print(_json(ranking.as_json(rankings)) if given.format == "json" else ranking.render(rankings))


def _history(given: argparse.Namespace) -> None:
    results = _results_in(given.paths)
    histories = history.trace(results)
    if given.output:
        _write(given.output, html.history_document(histories), map(Path, results))
    _print(
        _json(history.as_json(histories)) if given.format == "json" else history.render(histories)
    )


def _report(given: argparse.Namespace) -> None:
    output: Path | None = given.output
    by_suffix = _SUFFIXES.get(output.suffix.lower(), "markdown") if output else "markdown"
    text = _FORMATS[given.format or by_suffix](_load(given.result))
    if output:
        _write(output, text, [given.result])
    else:
        _print(text)


def _show(given: argparse.Namespace) -> None:
    result = _load(given.result)
    spellings: dict[str, tuple[str, ItemResult]] = {}
    for name, benchmark in result.benchmarks.items():
        for item in benchmark.items:
            for each in (item_node_id(name, item.id), f"{name}[{item.id}]"):
                spellings[each.removeprefix("evalbench::")] = name, item
    typed = re.sub(r"^(?:\.\.?/)*evalbench::", "", given.test.strip())
    if typed not in spellings:
        hint = suggest(typed, spellings, most=5)
        raise UsageError(f"{given.result} has no test {given.test}; {hint}")
    _print("".join(f"{line.text}\n" for line in terminal.item(result, *spellings[typed])))


def _load(path: Path) -> Result:
    return with_answers(Result.load(path), path)


def _results_in(paths: Sequence[Path]) -> dict[str, Result]:
    """A folder can hold other JSON files too, and they are named and passed over."""
    found = {}
    for path in paths:
        if not path.is_dir():
            found[str(path)] = Result.load(path)
        for file in sorted(path.rglob("*.json"), key=os.path.getmtime) if path.is_dir() else ():
            try:
                found[str(file)] = Result.load(file)
            except UsageError as error:
                print(f"evalbench: passed over {error}", file=sys.stderr)
    if not found:
        raise UsageError(f"no result file in {', '.join(map(str, paths))}")
    return found


def _write(output: Path, text: str, inputs: Iterable[Path]) -> None:
    if output.resolve() in (each.resolve() for each in inputs):
        raise UsageError(f"--output: {output} is the result file itself")
    try:
        write_atomically(output, text)
    except OSError as error:
        raise UsageError(f"--output: cannot write {output}: {error.strerror}") from None


def _json(content: object) -> str:
    return f"{json.dumps(content, indent=2, allow_nan=False)}\n"


def _print(text: str) -> None:
    """As UTF-8 whatever the locale, since it is often redirected to a file."""
    sys.stdout.buffer.write(text.encode())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="evalbench", description="To run a benchmark: pytest --model=MODEL")
    parser.add_argument("--version", action="version", version=f"pytest-evalbench {__version__}")
    commands = parser.add_subparsers(required=True)

    fetch = commands.add_parser("fetch", help="prepare a data folder for a machine with no network")
    fetch.add_argument("folder", type=Path, nargs="?", default=Path("evalbench-data"))
    everything = ",".join(registry.BUILT_IN)
    fetch.add_argument("--datasets", default=everything, help=f"default: {everything}")
    fetch.set_defaults(command=_fetch)

    report = commands.add_parser("report", help="write a result as HTML, Markdown or CSV")
    report.add_argument("result", metavar="result.json", type=Path)
    report.add_argument("--format", choices=_FORMATS, help="default: by the output's extension")
    report.add_argument("-o", "--output", type=Path, help="default: standard output")
    report.set_defaults(command=_report)

    show = commands.add_parser("show", help="print one item, beside the baseline's")
    show.add_argument("result", metavar="result.json", type=Path)
    show.add_argument("test", metavar="TEST_ID", help="such as 'evalbench::eq_bench[42]'")
    show.set_defaults(command=_show)

    compare = commands.add_parser("compare", help="rank results, and pair each with the leader")
    compare.add_argument("first", metavar="A.json")
    compare.add_argument("others", metavar="B.json", nargs="+")
    compare.set_defaults(command=_compare)

    trend = commands.add_parser("history", help="put results in order of date, and test for drift")
    trend.add_argument("paths", metavar="FILE_OR_FOLDER", type=Path, nargs="+")
    trend.add_argument("-o", "--output", type=Path, help="an HTML page with the charts")
    trend.set_defaults(command=_history)
    for each in (compare, trend):
        each.add_argument("--format", choices=("text", "json"), default="text")
    return parser
