"""Reads the records of a YAML file.

YAML would read `no` as false, `007` as 7 and `12:30` as 750. Here a row's own values stay text, as
in a spreadsheet, and nested ones are numbers or booleans only if JSON would read them so.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pytest_evalbench.datasets.headers import Columns
from pytest_evalbench.datasets.json_records import records_in
from pytest_evalbench.errors import UsageError
from pytest_evalbench.json_values import validate_depth

_TAG = "tag:yaml.org,2002:"
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9]\d*)",
    "float": r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _name, _pattern in _PLAIN_VALUES.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z"), None)


def yaml_records(path: Path, text: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields each record after its location. The file holds a list of them."""
    loader = _Loader(text)
    try:
        root = loader.get_single_node()
        if root is None:
            return
        for row in _row_nodes(root):
            _keep_as_text(path, row)
        document = loader.construct_document(root)
        validate_depth(document)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None
    yield from records_in(document, "", columns)


def _row_nodes(root: yaml.Node) -> list[yaml.MappingNode]:
    """Returns the mappings that can be rows: those of the top list, or of a list just below."""
    nodes = [root]
    if isinstance(root, yaml.SequenceNode):
        nodes = root.value
    elif isinstance(root, yaml.MappingNode):
        for _, value in root.value:
            nodes += value.value if isinstance(value, yaml.SequenceNode) else [value]
    return [node for node in nodes if isinstance(node, yaml.MappingNode)]


def _keep_as_text(path: Path, row: yaml.MappingNode) -> None:
    """Marks a row's keys and simple values as text. Raises if it has one key twice."""
    keys = set()
    for key, value in row.value:
        if str(key.value) in keys:  # YAML would keep only the last, and a check would be lost
            line = key.start_mark.line + 1
            raise UsageError(f"{path}, line {line}: {key.value} is given twice; use one list")
        keys.add(str(key.value))
        members = value.value if isinstance(value, yaml.SequenceNode) else [value]
        for node in (key, *members):
            if isinstance(node, yaml.ScalarNode) and node.tag.endswith(("bool", "int", "float")):
                node.tag = _TAG + "str"
