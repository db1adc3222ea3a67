"""Makes a run's plan from its settings, and checks all that can be checked without a request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.benchmarks.marked_tests import MarkedTests
from pytest_evalbench.decision import marked_gates, scope
from pytest_evalbench.decision.rules import Rules
from pytest_evalbench.engine.planning import refusals
from pytest_evalbench.engine.planning.comparisons import HeadToHead, SecondModel, runs_head_to_head
from pytest_evalbench.engine.planning.sampling import load_task
from pytest_evalbench.engine.planning.stored_answers import AnswersFile
from pytest_evalbench.engine.planning.stored_run import (
    NamedRun,
    baseline_to_replace,
    run_to_compare_with,
)
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.setup import Setup, against_setup, runs_in_process
from pytest_evalbench.records import BenchmarkResult, Role
from pytest_evalbench.records.marked_runs import Listing
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.model_spec import ModelSpec


@dataclass(frozen=True, repr=False)
class Plan:
    settings: Settings
    tasks: Sequence[Task]  # none if all of a baseline's marked tests are gone
    compared: NamedRun | None  # the stored run that this one is compared with
    replaced: NamedRun | None  # the baseline that this run is to replace
    folder: Path  # where the run was started
    cache_folder: Path | None
    warnings: Sequence[str]
    test_paths: Sequence[str] = ()  # the arguments from which marked tests were collected
    collection_errors: Sequence[str] = ()
    unselected: Sequence[str] = ()  # the baseline's marked benchmarks that the user left out

    @property
    def any_task(self) -> Task | None:
        """One of the tasks, for what they all have in common."""
        return self.tasks[0] if self.tasks else None

    @property
    def has_only_marked_tests(self) -> bool:
        return all(task.is_marked for task in self.tasks)

    @property
    def stored_run(self) -> NamedRun | None:
        return self.compared or self.replaced

    @property
    def baseline(self) -> NamedRun | None:
        """The stored run that the result is to be concluded with."""
        return self.replaced if self.settings.update_baseline else self.compared

    @property
    def rules(self) -> Rules:
        return Rules.of(self.settings)

    def requires(self, task: Task) -> bool:
        """Says whether the user asked for this benchmark, so that skipping it would mislead."""
        settings = self.settings
        if settings.datasets or settings.own_names or settings.against or task.thresholds:
            return True
        return self.stored_run is not None and task.name in self.stored_run.scored_benchmarks


def make_plan(
    settings: Settings, folder: Path, default_cache: Path | None, listing: Listing | None = None
) -> Plan:
    """Loads the data and any stored run. Raises `UsageError` for whatever cannot work.

    `listing` has the marked tests that pytest collected.
    """
    listing = listing or Listing([])
    tests = marked_gates.group_tests(listing)
    warnings = marked_gates.idle_option_warnings(settings)
    settings = marked_gates.settings_for(settings, tests)
    refusals.validate_comparison_options(settings)
    compared = run_to_compare_with(settings)
    replaced = baseline_to_replace(settings)
    in_baseline = compared.scored_benchmarks if compared else {}
    settings = marked_gates.without_idle_change_thresholds(settings, in_baseline)
    answers = AnswersFile.read(settings.model) if isinstance(settings.model, Path) else None
    chosen = _choose_benchmarks(settings, tests, compared or replaced, answers)
    refusals.validate_options(settings, {name: entry.benchmark for name, entry in chosen.items()})

    tasks = []
    for name, (benchmark, path) in chosen.items():
        task = load_task(name, benchmark, path)
        if answers:
            task = _with_stored_answers(task, answers)
        task = _with_comparison(task, compared)
        if task.is_marked:
            stored = compared or replaced
            has_others = stored is not None and stored.has_tests_outside(name, listing)
            task = replace(task, may_lack_items=has_others or not listing.is_whole)
        refusals.validate_thresholds(task)
        warnings += refusals.warnings_of_wasted_repeats(task)
        tasks.append(task)
    if "rule_out" in settings.typed and settings.drop_to_rule_out:
        refusals.validate_something_is_compared(tasks)
    if replaced:
        replaced.validate_replaceable(tasks)
    if tasks:
        warnings += refusals.warnings_of_idle_options(tasks[0])
    cache_folder = _cache_folder(settings, default_cache)
    test_paths = listing.paths if tests or not tasks else ()
    return Plan(
        settings,
        tasks,
        compared,
        replaced,
        folder,
        cache_folder,
        warnings,
        test_paths,
        listing.errors,
        compared.benchmarks_outside(listing) if compared else (),
    )


def in_process_models(tasks: Sequence[Task]) -> dict[Role, ModelSpec]:
    """Returns those of the tasks' models that run in this process, and not at an endpoint."""
    specs: dict[Role, ModelSpec] = {}
    for task in tasks:
        for setup in task.setups:
            specs[setup.role] = setup.spec
        if task.judge_use != "never" and task.settings.judge:
            specs["judge"] = task.settings.judge
    return {role: spec for role, spec in specs.items() if runs_in_process(spec)}


def _choose_benchmarks(
    settings: Settings,
    tests: marked_gates.TestsByName,
    stored: NamedRun | None,
    answers: AnswersFile | None,
) -> dict[str, registry.Chosen]:
    if answers and not tests:
        return registry.choose(settings, default=_answered_benchmarks(answers, settings))
    if not tests:
        return registry.choose(settings) if settings.model else {}
    implied = []
    if settings.model:
        named = [threshold.benchmark for threshold in settings.thresholds]
        if stored:
            named += [
                name for name, old in stored.scored_benchmarks.items() if not _is_the_users(old)
            ]
        implied = [name for name in named if name not in tests and name not in settings.own_names]
    chosen = registry.choose(settings, implied, marked_names=tests)
    for name, members in tests.items():
        if name in chosen or name == registry.RESERVED_NAME:
            raise UsageError(f"{members[0].id}: the name {name} is taken; mark it with another")
        chosen[name] = registry.Chosen(MarkedTests(settings, members), None)
    return chosen


def _is_the_users(stored: BenchmarkResult) -> bool:
    """Says whether a stored benchmark takes a file or tests to run again, and not only its name."""
    return stored.has_own_items and not (stored.data and stored.data.source == "official")


def _answered_benchmarks(answers: AnswersFile, settings: Settings) -> list[str]:
    """Returns the benchmarks to run on stored answers, if the user names none."""
    own = [name for name, each in answers.answered_benchmarks.items() if _is_the_users(each)]
    if own and not (settings.datasets or settings.own_names):
        raise UsageError(
            f"--model: {answers.path.name} has answers for {own[0]}; name its file too, with "
            f"--eval-suite={own[0]}=PATH or --eval-cases={own[0]}=PATH"
        )
    return list(answers.answered_benchmarks)


def _with_stored_answers(task: Task, file: AnswersFile) -> Task:
    answers = file.answers_for(task.name)
    before = answers.before
    for name, value in before.protocol.items():
        only_the_judge_sees_it = name == "judge_prompt" and task.judge_use == "needed"
        if task.dataset.protocol.get(name, value) != value and not only_the_judge_sees_it:
            raise UsageError(
                f"--model: the answers for {task.name} in {file.path.name} were given under "
                f"another protocol, with {name} {value}"
            )

    if task.settings.repeats == 1 and "repeats" not in task.settings.typed:
        # A test whose marker has `repeats` says nothing of the option that the run was made with.
        repeats = answers.repeats(except_for={test.id for test in task.tests if test.repeats})
        task.benchmark.settings = task.settings.with_changes(repeats=repeats)
    model = replace(task.model, spec=file.result.model)
    task = replace(task, model=model, stored_answers=answers)
    if not before.sample and not before.excluded:
        return task
    # The stored run took only these items, so the others are not missing from it.
    taken = {item.id for item in before.items if not item.outside_sample}
    items = [item for item in task.ordered if item.id in taken]
    return task.sampled_from(items) if items else task


def _with_comparison(task: Task, stored: NamedRun | None) -> Task:
    settings = task.settings
    if task.is_marked and settings.against:
        return task
    if stored:
        covers_all = scope.covers_every_benchmark(bool(settings.model), Rules.of(settings))
        if task.name not in stored.scored_benchmarks and not covers_all:
            return task
        return stored.pair(task)
    against = against_setup(settings)
    return _with_model_to_beat(task, against) if against else task


def _with_model_to_beat(task: Task, against: Setup) -> Task:
    name = _distinct_name(against, task.model)
    if runs_head_to_head(task.benchmark):
        return replace(task, comparison=HeadToHead(name, against))
    return replace(task, comparison=SecondModel(name, against))


def _distinct_name(against: Setup, model: Setup) -> str:
    """Names the model to beat. If both models have one name, it adds what else differs."""
    if against.name != model.name:
        return against.name
    if against.system_prompt != model.system_prompt:
        return f"{against.name} with another system prompt"
    if against.url != model.url:
        return f"{against.name} with another url"
    if against.config != model.config:
        return f"{against.name} with another config"
    return against.name


def _cache_folder(settings: Settings, default: Path | None) -> Path | None:
    if settings.cache == "off":
        return None
    return Path(settings.cache) if settings.cache else default
