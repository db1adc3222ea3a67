"""Every option, declared once: the command line, the ini keys and `run()` all come from here.

Every pytest run loads this file, with or without a model. So it imports nothing of its own, and
names each option's parser in `values` without loading it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from pathlib import Path

    from pytest_evalbench.settings.model_spec import ModelSpec
    from pytest_evalbench.settings.thresholds import Threshold
    from pytest_evalbench.settings.values import Price


class Option:
    """The declaration of one option."""

    def __init__(
        self,
        default: Any,
        parser: str,  # the name of a function in `values`
        metavar: str | None,  # None for a switch
        help: str,
        *,
        repeatable: bool = False,
        ini: bool = True,  # whether the ini file may set it
        env: str | None = None,  # the environment variable to fall back on
        secret: bool = False,  # whether it is left out of the command that reports show
    ) -> None:
        self.default = default
        self.parser = parser
        self.metavar = metavar
        self.help = help
        self.repeatable = repeatable
        self.ini = ini
        self.env = env
        self.secret = secret


# An attribute of Settings is an Option on the class, and that option's value on an instance.
# This untyped alias lets each be annotated with the type of its value.
_option: Any = Option


# fmt: off
class Settings:
    """The options of one run, read-only, each under its name in `run()`."""

    model: ModelSpec | Path = _option(
        "", "model_or_answers", "MODEL",
        "Evaluate a model at the endpoint, hf:REPO_OR_FOLDER, py:MODULE:FUNCTION, or the stored "
        "answers in a .json or .jsonl file. Also --model.",
        ini=False,
    )
    api_url: str | None = _option(
        None, "url", "URL", "The endpoint's base URL.", env="OPENAI_BASE_URL"
    )
    api_key: str | None = _option(
        None, "key", "KEY", "The endpoint's key.", ini=False, env="OPENAI_API_KEY", secret=True
    )
    header: Mapping[str, str] = _option(
        {}, "headers", "NAME=VALUE", "An extra request header.", repeatable=True, secret=True
    )
    datasets: Mapping[str, Path | None] | None = _option(
        None, "datasets", "NAME[=PATH],...", "Benchmarks to run (eq_bench,arena_hard)."
    )
    suite: Mapping[str, Path] = _option(
        {}, "suites", "NAME=PATH", "A file of your own prompts.", repeatable=True
    )
    cases: Mapping[str, Path] = _option(
        {}, "suites", "NAME=PATH", "A file of your own cases, with checks.", repeatable=True
    )
    column: Mapping[str, Mapping[str, str]] = _option(
        {}, "columns", "NAME.OURS=THEIRS",
        "Read a column of your file, or a template such as '{a} {b}', under one of our names.",
        repeatable=True,
    )
    criteria: Mapping[str, Path] = _option(
        {}, "suites", "SUITE=PATH", "A text file that tells a suite's judge what to look for.",
        repeatable=True,
    )
    exclude: tuple[tuple[str, str], ...] = _option(
        (), "items", "BENCHMARK[ID]", "Leave this item out.", repeatable=True
    )
    data: str | Path = _option(
        "official", "data_source", "SOURCE", "official, starter or a folder (official).",
    )
    limit: int | None = _option(None, "count", "N", "Items for each benchmark (all).")
    order: str = _option("shuffled", "order", "ORDER", "shuffled or file (shuffled).")
    seed: int = _option(0, "whole", "N", "The shuffle's seed (0).")
    repeats: int = _option(1, "count", "N", "How often each item is asked; it scores the mean (1).")
    generation_config: Mapping[str, Any] = _option(
        {}, "parameters", "JSON", "Laid over the model's request parameters."
    )
    system_prompt: str | None = _option(None, "text", "TEXT", "The model's system message.")
    revise: bool = _option(False, "flag", None, "Use EQ-Bench's critique-and-revise protocol.")
    judge: ModelSpec | None = _option(
        None, "model", "MODEL", "The judge (the official one, if the endpoint lists it)."
    )
    judge_api_url: str | None = _option(None, "url", "URL", "The judge's base URL (the model's).")
    judge_api_key: str | None = _option(
        None, "key", "KEY", "The judge's key.",
        ini=False, env="EVALBENCH_JUDGE_API_KEY", secret=True,
    )
    judge_header: Mapping[str, str] = _option(
        {}, "headers", "NAME=VALUE", "An extra header for the judge.",
        repeatable=True, secret=True,
    )
    judge_config: Mapping[str, Any] = _option(
        {}, "parameters", "JSON", "Laid over the judge's request parameters."
    )
    against: ModelSpec | Path | None = _option(
        None, "source", "SOURCE", "The model to beat, or a .json file with its answers."
    )
    against_api_url: str | None = _option(None, "url", "URL", "Its base URL (the model's).")
    against_api_key: str | None = _option(
        None, "key", "KEY", "Its key.", ini=False, env="EVALBENCH_AGAINST_API_KEY", secret=True
    )
    against_header: Mapping[str, str] = _option(
        {}, "headers", "NAME=VALUE", "An extra header for it.", repeatable=True, secret=True
    )
    against_config: Mapping[str, Any] | None = _option(
        None, "parameters", "JSON", "Laid over its request parameters (the model's)."
    )
    against_system_prompt: str | None = _option(
        None, "text_or_nothing", "TEXT", "Its system message; empty for none (the model's)."
    )
    min: tuple[Threshold, ...] = _option(
        (), "minima", "BENCHMARK[.FIELD]=VALUE", "Fail below this value.", repeatable=True
    )
    max: tuple[Threshold, ...] = _option(
        (), "maxima", "BENCHMARK.FIELD=VALUE", "Fail above this value.", repeatable=True
    )
    rule_out: float | None = _option(
        None, "positive", "POINTS", "Pass only once a drop of this size is ruled out."
    )
    baseline: Path | None = _option(
        None, "path", "PATH", "Fail on a regression from this earlier result."
    )
    max_drop: float = _option(
        0.0, "not_negative", "POINTS", "The drop from the baseline that is allowed (0)."
    )
    update_baseline: bool = _option(
        False, "flag", None, "Write this run to the baseline's path, and do not compare."
    )
    early_stop: bool = _option(
        False, "flag", None, "Stop Arena-Hard once its score threshold is decided."
    )
    concurrency: int = _option(16, "count", "N", "Most requests in flight at one endpoint (16).")
    stream: bool = _option(False, "flag", None, "Ask for streamed replies from the start.")
    timeout: float = _option(600.0, "positive", "SECONDS", "Time for one attempt (600).")
    retries: int = _option(5, "whole", "N", "Further attempts for one request (5).")
    cache: str | Path | None = _option(
        None, "cache_folder", "FOLDER", "Where replies are kept, or off (pytest's cache)."
    )
    cache_tag: str | None = _option(
        None, "text", "TAG", "Names the weights, so that their answers are always reused."
    )
    resume: bool = _option(False, "flag", None, "Reuse the answers of the last run.")
    max_cost: float | None = _option(
        None, "positive", "DOLLARS", "Stop the run when it has cost this much."
    )
    price: Mapping[str, Price] = _option(
        {}, "prices", "MODEL=IN,OUT", "Dollars for a million tokens.", repeatable=True
    )
    label: str | None = _option(None, "text", "TEXT", "Names the run in reports (the model).")
    json: Path | None = _option(None, "path", "PATH", "Write the result here.")
    markdown: Path | None = _option(None, "path", "PATH", "Write a summary here.")

    # These are no options.
    typed: frozenset[str] = frozenset()  # the options on the command line itself
    has_typed_ids: bool = False  # whether that names generated tests by their ids
    marker_minima: tuple[Threshold, ...] = ()  # the thresholds that markers set

    def __init__(self, **parsed: Any) -> None:
        defaults = {name: option.default for name, option in OPTIONS.items()}
        vars(self).update(defaults)
        vars(self).update(parsed)

    def with_changes(self, **changes: Any) -> Settings:
        return Settings(**{**vars(self), **changes})

    @property
    def typed_thresholds(self) -> tuple[Threshold, ...]:
        minima = self.min if "min" in self.typed else ()
        maxima = self.max if "max" in self.typed else ()
        return (*minima, *maxima)

    @property
    def thresholds(self) -> tuple[Threshold, ...]:
        """The thresholds that apply. A run that only stores a baseline has no change to check."""
        thresholds = (*self.min, *self.marker_minima, *self.max)
        if self.update_baseline and not self.against:
            return tuple(threshold for threshold in thresholds if not threshold.figure.of_change)
        return thresholds

    @property
    def own_names(self) -> list[str]:
        """The names of the user's suites and files of cases."""
        return [*self.suite, *self.cases]

    @property
    def has_stored_answers(self) -> bool:
        """Whether the model is a file of answers."""
        return not (isinstance(self.model, str) or callable(self.model))

    @property
    def compares(self) -> bool:
        """Whether the run is compared with a baseline or another model."""
        if self.against:
            return True
        return bool(self.baseline) and not self.update_baseline

    @property
    def drop_to_rule_out(self) -> float | None:
        """The value of `rule_out`, or `None` in a run that only stores a baseline."""
        if self.update_baseline and not self.against:
            return None
        return self.rule_out
# fmt: on


OPTIONS = {name: option for name, option in vars(Settings).items() if isinstance(option, Option)}


def flag_of(name: str) -> str:
    """Returns an option's command-line flag, such as --eval-api-url for `api_url`."""
    return f"--eval-{name.replace('_', '-')}"


def flags_in(arguments: Iterable[object]) -> set[str]:
    """Returns a command line's arguments without the values that follow an equals sign."""
    return {str(argument).partition("=")[0] for argument in arguments}
