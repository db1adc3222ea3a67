"""The `evalbench` command, which fetches data before a run and works on result files after one."""

import argparse
import gc
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.cli import accept as accept_command
from pytest_evalbench.cli import gate as gate_command
from pytest_evalbench.cli import importing
from pytest_evalbench.cli.output import print_data, print_text, write_output
from pytest_evalbench.datasets.store import download
from pytest_evalbench.errors import UsageError
from pytest_evalbench.records import ItemResult
from pytest_evalbench.reports import (
    history,
    html,
    label_sheet,
    markdown,
    ranking,
    recovery,
    spreadsheet,
    terminal,
)
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import with_answers
from pytest_evalbench.settings import values
from pytest_evalbench.settings.parsing import Given, parse
from pytest_evalbench.stored.ids import TestIds
from pytest_evalbench.text import counted, printable
from pytest_evalbench.version import __version__

_USAGE_ERROR = 4  # the same exit code as pytest's
_RENDERERS = {"markdown": markdown.render, "csv": spreadsheet.render, "html": html.document}
_FORMAT_BY_SUFFIX = {".csv": "csv", ".html": "html", ".htm": "html"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit code."""
    # A large result is many objects without a cycle, which the collector would walk in vain.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        options = _parser().parse_args(arguments)
        exit_code: int | None = options.command(options)
    except UsageError as error:
        print(f"evalbench: {error}", file=sys.stderr)
        return _USAGE_ERROR
    finally:
        if was_collecting:
            gc.enable()
    return exit_code or 0


def _fetch(options: argparse.Namespace) -> None:
    names = options.datasets or ",".join(registry.BUILT_IN)
    settings = parse({"datasets": Given(names, "--datasets", Path())})
    files: list[str] = []
    for name in settings.datasets or {}:
        files += registry.find(name, "--datasets").official_files
    for file in dict.fromkeys(files):
        print(printable(str(download(file, options.folder))))
    print(printable(f"Use it with --eval-data={options.folder}"))


def _label(options: argparse.Namespace) -> None:
    output: Path = options.output
    if output.suffix.lower() != ".csv":
        raise UsageError(f"--output: the sheet is a CSV file, so name it {output.stem}.csv")
    pairs = label_sheet.rows(Result.load(options.result))
    sheet = [row for row in pairs if row.fits]
    if not sheet:
        raise UsageError(
            f"{options.result} has no pair of unequal answers for a sheet; give the --eval-json "
            "file of a suite or of Arena-Hard"
        )
    if len(sheet) < len(pairs):
        too_long = counted(len(pairs) - len(sheet), "pair")
        print(f"evalbench: left out {too_long}, too long for a spreadsheet", file=sys.stderr)

    sheet = sheet[: options.limit]
    write_output(output, label_sheet.render(sheet), [options.result])
    print_text(
        f"Wrote {counted(len(sheet), 'pair')}. Put A, B or tie in the column winner, and then run\n"
        f"pytest --model=YOUR_JUDGE --eval-datasets=judge_agreement={shlex.quote(str(output))}\n"
        "If the run had criteria, add --eval-criteria=judge_agreement=PATH.\n"
    )


def _count(text: str) -> int:
    try:
        return values.count(text, Path())
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _compare(options: argparse.Namespace) -> None:
    if options.reference:
        _compare_with_reference(options)
        return
    if len(options.paths) == 1 and not options.paths[0].is_dir():
        raise UsageError("compare needs two result files or more, or a folder of them")
    if options.format == "md":
        raise UsageError("--format: the table for a model card needs --reference")
    rankings = ranking.rank(_load_all(options.paths))
    if options.format == "json":
        _print_json(ranking.as_json(rankings))
    else:
        print_text(ranking.render(rankings))


def _compare_with_reference(options: argparse.Namespace) -> None:
    reference: Path = options.reference
    results = {str(reference): Result.load(reference)}
    for file, result in _load_all(options.paths).items():
        if Path(file).resolve() != reference.resolve():
            results[file] = result
    tables = recovery.against(str(reference), results)
    if options.format == "json":
        _print_json(recovery.as_json(tables))
    else:
        print_text(recovery.render(tables, as_markdown=options.format == "md"))


def _history(options: argparse.Namespace) -> None:
    results = _load_all(options.paths)
    histories = history.by_benchmark(results)
    if options.output:
        inputs = [Path(file) for file in results]
        write_output(options.output, html.history_document(histories), inputs)
    if options.format == "json":
        _print_json(history.as_json(histories))
    else:
        print_text(history.render(histories))


def _report(options: argparse.Namespace) -> None:
    render = _RENDERERS[options.format or _default_format(options.output)]
    text = render(_load_with_answers(options.result))
    if options.output:
        write_output(options.output, text, [options.result])
    elif render is markdown.render:
        print_text(text)
    else:
        print_data(text)


def _default_format(output: Path | None) -> str:
    if output is None:
        return "markdown"
    return _FORMAT_BY_SUFFIX.get(output.suffix.lower(), "markdown")


def _show(options: argparse.Namespace) -> None:
    result = _load_with_answers(options.result)
    tests: TestIds[tuple[str, ItemResult]] = TestIds()
    for name, benchmark in result.benchmarks.items():
        for item in benchmark.items:
            tests.add(name, benchmark, item.id, (name, item))
    benchmark_name, item = tests.find(options.test, str(options.result))
    lines = terminal.item(result, benchmark_name, item)
    print_text("".join(f"{line.text}\n" for line in lines))


def _load_with_answers(path: Path) -> Result:
    return with_answers(Result.load(path), path)


def _load_all(paths: Sequence[Path]) -> dict[str, Result]:
    """Returns the results in these files and folders, by file name."""
    results = {}
    for path in paths:
        if path.is_dir():
            results.update(_load_folder(path))
        else:
            results[str(path)] = Result.load(path)
    if not results:
        places = ", ".join(str(path) for path in paths)
        raise UsageError(f"no result file in {places}; write one with pytest --eval-json=PATH")
    return results


def _load_folder(folder: Path) -> dict[str, Result]:
    """Returns the results under a folder, by file name. Other JSON files are named and skipped."""
    results = {}
    for file in sorted(folder.rglob("*.json"), key=os.path.getmtime):
        try:
            results[str(file)] = Result.load(file)
        except UsageError as error:
            print(f"evalbench: passed over {error}", file=sys.stderr)
    return results


def _print_json(content: object) -> None:
    print_data(json.dumps(content, indent=2, allow_nan=False) + "\n")


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `UsageError` instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="evalbench", description="To run a benchmark: pytest --model=MODEL")
    parser.add_argument("--version", action="version", version=f"pytest-evalbench {__version__}")
    commands = parser.add_subparsers(required=True)

    fetch = commands.add_parser("fetch", help="prepare a data folder for a machine with no network")
    fetch.add_argument("folder", type=Path, nargs="?", default=Path("evalbench-data"))
    built_in = ",".join(registry.BUILT_IN)
    fetch.add_argument("--datasets", help=f"default: {built_in}")
    fetch.set_defaults(command=_fetch)

    gate_command.add_to(commands)
    importing.add_to(commands)
    accept_command.add_to(commands)

    report = commands.add_parser("report", help="write a result as HTML, Markdown or CSV")
    report.add_argument("result", metavar="result.json", type=Path)
    report.add_argument("--format", choices=_RENDERERS, help="default: by the output's extension")
    report.add_argument("-o", "--output", type=Path, help="default: standard output")
    report.set_defaults(command=_report)

    show = commands.add_parser("show", help="print one item, beside the baseline's")
    show.add_argument("result", metavar="result.json", type=Path)
    show.add_argument("test", metavar="TEST_ID", help="such as 'evalbench::eq_bench[42]'")
    show.set_defaults(command=_show)

    label = commands.add_parser("label", help="write a run's pairs as a sheet for people to label")
    label.add_argument("result", metavar="result.json", type=Path)
    label.add_argument("-o", "--output", metavar="pairs.csv", type=Path, required=True)
    label.add_argument("--limit", metavar="N", type=_count, help="default: every pair")
    label.set_defaults(command=_label)

    compare = commands.add_parser("compare", help="rank results, and pair each with the leader")
    compare.add_argument("paths", metavar="FILE_OR_FOLDER", type=Path, nargs="+")
    compare.add_argument("--reference", metavar="RESULT", type=Path, help="pair each with this")
    compare.add_argument("--format", choices=("text", "json", "md"), default="text")
    compare.set_defaults(command=_compare)

    trend = commands.add_parser("history", help="find the run at which the score changed")
    trend.add_argument("paths", metavar="FILE_OR_FOLDER", type=Path, nargs="+")
    trend.add_argument("-o", "--output", type=Path, help="an HTML page with the charts")
    trend.add_argument("--format", choices=("text", "json"), default="text")
    trend.set_defaults(command=_history)
    return parser
