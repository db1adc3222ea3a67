"""`evalbench import`, which turns another tool's logs into a result."""

import argparse
import json
from pathlib import Path
from typing import Any

from pytest_evalbench.cli.output import print_text, write_output
from pytest_evalbench.reports import figures
from pytest_evalbench.text import counted, one_line


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "import", help="make a result of a run of lm-evaluation-harness, Inspect or EvalScope"
    )
    parser.add_argument("path", metavar="PATH", type=Path, help="a log, or a folder above it")
    parser.add_argument("-o", "--output", metavar="RESULT", type=Path, required=True)
    parser.add_argument(
        "--metric", metavar="NAME", help="default: the tool's headline, or its first"
    )
    parser.add_argument("--label", help="what reports call the run; default: its model")
    parser.set_defaults(command=_import)


def _import(options: argparse.Namespace) -> None:
    from pytest_evalbench.logs import import_logs  # no other command needs its libraries

    result, left_out, files = import_logs(options.path, options.metric, options.label)
    write_output(options.output, json.dumps(result.to_dict(), allow_nan=False) + "\n", files)

    lines = [f"Wrote {options.output}, with the run of {result.label}:"]
    for name, benchmark in result.benchmarks.items():
        score = f"{figures.number(benchmark.score)} on {counted(benchmark.scored, 'item')}"
        lines.append(f"{name}: {'; '.join([score, *benchmark.notes])}")
    lines += [f"{name} is left out: {cause}" for name, cause in left_out.items()]
    if not result.passed:
        lines.append(result.headline)
    print_text("".join(f"{one_line(line, figures.LONGEST_LINE)}\n" for line in lines))
