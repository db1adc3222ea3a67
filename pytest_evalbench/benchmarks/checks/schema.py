"""The check that an answer is JSON, and valid under a schema."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.checks.common import PlainCheck, got, without_fence
from pytest_evalbench.benchmarks.checks.schema_process import draft_of, first_error, rules_of
from pytest_evalbench.datasets import read_text
from pytest_evalbench.datasets.cells import structured
from pytest_evalbench.json_values import parse_strict_json
from pytest_evalbench.records import Output
from pytest_evalbench.text import one_line


class JsonSchema(PlainCheck):
    def __init__(self, cell: Any, folder: Path) -> None:
        """The cell holds the schema, or its path from `folder`."""
        self.expectation = _read_schema(cell, folder)
        _validate_schema(self.expectation)

    @property
    def expected(self) -> str:
        return one_line(super().expected, 300)

    def problem_with(self, output: Output) -> str | None:
        try:
            value = parse_strict_json(without_fence(output.text).strip())
        except ValueError:
            return f"expected JSON and nothing else, {got(output)}"
        where = first_error(self.expectation, value)
        if where is None:
            return None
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


def _validate_schema(schema: dict[str, Any]) -> None:
    import jsonschema  # it is slow to import, and most files have no schema

    rules = rules_of(schema)
    draft = draft_of(schema.get("$schema", ""))
    try:
        draft.check_schema(rules)
    except jsonschema.SchemaError as error:
        raise ValueError(f"the schema is not valid: {one_line(error.message, 200)}") from None
    if schema and not schema.keys() & draft.VALIDATORS.keys():
        raise ValueError('the schema has no keyword such as "type", so any JSON would pass')
    for part in _parts_of(rules, draft):
        if part.get("nullable") is True:
            raise ValueError(
                'the schema has OpenAPI\'s "nullable", which JSON Schema ignores; write "type": '
                '["string", "null"] or the like'
            )


def _parts_of(schema: dict[str, Any], draft: Any) -> Iterator[dict[str, Any]]:
    """Yields each part of a schema that can apply. Raises `ValueError` for a `$ref` to none."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    specification = specification_with(draft.META_SCHEMA["$schema"])
    root = specification.create_resource(schema)
    waiting = [(root, Registry().resolver_with_root(root))]
    seen = set()
    while waiting:
        resource, resolver = waiting.pop()
        part = resource.contents
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        if "$ref" in part:
            try:
                target = resolver.lookup(part["$ref"])
            except Unresolvable:
                problem = (
                    f"the $ref {part['$ref']} is not within the schema, and nothing is fetched"
                )
                raise ValueError(f"{problem}; copy that part into $defs") from None
            waiting.append((specification.create_resource(target.contents), target.resolver))
