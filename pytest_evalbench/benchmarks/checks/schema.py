"""The check that an answer is JSON, and valid under a schema."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.checks.texts import got
from pytest_evalbench.datasets import read_text
from pytest_evalbench.datasets.cells import structured
from pytest_evalbench.json_values import parse_strict_json
from pytest_evalbench.records import Output
from pytest_evalbench.text import one_line

_FENCED = re.compile(r"```(?:[\w-]*[ \t\r]*\n|json\b)?(.*)```", re.DOTALL | re.IGNORECASE)


class JsonSchema:
    def __init__(self, cell: Any, folder: Path) -> None:
        """The cell holds the schema, or its path from `folder`.

        Raises `ValueError` if it is bad.
        """
        self.expectation = _read_schema(cell, folder)
        self._validator = _make_validator(self.expectation)

    def problem_with(self, output: Output) -> str | None:
        from jsonschema.exceptions import best_match

        text = output.text.strip()
        fenced = _FENCED.fullmatch(text)
        try:
            value = parse_strict_json(fenced[1] if fenced else text)
        except ValueError:
            return f"expected JSON and nothing else, {got(output)}"
        error = best_match(self._validator.iter_errors(value))
        if error is None:
            return None
        where = f"at {error.json_path}, {one_line(error.message, 200)}"
        return f"expected JSON that fits the schema, but {where}; {got(output)}"


def _read_schema(cell: Any, folder: Path) -> Any:
    if isinstance(cell, str) and not cell.lstrip().startswith("{"):
        path = folder / cell.strip()
        text = read_text(path)
        try:
            cell = parse_strict_json(text)
        except ValueError as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from None
    schema = structured(cell)
    if not isinstance(schema, dict):
        raise ValueError("it is neither a valid JSON object nor the path of one")
    return schema


def _make_validator(schema: dict[str, Any]) -> Any:
    import jsonschema  # it is slow to import, and most files have no schema
    import referencing

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("the schema is not valid: $schema must be text")
    validator_class = jsonschema.validators.validator_for(
        schema, default=jsonschema.Draft202012Validator
    )
    try:
        validator_class.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"the schema is not valid: {one_line(error.message, 200)}") from None
    if schema and not schema.keys() & validator_class.VALIDATORS.keys():
        raise ValueError('the schema has no keyword such as "type", so any JSON would pass')
    _validate_references(schema)
    # With a registry of our own, which is empty, nothing is fetched from a network.
    return validator_class(schema, registry=referencing.Registry())


def _validate_references(schema: dict[str, Any]) -> None:
    """Raises `ValueError` for a `$ref` to anything but a part of the schema itself."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    for reference, resolver in _references(root, Registry().resolver_with_root(root)):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            problem = f"the $ref {reference} is not within the schema, and nothing is fetched"
            raise ValueError(f"{problem}; copy that part into $defs") from None


def _references(resource: Any, resolver: Any) -> Iterator[tuple[str, Any]]:
    """Yields each `$ref` in a schema, with the resolver for its place."""
    resolver = resolver.in_subresource(resource)
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        yield resource.contents["$ref"], resolver
    for part in resource.subresources():
        yield from _references(part, resolver)
