"""Turns an option's value, typed as text or passed from Python, into what the run uses.

Each parser takes the value and the folder that relative paths start from, and raises `ValueError`
with the cause. The caller adds the option's name.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pytest_evalbench.errors import suggest
from pytest_evalbench.settings.model_spec import ModelSpec
from pytest_evalbench.settings.thresholds import Threshold
from pytest_evalbench.text import well_formed

MAX_DEPTH = 50
_ORDERS = ("shuffled", "file")


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


def text(value: Any, _: Path) -> str:
    if type(value) is bool or not isinstance(value, str | int | float):
        raise ValueError(f"expected text, not {type(value).__name__}")
    if not str(value).strip():
        raise ValueError("the value is empty")
    return well_formed(str(value))


def text_or_nothing(value: Any, folder: Path) -> str:
    return "" if isinstance(value, str) and not value.strip() else text(value, folder)


def model(value: Any, folder: Path) -> ModelSpec:
    if callable(value):
        return value  # type: ignore[no-any-return]
    name = text(value, folder).strip()
    if name == "hf:" or (name.startswith("py:") and not re.fullmatch(r"py:[\w.]+:[\w.]+", name)):
        raise ValueError(f"expected hf:REPO_OR_FOLDER or py:MODULE:FUNCTION, not {name!r}")
    return name


def source(value: Any, folder: Path) -> ModelSpec | Path:
    stored = isinstance(value, str) and value.strip().lower().endswith(".json")
    return path(value, folder) if stored or isinstance(value, PurePath) else model(value, folder)


def flag(value: Any, _: Path) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"expected true or false, not {value!r}")
    return word in ("true", "yes", "on", "1")


def whole(value: Any, _: Path, least: int = 0) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,20}", str(value).strip()) or int(value) < least:
        raise ValueError(f"expected a whole number of {least} or more, not {value!r}")
    return int(value)


def count(value: Any, folder: Path) -> int:
    return whole(value, folder, least=1)


def positive(value: Any, _: Path) -> float:
    if (number := _finite(value)) <= 0:
        raise ValueError(f"expected a number above 0, not {value!r}")
    return number


def not_negative(value: Any, _: Path) -> float:
    if (number := _finite(value)) < 0:
        raise ValueError(f"expected a number of 0 or more, not {value!r}")
    return number


def order(value: Any, _: Path) -> str:
    if (word := str(value).strip().lower()) not in _ORDERS:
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
        raise ValueError(f"the home folder in {str(value)!r} is unknown") from None


def data_source(value: Any, folder: Path) -> str | Path:
    return _keyword(value, "official", "starter") or path(value, folder)


def cache_folder(value: Any, folder: Path) -> str | Path:
    return "off" if value is False else _keyword(value, "off") or path(value, folder)


def url(value: Any, _: Path) -> str:
    # The messages leave the value out: it can hold a password.
    address = str(value).strip()
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", address) or not address.isprintable():
        raise ValueError("expected an address such as http://127.0.0.1:8000/v1")
    return address


def key(value: Any, _: Path) -> str | None:
    """An empty key is no key: CI systems expand a secret that is not set to nothing."""
    return _header_text(value) or None


def headers(value: Any, _: Path) -> dict[str, str]:
    found = {}
    for name, content in _pairs(value):
        if content is None or not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise ValueError("expected NAME=VALUE")
        found[name] = _header_text(content)
    return found


def parameters(value: Any, _: Path) -> dict[str, Any]:
    try:
        config = json.loads(value) if isinstance(value, str) else value
        config = json.loads(well_formed(json.dumps(config, allow_nan=False, ensure_ascii=False)))
        check_depth(config)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise ValueError('expected a JSON object such as {"temperature": 0}')
    if isinstance(config.get("extra_body"), dict):  # the SDK's name for more keys of the body
        config |= config.pop("extra_body")
    for name in ("model", "messages", "stream", "api_key", "extra_headers"):
        if config.get(name, False) is not False:
            raise ValueError(f"{name!r} cannot be set here")
    for name in ("temperature", "max_tokens", "max_completion_tokens"):
        number = config.get(name)
        if number is not None and (type(number) not in (int, float) or number < 0):
            raise ValueError(f"{name} must be a number of 0 or more, not {number!r}")
    return config


def datasets(value: Any, folder: Path) -> dict[str, Path | None]:
    chosen: dict[str, Path | None] = {}
    # A comma that is not followed by a name belongs to a path.
    for name, file in _pairs(value, separator=r",(?=\s*[\w-]*\s*(?:[=,\n]|$))"):
        if normal_name(name) in chosen:
            raise ValueError(f"{name} is named twice")
        chosen[normal_name(name)] = None if file is None else path(file, folder)
    if not chosen:
        raise ValueError("no benchmark is named")
    return chosen


def suites(value: Any, folder: Path) -> dict[str, Path]:
    found = {}
    for typed, file in _pairs(value):
        name = normal_name(typed)
        if file is None or not re.fullmatch(r"[a-z]\w*", name, re.ASCII):
            raise ValueError(f"expected NAME=PATH, such as support=prompts.csv, not {typed!r}")
        if name in found:
            raise ValueError(f"{typed} is named twice")
        found[name] = path(file, folder)
    return found


def items(value: Any, _: Path) -> tuple[tuple[str, str], ...]:
    found = {}
    for entry in _entries(value, separator=r"(?<=\]),\s*(?=[\w:-]+\[)"):
        if not (item := re.fullmatch(r"(?:evalbench::)?([\w-]+)\[(.+)\]", entry.strip())):
            raise ValueError(f"expected BENCHMARK[ID], such as eq_bench[42], not {entry!r}")
        found[normal_name(item[1]), item[2].strip()] = True
    return tuple(found)


def minima(value: Any, _: Path, upper: bool = False) -> tuple[Threshold, ...]:
    found: dict[Threshold, None] = {}
    for target, bound in _pairs(value, separator=r"(?<=[\d\s]),(?=\s*[A-Za-z])"):
        if bound is None or not re.fullmatch(r"[\w-]+(\..+)?", target):
            raise ValueError(f"expected BENCHMARK[.FIELD]=VALUE, such as eq_bench=70: {target!r}")
        benchmark, _dot, field = normal_name(target).partition(".")
        found[Threshold(benchmark, field or "score", _finite(bound), upper)] = None
    return tuple(found)


def maxima(value: Any, folder: Path) -> tuple[Threshold, ...]:
    return minima(value, folder, upper=True)


def prices(value: Any, folder: Path) -> dict[str, Price]:
    found = {}
    for name, rates in _pairs(value):
        parts = rates if isinstance(rates, tuple | list) else str(rates).split(",")
        if not name or len(parts) != 2:
            raise ValueError("expected MODEL=IN,OUT, such as my-model=0.5,1.5")
        found[name] = Price(*(not_negative(part, folder) for part in parts))
    return found


def normal_name(typed: str) -> str:
    """A name without the differences that people do not mean: letter case, spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", typed.strip().lower())


def check_depth(value: object) -> None:
    """Raises `ValueError` for JSON that is nested further than any real data."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return
        level = [x for each in nested for x in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(f"nested more than {MAX_DEPTH} levels deep")


def _pairs(value: Any, separator: str = "\n") -> list[tuple[str, Any]]:
    """`NAME=VALUE` entries or a mapping, as pairs. A bare `NAME` has the value `None`."""
    if isinstance(value, Mapping):
        return [(str(name).strip(), content) for name, content in value.items()]
    parts = [entry.partition("=") for entry in _entries(value, separator)]
    return [(name.strip(), content.strip() if sign else None) for name, sign, content in parts]


def _entries(value: Any, separator: str) -> list[str]:
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    parts = (part for entry in given for part in re.split(f"\n|{separator}", str(entry)))
    entries = [part for part in parts if part.strip()]
    if given and not entries:
        raise ValueError("the value is empty")
    return entries


def _keyword(value: Any, *words: str) -> str | None:
    word = value.strip().lower() if isinstance(value, str) else None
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
        raise ValueError("the value holds a character that an HTTP header cannot carry")
    return content
