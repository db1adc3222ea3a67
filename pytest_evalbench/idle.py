"""What the plugin does in a run that has neither a model nor a marked test: it only objects."""

from collections.abc import Iterable

import pytest

from pytest_evalbench.settings import OPTIONS, flag_of, flags_in

_GATES = ("min", "max", "baseline", "update_baseline", "against", "rule_out")


def has_typed_gates(config: pytest.Config) -> bool:
    return bool(typed_options(config, _GATES))


def has_baseline(config: pytest.Config) -> bool:
    return bool(config.getoption("eval_baseline") or config.getini("eval_baseline"))


def compares_with_baseline(config: pytest.Config) -> bool:
    return has_baseline(config) and not config.getoption("eval_update_baseline")


def refuse_typed_gates(config: pytest.Config) -> None:
    """Raises if a gate was typed, since the run would pass without it having been applied."""
    typed = typed_options(config, _GATES)
    if typed:
        from pytest_evalbench.hooks.options import set_old_files_aside

        set_old_files_aside(config, config.option)
        raise pytest.UsageError(f"{flag_of(typed[0])} cannot be applied: {_why_no_model(config)}")


def warning(config: pytest.Config) -> str | None:
    """Returns a warning if the user seems to have expected an evaluation."""
    if typed_options(config, OPTIONS) or (_project_took_model_flag(config) and _has_gates(config)):
        return f"evalbench did not run, and no gate was applied: {_why_no_model(config)}"
    return None


def _has_gates(config: pytest.Config) -> bool:
    keys = [f"eval_{name}" for name in _GATES]
    return any(config.getoption(key) or config.getini(key) for key in keys)


def typed_options(config: pytest.Config, names: Iterable[str]) -> list[str]:
    typed = flags_in(config.invocation_params.args)
    return [name for name in names if flag_of(name) in typed]


def _project_took_model_flag(config: pytest.Config) -> bool:
    """With no model of ours set, a `--model` on the command line must be the project's own."""
    return "--model" in flags_in(config.invocation_params.args)


def _why_no_model(config: pytest.Config) -> str:
    if _project_took_model_flag(config):
        return "this project has a --model of its own, so name the model with --eval-model"
    return "no --eval-model was given, and no marked test ran"
