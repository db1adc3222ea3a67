"""The `evalbench` command: what there is to do around a run."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.datasets.store import download
from pytest_evalbench.errors import UsageError
from pytest_evalbench.reports import markdown, ranking, spreadsheet
from pytest_evalbench.reports.files import write_atomically
from pytest_evalbench.results import Result
from pytest_evalbench.settings.parsing import Given, parse
from pytest_evalbench.text import printable
from pytest_evalbench.version import __version__

_USAGE_ERROR = 4  # as pytest has it
_FORMATS = {"markdown": markdown.render, "csv": spreadsheet.render}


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
    _print(ranking.render({file: Result.load(file) for file in [given.first, *given.others]}))


def _report(given: argparse.Namespace) -> None:
    output: Path | None = given.output
    by_suffix = "csv" if output and output.suffix.lower() == ".csv" else "markdown"
    text = _FORMATS[given.format or by_suffix](Result.load(given.result))
    if not output:
        _print(text)
    elif output.resolve() == given.result.resolve():
        raise UsageError(f"--output: {output} is the result file itself")
    else:
        try:
            write_atomically(output, text)
        except OSError as error:
            raise UsageError(f"--output: cannot write {output}: {error.strerror}") from None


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

    compare = commands.add_parser("compare", help="rank results, and pair each with the first")
    compare.add_argument("first", metavar="A.json")
    compare.add_argument("others", metavar="B.json", nargs="+")
    compare.set_defaults(command=_compare)

    report = commands.add_parser("report", help="print a result as Markdown, or its items as CSV")
    report.add_argument("result", metavar="result.json", type=Path)
    report.add_argument("--format", choices=_FORMATS, help="default: markdown, or csv for a .csv")
    report.add_argument("-o", "--output", type=Path, help="default: standard output")
    report.set_defaults(command=_report)
    return parser
