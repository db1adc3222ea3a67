"""`evalbench accept`, which writes chosen results of a run into its baseline."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from pytest_evalbench.cli.output import print_text
from pytest_evalbench.decision.acceptance import Difference
from pytest_evalbench.errors import UsageError
from pytest_evalbench.reports.accept_command import command_for
from pytest_evalbench.results import Result
from pytest_evalbench.stored.accepting import Acceptance, accept
from pytest_evalbench.stored.last_run import LAST_RUN
from pytest_evalbench.text import counted, printable


def add_to(commands: Any) -> None:
    parser = commands.add_parser("accept", help="write results of the last run into its baseline")
    parser.add_argument("tests", metavar="TEST_ID", nargs="*", help="default: only the gains")
    parser.add_argument("--all", action="store_true", help="every change, deletions too")
    parser.add_argument(
        "--from",
        dest="result",
        metavar="RESULT",
        type=Path,
        help="default: the last run in this folder",
    )
    parser.add_argument(
        "--baseline",
        metavar="FILE",
        type=Path,
        help="default: the one that the run was compared with",
    )
    parser.set_defaults(command=_accept)


def _accept(options: argparse.Namespace) -> None:
    if options.tests and options.all:
        raise UsageError("give either ids or --all")
    if options.result is None and not LAST_RUN.is_file():
        raise UsageError(
            "no run of cases or marked tests was made in this folder; run pytest first, or name a "
            "result with --from. Other benchmarks are stored with --eval-update-baseline"
        )
    run = Result.load(options.result or LAST_RUN)
    if not run.started:
        raise UsageError(f"--from: {options.result} is a baseline; name the file of --eval-json")
    compared = None if run.setup.get("against") else run.setup.get("baseline_file")
    path = options.baseline or compared or run.setup.get("baseline_stored")
    if not path:
        raise UsageError("the run was compared with no baseline; name one with --baseline")
    acceptance = accept(run, Path(path), options.tests, options.all)
    print_text(printable("\n".join(_report(run, acceptance, str(path), options))) + "\n")


def _report(
    run: Result, acceptance: Acceptance, path: str, options: argparse.Namespace
) -> list[str]:
    def test_id(each: Difference) -> str:
        return run.benchmarks[each.benchmark].node_id(each.benchmark, each.id)

    taken, left = acceptance
    lines = [f"Nothing to accept: {path} is as it was."]
    if taken:
        lines = [f"Accepted {counted(len(taken), 'change')} into {path}:"]
        lines += [f"  {test_id(each)}  {_describe(each)}" for each in taken]
    if left:
        lines.append(f"Left {counted(len(left), 'change')}:")
    for each in left:
        lines.append(f"  {test_id(each)}  {each.obstacle or _describe(each)}")

    could_be_taken = [test_id(each) for each in left if not each.obstacle]
    if could_be_taken:
        sources = {"--from": options.result, "--baseline": options.baseline}
        more = [shlex.quote(f"{flag}={file}") for flag, file in sources.items() if file]
        lines += ["To accept those too:", f"  {' '.join([command_for(could_be_taken), *more])}"]
    others = [name for name, benchmark in run.benchmarks.items() if not benchmark.has_cases]
    if others:
        lines.append(f"Only --eval-update-baseline stores {' and '.join(others)}.")
    return lines


def _describe(difference: Difference) -> str:
    now, old = difference.now, difference.old
    if now is None:
        return "gone"
    if difference.keeps_marks and old:
        return f"moved from {old.id}, with its old result"
    state = "passes" if now.passed else "fails"
    if now.score != (100 if now.passed else 0):
        state += f", with a score of {now.score:.4g}"
    return (
        f"now {state}"
        if difference.kind in ("changed", "same")
        else f"{difference.kind}, and {state}"
    )
