"""The keyword arguments of `run()`, for type checkers. A test keeps them equal to the options."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypedDict

_Path = str | PathLike[str]
_Model = _Path | Callable[..., Any]
_Entries = str | Iterable[str] | Mapping[str, Any]  # one NAME=VALUE, several, or a mapping
_Json = str | Mapping[str, Any]


class Keywords(TypedDict, total=False):
    """`None` is the same as leaving an argument out."""

    api_url: str | None
    api_key: str | None
    order: str | None
    system_prompt: str | None
    judge_api_url: str | None
    judge_api_key: str | None
    against_api_url: str | None
    against_api_key: str | None
    against_system_prompt: str | None
    cache_tag: str | None
    label: str | None
    limit: int | None
    seed: int | None
    repeats: int | None
    concurrency: int | None
    retries: int | None
    rule_out: float | None
    max_drop: float | None
    timeout: float | None
    max_cost: float | None
    revise: bool | None
    update_baseline: bool | None
    early_stop: bool | None
    stream: bool | None
    resume: bool | None
    header: _Entries | None
    datasets: _Entries | None
    suite: _Entries | None
    cases: _Entries | None
    column: _Entries | None
    criteria: _Entries | None
    exclude: _Entries | None
    judge_header: _Entries | None
    against_header: _Entries | None
    min: _Entries | None
    max: _Entries | None
    price: _Entries | None
    generation_config: _Json | None
    judge_config: _Json | None
    against_config: _Json | None
    judge: _Model | None
    against: _Model | None
    data: _Path | None
    baseline: _Path | None
    json: _Path | None
    markdown: _Path | None
    html: _Path | None
    cache: _Path | bool | None
