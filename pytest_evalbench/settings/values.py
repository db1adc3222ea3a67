"""Turns an option's value, typed as text or passed from Python, into what the run uses.

Each parser takes the value and the folder that relative paths start from, and raises `ValueError`
with the cause. The caller adds the option's name.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pytest_evalbench.errors import suggest
from pytest_evalbench.json_values import validate_depth
from pytest_evalbench.settings.model_spec import ModelSpec
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.text import well_formed

_Entry = TypeVar("_Entry")

_ORDERS = ("shuffled", "file")
_TRUE_WORDS = ("true", "yes", "on", "1")
_FALSE_WORDS = ("false", "no", "off", "0")
_RESERVED_PARAMETERS = ("model", "messages", "stream", "api_key", "extra_headers")
_NUMERIC_PARAMETERS = ("temperature", "max_tokens", "max_completion_tokens")

_FUNCTION_SPEC = r"py:[\w.]+:[\w.]+"  # py:my_app.chat:answer
_WHOLE_NUMBER = r"[+-]?[0-9]{1,20}"
_HEADER_NAME = r"[\w.-]+"  # X-Team
_SUITE_NAME = r"[a-z]\w*"  # support_2
_ITEM = r"(?:evalbench::)?(?P<benchmark>[\w-]+)\[(?P<id>.+)\]"  # eq_bench[42], or its node id
_THRESHOLD_TARGET = r"[\w-]+(\..+)?"  # eq_bench or arena_hard.elo

# The commas that separate entries. Any other comma is a part of a path, an id or a topic.
# Before a name, as in "eq_bench,arena_hard", but not in "eq_bench=a,b.csv".
_DATASET_SEPARATOR = r",(?=\s*[\w-]*\s*(?:[=,\n]|$))"
# Between two items, as in "eq_bench[1],eq_bench[2]", but not in "support[a,b]".
_ITEM_SEPARATOR = r"(?<=\]),\s*(?=[\w:-]+\[)"
# After a number and before a name, as in "eq_bench=70,arena_hard=50".
_THRESHOLD_SEPARATOR = r"(?<=[\d\s]),(?=\s*[A-Za-z])"


# A line break before the next entry, and not within a template.
_COLUMN_SEPARATOR = r"\n(?=\s*[\w-]+\.[\w -]+=)"


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    # For input that the provider reads from its own cache, or writes to it. None is no discount.
    cache_read: float | None = None
    cache_write: float | None = None
    fee: float = 0  # in dollars for each request

    def of(
        self,
        input_tokens: float,
        output_tokens: float,
        read: int = 0,
        written: int = 0,
        requests: int = 1,
    ) -> float:
        """Returns the cost in dollars. `read` and `written` are the cached parts of the input."""
        cost = self.input * max(input_tokens - read - written, 0) + self.output * output_tokens
        cost += read * (self.input if self.cache_read is None else self.cache_read)
        cost += written * (self.input if self.cache_write is None else self.cache_write)
        return cost / 1e6 + requests * self.fee


def text(value: Any, _: Path) -> str:
    if type(value) is bool or not isinstance(value, str | int | float):
        raise ValueError(f"expected text, not {type(value).__name__}")
    if not str(value).strip():
        raise ValueError("the value is empty")
    return well_formed(str(value))


def text_or_nothing(value: Any, folder: Path) -> str:
    if isinstance(value, str) and not value.strip():
        return ""
    return text(value, folder)


def model(value: Any, folder: Path) -> ModelSpec:
    if callable(value):
        return value  # type: ignore[no-any-return]
    name = text(value, folder).strip()
    is_bad_function = name.startswith("py:") and not re.fullmatch(_FUNCTION_SPEC, name)
    if name == "hf:" or is_bad_function:
        raise ValueError(f"expected hf:REPO_OR_FOLDER or py:MODULE:FUNCTION, not {name!r}")
    return name


def source(value: Any, folder: Path) -> ModelSpec | Path:
    """Parses a model, or the path of a result file that holds a model's answers."""
    names_json_file = isinstance(value, str) and value.strip().lower().endswith(".json")
    if names_json_file or isinstance(value, PurePath):
        return path(value, folder)
    return model(value, folder)


def model_or_answers(value: Any, folder: Path) -> ModelSpec | Path:
    """Parses what `source` does, or the path of a file of answers in JSON Lines."""
    if isinstance(value, str) and value.strip().lower().endswith(".jsonl"):
        return path(value, folder)
    return source(value, folder)


def flag(value: Any, _: Path) -> bool:
    word = str(value).strip().lower()
    if word in _TRUE_WORDS:
        return True
    if word in _FALSE_WORDS:
        return False
    raise ValueError(f"expected true or false, not {value!r}")


def whole(value: Any, _: Path, least: int = 0) -> int:
    if not re.fullmatch(_WHOLE_NUMBER, str(value).strip()) or int(value) < least:
        raise ValueError(f"expected a whole number of {least} or more, not {value!r}")
    return int(value)


def count(value: Any, folder: Path) -> int:
    return whole(value, folder, least=1)


def positive(value: Any, _: Path) -> float:
    number = _finite(value)
    if number <= 0:
        raise ValueError(f"expected a number above 0, not {value!r}")
    return number


def not_negative(value: Any, _: Path) -> float:
    number = _finite(value)
    if number < 0:
        raise ValueError(f"expected a number of 0 or more, not {value!r}")
    return number


def order(value: Any, _: Path) -> str:
    word = str(value).strip().lower()
    if word not in _ORDERS:
        raise ValueError(f"{value!r} is unknown; {suggest(word, _ORDERS)}")
    return word


def path(value: Any, folder: Path) -> Path:
    if not isinstance(value, str | PurePath):
        raise ValueError(f"expected a path, not {type(value).__name__}")
    if not str(value).strip():
        raise ValueError("the path is empty")
    try:
        return folder / Path(str(value).strip()).expanduser()
    except RuntimeError:
        raise ValueError(
            f"the home folder in {str(value)!r} is unknown; give the full path"
        ) from None


def data_source(value: Any, folder: Path) -> str | Path:
    return _keyword(value, "official", "starter") or path(value, folder)


def cache_folder(value: Any, folder: Path) -> str | Path:
    if value is False:
        return "off"
    return _keyword(value, "off") or path(value, folder)


def url(value: Any, _: Path) -> str:
    address = str(value).strip()
    if not _is_http_url(address):
        # The message leaves the value out: it can hold a password.
        raise ValueError("expected an address such as http://127.0.0.1:8000/v1")
    return address


def key(value: Any, _: Path) -> str | None:
    """Parses an API key. An empty one is no key: CI systems expand an unset secret to nothing."""
    return _header_text(value) or None


def headers(value: Any, _: Path) -> dict[str, str]:
    by_name = {}
    for name, content in _pairs(value):
        if content is None or not re.fullmatch(_HEADER_NAME, name, re.ASCII):
            raise ValueError("expected NAME=VALUE")
        by_name[name] = _header_text(content)
    return by_name


def parameters(value: Any, _: Path) -> dict[str, Any]:
    """Parses request parameters, given as a JSON object or as a dictionary."""
    config = _json_object(value)
    if isinstance(config.get("extra_body"), dict):  # the SDK's name for more keys of the body
        extra_body = config.pop("extra_body")
        config.update(extra_body)
    for name in _RESERVED_PARAMETERS:
        if name in config and config[name] is not False:
            raise ValueError(f"{name!r} cannot be set here; remove it from the JSON")
    for name in _NUMERIC_PARAMETERS:
        number = config.get(name)
        if number is None:
            continue
        if type(number) not in (int, float) or number < 0:
            raise ValueError(f"{name} must be a number of 0 or more, not {number!r}")
    return config


def datasets(value: Any, folder: Path) -> dict[str, Path | None]:
    """Parses NAME[=PATH] entries. A benchmark that is named without a file gets `None`."""
    files: dict[str, Path | None] = {}
    for typed_name, file in _pairs(value, _DATASET_SEPARATOR):
        name = normal_name(typed_name)
        if name in files:
            raise ValueError(f"{typed_name} is named twice")
        files[name] = None if file is None else path(file, folder)
    if not files:
        raise ValueError("no benchmark is named; name at least one, such as eq_bench")
    return files


def suites(value: Any, folder: Path) -> dict[str, Path]:
    """Parses NAME=PATH entries into a file for each suite."""
    files = {}
    for typed_name, file in _pairs(value):
        name = normal_name(typed_name)
        if file is None or not re.fullmatch(_SUITE_NAME, name, re.ASCII):
            raise ValueError(f"expected NAME=PATH, such as support=prompts.csv, not {typed_name!r}")
        if name in files:
            raise ValueError(f"{typed_name} is named twice")
        files[name] = path(file, folder)
    return files


def columns(value: Any, _: Path) -> dict[str, dict[str, str]]:
    """Parses NAME.OURS=THEIRS entries into, for each file, its columns by our names for them."""
    pairs = []
    for target, theirs in _pairs(value, lines=_COLUMN_SEPARATOR):
        if isinstance(theirs, Mapping):  # from Python: {"support": {"prompt": "text"}}
            pairs += [(f"{target}.{ours}", column) for ours, column in theirs.items()]
        else:
            pairs.append((target, theirs))
    by_file: dict[str, dict[str, str]] = {}
    for target, theirs in pairs:
        name, _dot, ours = normal_name(target).partition(".")
        if not (name and ours and theirs):
            raise ValueError(f"expected NAME.OURS=THEIRS, such as support.prompt=text: {target!r}")
        if ours in by_file.setdefault(name, {}):
            raise ValueError(f"{target} is named twice")
        by_file[name][ours] = str(theirs)
    return by_file


def items(value: Any, _: Path) -> tuple[tuple[str, str], ...]:
    """Parses BENCHMARK[ID] entries into pairs of a benchmark and an id."""
    pairs = []
    for entry in _entries(value, _ITEM_SEPARATOR):
        match = re.fullmatch(_ITEM, entry.strip())
        if not match:
            raise ValueError(f"expected BENCHMARK[ID], such as eq_bench[42], not {entry!r}")
        pairs.append((normal_name(match["benchmark"]), match["id"].strip()))
    return _without_repeats(pairs)


def minima(value: Any, _: Path) -> tuple[Threshold, ...]:
    return _thresholds(value, upper=False)


def maxima(value: Any, _: Path) -> tuple[Threshold, ...]:
    return _thresholds(value, upper=True)


def prices(value: Any, folder: Path) -> dict[str, Price]:
    """Parses MODEL=IN,OUT entries into a price for each model."""
    by_model = {}
    for name, rates in _pairs(value):
        if not isinstance(rates, tuple | list):
            rates = str(rates).split(",")
        if not name or len(rates) != 2:
            raise ValueError("expected MODEL=IN,OUT, such as my-model=0.5,1.5")
        input_rate, output_rate = rates
        by_model[name] = Price(not_negative(input_rate, folder), not_negative(output_rate, folder))
    return by_model


def normal_name(typed: str) -> str:
    """Returns a name in lower case, with an underscore for each run of spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", typed.strip().lower())


def _is_http_url(address: str) -> bool:
    if re.search(r"\s", address) or not address.isprintable():
        return False
    try:
        parts = urlsplit(address)
        port = parts.port  # raises if the port is not valid
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and port != 0


def _json_object(value: Any) -> dict[str, Any]:
    try:
        if isinstance(value, str):
            value = json.loads(value)
        # The round trip copies the value, and rejects what a request could not carry.
        serialised = json.dumps(value, allow_nan=False, ensure_ascii=False)
        content = json.loads(well_formed(serialised))
        validate_depth(content)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise ValueError('expected a JSON object such as {"temperature": 0}')
    return content


def _thresholds(value: Any, upper: bool) -> tuple[Threshold, ...]:
    thresholds = []
    for target, bound in _pairs(value, _THRESHOLD_SEPARATOR):
        if bound is None or not re.fullmatch(_THRESHOLD_TARGET, target):
            raise ValueError(f"expected BENCHMARK[.FIELD]=VALUE, such as eq_bench=70: {target!r}")
        benchmark, _, field = normal_name(target).partition(".")
        thresholds.append(Threshold(benchmark, field or "score", _finite(bound), upper))
    return _without_repeats(thresholds)


def _pairs(value: Any, separator: str = "", lines: str = "\n") -> list[tuple[str, Any]]:
    """Returns NAME=VALUE entries, or a mapping, as pairs. A bare NAME has the value `None`."""
    if isinstance(value, Mapping):
        return [(str(name).strip(), content) for name, content in value.items()]
    pairs: list[tuple[str, Any]] = []
    for entry in _entries(value, separator, lines):
        name, equals_sign, content = entry.partition("=")
        if equals_sign:
            pairs.append((name.strip(), content.strip()))
        else:
            pairs.append((name.strip(), None))
    return pairs


def _entries(value: Any, separator: str, lines: str = "\n") -> list[str]:
    """Splits one text, or several, at the patterns `lines` and `separator`."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    arguments = value if is_several else [value]
    entries = []
    for argument in arguments:
        parts = re.split(f"{lines}|{separator}" if separator else lines, str(argument))
        entries += [part for part in parts if part.strip()]
    if arguments and not entries:
        raise ValueError("the value is empty")
    return entries


def _without_repeats(entries: Iterable[_Entry]) -> tuple[_Entry, ...]:
    return tuple(dict.fromkeys(entries))


def _keyword(value: Any, *words: str) -> str | None:
    """Returns the one of `words` that the value spells, in any letter case, or `None`."""
    if not isinstance(value, str):
        return None
    word = value.strip().lower()
    return word if word in words else None


def _finite(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"expected a number, not {value!r}")
    return number


def _header_text(value: Any) -> str:
    content = str(value).strip()
    if not (content.isascii() and content.isprintable()):
        raise ValueError(
            "the value holds a character that an HTTP header cannot carry; use printable ASCII"
        )
    return content
