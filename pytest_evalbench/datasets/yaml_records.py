"""Reads the records of a YAML file.

YAML would read `no` as false, `007` as 7 and `12:30` as 750. Here a row's own values stay text, as
in a spreadsheet, and nested ones are numbers or booleans only if JSON would read them so.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pytest_evalbench.datasets.cells import Doubtful, Unquoted
from pytest_evalbench.datasets.files import MAX_FILE_BYTES, MAX_ROWS, too_large, too_many_rows
from pytest_evalbench.datasets.headers import Columns
from pytest_evalbench.datasets.json_records import records_in
from pytest_evalbench.errors import UsageError
from pytest_evalbench.json_values import MAX_DEPTH, validate_depth

_TAG = "tag:yaml.org,2002:"
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9]\d*)",
    "float": r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?",
    "merge": r"<<",
}


_UNQUOTED_TAG = "!unquoted"
_EMPTY_TAG = "!empty"
_DEPTH_OF_ROWS = 3  # the document, a mapping, and the list of rows
_BYTES_PER_VALUE = 64  # about what Python needs for one, beside its text


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _name, _pattern in _PLAIN_VALUES.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z"), None)
_Loader.add_constructor(_UNQUOTED_TAG, lambda _, node: Unquoted(node.value))
_Loader.add_constructor(
    _EMPTY_TAG,
    lambda _, node: Doubtful.of(
        "", f"has {node.value}, which YAML reads as nothing; put quotes around it, or remove it"
    ),
)


def yaml_records(path: Path, text: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields each record after its location. The file holds a list of them."""
    if _has_too_many_rows(text):
        raise too_many_rows(path)
    loader = _Loader(text)
    try:
        root = loader.get_single_node()
        if root is None:
            return
        if _unpacked_size(root, {}) > MAX_FILE_BYTES:
            raise too_large(path, " once its aliases are written out")
        for row in _row_nodes(root):
            _keep_as_text(path, row)
            _note_lost_text(text, row)
        document = loader.construct_document(root)
        validate_depth(document)
    except UsageError:
        raise
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None
    yield from records_in(document, "", columns)


def _has_too_many_rows(text: str) -> bool:
    """Counts them with the quick parser, since loading so many would take minutes."""
    members = [0]  # of each list or mapping that is open
    with suppress(yaml.YAMLError):  # loading reports it
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            members[-1] += isinstance(event, yaml.NodeEvent)
            if members[-1] > MAX_ROWS and len(members) <= _DEPTH_OF_ROWS:
                return True
            if isinstance(event, yaml.CollectionStartEvent):
                members.append(0)
            elif isinstance(event, yaml.CollectionEndEvent):
                members.pop()
            if len(members) > MAX_DEPTH:
                break
    return False


def _row_nodes(root: yaml.Node) -> list[yaml.MappingNode]:
    """Returns the mappings that can be rows: those of the top list, or of a list just below."""
    nodes = [root]
    if isinstance(root, yaml.SequenceNode):
        nodes = list(root.value)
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
                is_member = node is not key and node is not value
                node.tag = _UNQUOTED_TAG if is_member else _TAG + "str"


def _note_lost_text(text: str, row: yaml.MappingNode) -> None:
    """Marks each value that is nothing to YAML though something was typed, such as "#1 brand"."""
    for place, (key, value) in enumerate(row.value):
        if value.tag != _TAG + "null" or not isinstance(key, yaml.ScalarNode):
            continue
        typed = value.value
        if not row.flow_style:
            rest_of_line = text[key.end_mark.index : key.end_mark.index + 100].partition("\n")[0]
            typed = rest_of_line.strip().removeprefix(":").strip()
        if typed:
            row.value[place] = (key, yaml.ScalarNode(_EMPTY_TAG, typed))


def _unpacked_size(node: yaml.Node, sizes: dict[int, int]) -> int:
    """Returns about how many bytes a node takes with every alias in it written out."""
    if id(node) not in sizes:
        if isinstance(node, yaml.ScalarNode):
            content = len(node.value)
        elif isinstance(node, yaml.SequenceNode):
            content = sum(_unpacked_size(member, sizes) for member in node.value)
        else:
            content = sum(_unpacked_size(part, sizes) for pair in node.value for part in pair)
        sizes[id(node)] = _BYTES_PER_VALUE + content
    return sizes[id(node)]
