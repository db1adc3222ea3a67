"""`evalbench gate`, which gives a verdict on a stored result."""

import argparse
import re
from pathlib import Path
from typing import Any

from pytest_evalbench.cli.output import print_text
from pytest_evalbench.errors import UsageError
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.paths import set_old_reports_aside, validate_paths
from pytest_evalbench.reports.writing import append_step_summary, write_files
from pytest_evalbench.results import Result
from pytest_evalbench.results.stored_run import StoredRun
from pytest_evalbench.settings import OPTIONS, flag_of
from pytest_evalbench.settings.parsing import Given, parse
from pytest_evalbench.stored.gating import gate
from pytest_evalbench.stored.reading import read_run

_OPTIONS = ("baseline", "min", "max", "max_drop", "rule_out", "json", "markdown")
_THEIR_FLAGS = re.compile("|".join(flag_of(name) for name in _OPTIONS))


def add_to(commands: Any) -> None:
    parser = commands.add_parser("gate", help="give a verdict on a result, without a request")
    parser.add_argument("result", metavar="result.json", type=Path)
    for name in _OPTIONS:
        option = OPTIONS[name]
        action = "append" if option.repeatable else "store"
        parser.add_argument(
            _own_flags(flag_of(name)), action=action, metavar=option.metavar, help=option.help
        )
    parser.add_argument("--html", metavar="PATH", type=Path, help="Write the report here.")
    parser.set_defaults(command=_gate)


def _gate(options: argparse.Namespace) -> int:
    try:
        result = _gated_result(options)
    except UsageError as error:
        message = str(error).replace(" or --eval-against", "").replace("--eval-model", "the result")
        raise UsageError(_own_flags(message)) from None
    print_text("".join(f"{line.text}\n" for line in terminal.summary(result)))
    return 0 if result.passed else 1


def _gated_result(options: argparse.Namespace) -> Result:
    folder = Path.cwd()
    # As a file of answers, the result is safe from being moved or written over.
    given = {"model": Given(options.result, "the result", folder)}
    for name in _OPTIONS:
        if getattr(options, name) is not None:
            given[name] = Given(getattr(options, name), flag_of(name), folder)
    set_old_reports_aside(given)
    settings = parse(given, environment=False).with_changes(typed=frozenset(given))
    validate_paths(settings, {"--html": options.html} if options.html else {})

    stored = read_run(options.result)
    baseline = _read_baseline(settings.baseline, shows_answers=bool(options.html or options.json))
    result = gate(stored.result, baseline, settings)
    return append_step_summary(write_files(result, settings, options.html))


def _read_baseline(path: Path | None, shows_answers: bool) -> StoredRun | None:
    try:
        return read_run(path, shows_answers) if path else None
    except UsageError as error:
        raise UsageError(f"--baseline: {error}") from None


def _own_flags(text: str) -> str:
    """Spells the plugin's options as this command does."""
    return _THEIR_FLAGS.sub(lambda flag: flag[0].replace("--eval-", "--"), text)
