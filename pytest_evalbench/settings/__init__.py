"""Every option, declared once: the command line, the ini keys and `run()` all come from here."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.settings import values
from pytest_evalbench.settings.values import ModelSpec, Price, Threshold

__all__ = ["OPTIONS", "Given", "ModelSpec", "Price", "Settings", "Threshold", "flag_of", "parse"]


class Option(NamedTuple):
    parse: values.Parser
    metavar: str | None  # None for a switch
    help: str
    repeatable: bool = False
    ini: bool = True
    env: str | None = None
    secret: bool = False


class Given(NamedTuple):
    """An option's value as it was given."""

    value: Any
    origin: str  # what a message calls it: the flag, the ini key or the variable
    folder: Path  # where a relative path starts


def _option(default: Any, *about: Any, **traits: Any) -> Any:
    return field(default_factory=lambda: default, metadata={"option": Option(*about, **traits)})


# fmt: off
# No generated repr: it would show the keys in a traceback.
@dataclass(frozen=True, repr=False, eq=False)
class Settings:
    model: ModelSpec = _option(
        "", values.model, "MODEL",
        "Evaluate a model at the endpoint, hf:REPO_OR_FOLDER or py:MODULE:FUNCTION. Also --model.",
        ini=False,
    )
    api_url: str | None = _option(
        None, values.url, "URL", "The endpoint's base URL.", env="OPENAI_BASE_URL"
    )
    api_key: str | None = _option(
        None, values.key, "KEY", "The endpoint's key.", ini=False, env="OPENAI_API_KEY", secret=True
    )
    header: Mapping[str, str] = _option(
        {}, values.headers, "NAME=VALUE", "An extra request header.", repeatable=True, secret=True
    )
    datasets: Mapping[str, Path | None] | None = _option(
        None, values.datasets, "NAME[=PATH],...", "Benchmarks to run (eq_bench,arena_hard)."
    )
    data: str | Path = _option(
        "official", values.path_or("official", "starter"), "SOURCE",
        "official, starter or a folder (official).",
    )
    limit: int | None = _option(None, values.whole(1), "N", "Items for each benchmark (all).")
    order: str = _option(
        "shuffled", values.one_of("shuffled", "file"), "ORDER", "shuffled or file (shuffled)."
    )
    seed: int = _option(0, values.whole(0), "N", "The shuffle's seed (0).")
    generation_config: Mapping[str, Any] = _option(
        {}, values.parameters, "JSON", "Laid over the model's request parameters."
    )
    system_prompt: str | None = _option(None, values.text, "TEXT", "The model's system message.")
    revise: bool = _option(False, values.flag, None, "Use EQ-Bench's critique-and-revise protocol.")
    judge: ModelSpec | None = _option(
        None, values.model, "MODEL", "The judge (the official one, if the endpoint lists it)."
    )
    judge_api_url: str | None = _option(
        None, values.url, "URL", "The judge's base URL (the model's)."
    )
    judge_api_key: str | None = _option(
        None, values.key, "KEY", "The judge's key.",
        ini=False, env="EVALBENCH_JUDGE_API_KEY", secret=True,
    )
    judge_header: Mapping[str, str] = _option(
        {}, values.headers, "NAME=VALUE", "An extra header for the judge.",
        repeatable=True, secret=True,
    )
    judge_config: Mapping[str, Any] = _option(
        {}, values.parameters, "JSON", "Laid over the judge's request parameters."
    )
    min: tuple[Threshold, ...] = _option(
        (), values.thresholds, "BENCHMARK[.FIELD]=VALUE", "Fail below this value.", repeatable=True
    )
    baseline: Path | None = _option(
        None, values.path, "PATH", "Fail on a regression from this earlier result."
    )
    max_drop: float = _option(
        0.0, values.not_negative, "POINTS", "The drop from the baseline that is allowed (0)."
    )
    update_baseline: bool = _option(
        False, values.flag, None, "Write this run to the baseline's path, and do not compare."
    )
    early_stop: bool = _option(
        False, values.flag, None, "Stop Arena-Hard once its score threshold is decided."
    )
    concurrency: int = _option(
        16, values.whole(1), "N", "Most requests in flight at one endpoint (16)."
    )
    timeout: float = _option(600.0, values.positive, "SECONDS", "Time for one attempt (600).")
    retries: int = _option(5, values.whole(0), "N", "Further attempts for one request (5).")
    cache: str | Path | None = _option(
        None, values.path_or("off"), "FOLDER", "Where replies are kept, or off (pytest's cache)."
    )
    cache_tag: str | None = _option(
        None, values.text, "TAG", "Names the weights, so that their answers are always reused."
    )
    resume: bool = _option(False, values.flag, None, "Reuse the answers of the last run.")
    max_cost: float | None = _option(
        None, values.positive, "DOLLARS", "Stop the run when it has cost this much."
    )
    price: Mapping[str, Price] = _option(
        {}, values.prices, "MODEL=IN,OUT", "Dollars for a million tokens.", repeatable=True
    )
    json: Path | None = _option(None, values.path, "PATH", "Write the result here.")
    markdown: Path | None = _option(None, values.path, "PATH", "Write a summary here.")
# fmt: on


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings)}


def flag_of(name: str) -> str:
    return f"--eval-{name.replace('_', '-')}"


def parse(given: Mapping[str, Given]) -> Settings:
    """Checks the given values. The environment fills in those that are missing."""
    from_environment = {
        name: Given(os.environ[option.env], option.env, Path())
        for name, option in OPTIONS.items()
        if option.env and os.environ.get(option.env)
    }
    parsed = {}
    for name, (value, origin, folder) in {**from_environment, **given}.items():
        if name not in OPTIONS:
            raise UsageError(f"{origin} is not an option; {suggest(name, OPTIONS)}")
        try:
            parsed[name] = OPTIONS[name].parse(value, folder)
        except ValueError as error:
            raise UsageError(f"{origin}: {error}") from None
    return Settings(**parsed)
