"""Holds answers against JSON schemas in a process of its own, which ends if one takes too long.

A slow pattern cannot be interrupted in any other way, and a schema has many ways to be slow.
"""

import atexit
import faulthandler
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Any

from pytest_evalbench.benchmarks.checks.pattern import search
from pytest_evalbench.models.base import Fault
from pytest_evalbench.text import one_line

_MOST_SECONDS = 3
_ONE_AT_A_TIME = threading.Lock()


def first_error(schema: dict[str, Any], value: Any) -> str | None:
    """Returns where and how a value departs from a schema. Raises a `Fault` if that is unknown."""
    with _ONE_AT_A_TIME:
        process = _process()
        assert process.stdin and process.stdout
        with suppress(OSError):  # it has ended, and so gives no answer
            print(json.dumps([schema, value]), file=process.stdin, flush=True)
        line = process.stdout.readline()
        if not line:
            _process.cache_clear()
            _end(process)
    answer = json.loads(
        line or f'{{"fault": "the schema took over {_MOST_SECONDS} s on the answer"}}'
    )
    if "fault" in answer:
        raise Fault(
            "rejected", answer["fault"], advice="Simplify its patterns, or drop uniqueItems"
        )
    error: str | None = answer["error"]
    return error


def rules_of(schema: dict[str, Any]) -> dict[str, Any]:
    """Without its own `$schema`, a reference to the whole stays with our validator."""
    return {keyword: value for keyword, value in schema.items() if keyword != "$schema"}


def draft_of(address: Any) -> Any:
    """Returns the validator's class for a `$schema`, whether that starts with http or https."""
    from jsonschema import Draft202012Validator, validators

    if not isinstance(address, str):
        raise ValueError("the schema is not valid: $schema must be text")
    scheme = "http" if "/draft-" in address else "https"
    official = {"$schema": re.sub("^https?", scheme, address)}
    return validators.validator_for(official, default=Draft202012Validator)


@cache
def _process() -> "subprocess.Popen[str]":
    process = subprocess.Popen(
        [sys.executable, "-c", f"import {__name__} as module; module.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"},
        text=True,
    )
    atexit.register(_end, process)
    return process


def _end(process: "subprocess.Popen[str]") -> None:
    process.kill()
    with suppress(OSError), process:  # this closes its pipes, and waits for it
        pass


def serve() -> None:
    """Answers each line of its input with one line."""
    from jsonschema.exceptions import best_match

    for line in sys.stdin:
        schema, value = json.loads(line)
        validator = _validator(json.dumps(schema))
        faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)
        try:
            error = best_match(validator.iter_errors(value))
            answer = {"error": error and f"at {error.json_path}, {one_line(error.message, 200)}"}
        except Fault as fault:
            answer = {"fault": fault.cause}
        except Exception as problem:
            answer = {"fault": one_line(f"the schema could not be applied: {problem!r}")}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


@cache
def _validator(schema_text: str) -> Any:
    import jsonschema
    import referencing

    schema = json.loads(schema_text)
    draft, rules = draft_of(schema.get("$schema", "")), rules_of(schema)
    formats = jsonschema.Draft202012Validator.FORMAT_CHECKER
    # With a registry of our own, which is empty, nothing is fetched from a network.
    return _with_our_keywords(draft)(rules, registry=referencing.Registry(), format_checker=formats)


@cache
def _with_our_keywords(draft: Any) -> Any:
    from jsonschema import ValidationError, validators

    def multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[ValidationError]:
        # By their digits, since in binary 19.99 is no multiple of 0.01.
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value} is not a multiple of {step}")

    def pattern(validator: Any, wanted: str, value: Any, _: Any) -> Iterator[ValidationError]:
        if validator.is_type(value, "string") and not search(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    extend: Any = validators.extend
    return extend(draft, {"multipleOf": multiple_of, "pattern": pattern})
