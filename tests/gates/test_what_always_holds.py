"""These things hold of every run, whichever features meet in it. A failure names its seed."""

import itertools
import json
import random
import re
import shlex
from contextlib import suppress
from dataclasses import replace

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.cli import main
from pytest_evalbench.reports.accept_command import accept_command
from pytest_evalbench.reports.figures import score_table
from tests.gates.scenarios import (
    LONGEST_FATE,
    MISSING,
    NAMES,
    draw,
    number_of,
    play,
    store_baseline,
)
from tests.support import data
from tests.support.endpoint import error


@pytest.fixture(params=range(300))
def scenario(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn = draw(request.param)
    if drawn.baseline:
        store_baseline(drawn, tmp_path)
    return drawn


def test_a_drawn_run(scenario, tmp_path, capsys):
    played = play(scenario, tmp_path)
    a_fault_is_no_score_and_never_passes(played)
    a_pass_has_checked_every_critical_item(scenario, played)
    a_worse_item_never_turns_red_into_green(scenario, played, tmp_path)
    the_order_of_repeats_changes_nothing(scenario, played, tmp_path)
    the_exit_code_and_the_words_agree(played)
    gating_the_result_gives_the_same_verdict(scenario, played, tmp_path)
    one_more_threshold_never_turns_red_into_green(scenario, played, tmp_path)
    what_worked_is_seen_to_work_again(scenario, played)
    accepting_changes_only_what_it_names(scenario, tmp_path, capsys)
    storing_loses_nothing(scenario, tmp_path)


def a_fault_is_no_score_and_never_passes(played):
    for number, fate in played.asked.items():
        if "e" in fate:
            assert played.items[number].score is None
            assert not played.is_green


def a_pass_has_checked_every_critical_item(scenario, played):
    if not played.is_green:
        return
    for number in scenario.critical:
        (benchmark,) = played.result.benchmarks.values()
        if number in scenario.left_out:
            assert "left out 1 critical case" in played.result.headline
        elif benchmark.is_ungated_part:
            assert "not gated" in played.result.headline
        else:
            assert played.asked[number] == "p" * scenario.repeats


def a_worse_item_never_turns_red_into_green(scenario, played, folder):
    missed = [gate for gate in played.result.gates if not gate.passed]
    # The statistical exception: a further fall can widen an interval by more than it moves it.
    if played.is_green or (missed and all(gate.kind == "regression" for gate in missed)):
        return
    chance = random.Random(str(scenario))
    for number in chance.sample(sorted(scenario.fates), 3):
        fate = scenario.fates[number]
        worse_fates = [fate.replace("p", "f"), "e" * LONGEST_FATE]
        item = played.items.get(number)
        if (
            scenario.kind == "tests"
            and number in (scenario.baseline or ())
            and not scenario.left_out
        ):
            worse_fates.append(MISSING)
        # Other tests may skip themselves, and so may any test of a part: the user allows that.
        if (
            scenario.kind == "tests"
            and item
            and (item.guarded or item.critical)
            and not scenario.left_out
        ):
            worse_fates.append("s" * LONGEST_FATE)
        worse = scenario.with_fate(number, chance.choice(worse_fates))
        assert not play(worse, folder).is_green, (number, worse.fates[number])


def the_order_of_repeats_changes_nothing(scenario, played, folder):
    count = scenario.repeats
    if count == 1:
        return
    fates = {n: fate[:count][::-1] + fate[count:] for n, fate in scenario.fates.items()}
    again = play(replace(scenario, fates=fates), folder)
    assert (again.is_green, again.result.outcome) == (played.is_green, played.result.outcome)
    for number, item in played.items.items():
        assert again.items[number].score == pytest.approx(item.score)
        assert again.items[number].broken == item.broken


def the_exit_code_and_the_words_agree(played):
    result = played.result
    (benchmark,) = result.benchmarks.values()
    # The tests of a part are ordinary ones, for which the plugin adds the gate "pytest succeeds".
    if played.failed_tests and not benchmark.is_ungated_part:
        assert not result.passed
    assert (result.outcome == "passed") == result.passed
    says_it_failed = result.headline.startswith(("Do not ship", f"{result.label} failed"))
    assert says_it_failed == (result.outcome == "failed")
    assert ("has no verdict" in result.headline) == (result.outcome == "no verdict")

    count = re.search(r"passed (\d+) of (\d+)", result.headline)
    if count:
        assert 100 * int(count[1]) / int(count[2]) == pytest.approx(benchmark.score)
    score = re.search(r"scored (-?[\d.]+) on", result.headline)
    if score:
        assert float(score[1]) == pytest.approx(benchmark.score, abs=0.051)
    if benchmark.score is not None:
        assert f"{benchmark.score:.2f}" in score_table(result)[1][1]


def gating_the_result_gives_the_same_verdict(scenario, played, folder):
    """The exceptions are a part and a run that stopped itself, which have no verdict."""
    arguments = [
        f"--{k.replace('_', '-')}={v}" for k, v in scenario.options.items() if k != "limit"
    ]
    if scenario.baseline:
        arguments.append(f"--baseline={folder / 'b.json'}")
    stored, gated = folder / "live.json", folder / "gated.json"
    stored.write_text(json.dumps(played.result.to_dict()))
    code = main(["gate", str(stored), *arguments, f"--json={gated}"])
    if not arguments:
        assert code == 4
        return
    live, again = (json.loads(path.read_text()) for path in (stored, gated))
    (benchmark,) = played.result.benchmarks.values()
    if benchmark.partial or benchmark.early_stop:
        failed_critical = any(item.critical and item.failed_checks for item in benchmark.items)
        assert (code, again["outcome"]) == (1, "failed" if failed_critical else "no verdict")
        return
    assert code == (0 if played.is_green else 1)
    for key in ("outcome", "headline", "gates", "benchmarks"):
        assert again[key] == live[key]


def one_more_threshold_never_turns_red_into_green(scenario, played, folder):
    """The exceptions are a threshold that allows a change or malformed replies, and the first
    minimum of a run without a baseline, which takes the place of "every case must pass"."""
    if played.is_green:
        return
    name = NAMES[scenario.kind]
    more = [("max", f"{name}.errors=0"), ("min", f"{name}.scored=1")]
    if scenario.baseline or "min" in scenario.options:
        more += [("min", f"{name}=1"), ("min", f"{name}.ci_low=-999")]
    if scenario.baseline:
        more += [("min", f"{name}.change.paired=0"), ("max", f"{name}.change.input_tokens=999")]
    for option, threshold in more:
        thresholds = ",".join(filter(None, [scenario.options.get(option), threshold]))
        stricter = replace(scenario, options=scenario.options | {option: thresholds})
        assert not play(stricter, folder).is_green, threshold


def what_worked_is_seen_to_work_again(scenario, played):
    allows_a_change = re.search("max_drop|rule_out|change", str(scenario.options))
    if (
        not (played.is_green and scenario.baseline)
        or allows_a_change
        or scenario.kind == "benchmark"
    ):
        return
    guarded = {n for n, letter in scenario.baseline.items() if letter == "p"}
    new = scenario.fates.keys() - scenario.baseline.keys()
    for number, fate in played.asked.items():
        if number in guarded and not scenario.left_out:
            assert "p" in fate
        if number in new:
            assert not {"f", "x"} & set(fate)
    if not scenario.left_out and "limit" not in scenario.options:
        assert len(guarded - scenario.fates.keys()) <= len(new)


def accepting_changes_only_what_it_names(scenario, folder, capsys):
    if not scenario.baseline or scenario.kind == "benchmark":
        return
    files = {path: path.read_text() for path in folder.glob("b.*")}
    before = stored_lines(folder)
    played = play(scenario, folder)
    printed = shlex.split(accept_command(played.result) or "evalbench accept")[1:]
    chance = random.Random(str(scenario))
    arguments = chance.choice([printed, printed, ["accept"], ["accept", "--all"]])
    capsys.readouterr()
    code = main(arguments)
    taken = {int(n) for n in re.findall(r"p(\d+)]?  ", capsys.readouterr().out.split("Left ")[0])}
    after = stored_lines(folder)
    assert {n for n in before | after if before.get(n) != after.get(n)} <= taken
    assert code == 0 or ("--all" in arguments and not taken)
    if arguments[1:] not in ([], ["--all"]):
        assert len(taken) == len(arguments[1:])

    again = play(scenario, folder)
    blamed = {number_of(each) for gate in again.result.gates for each in gate.failed_ids}
    assert not taken & (blamed | set(again.failed_tests))
    if arguments == ["accept"]:  # the gains hide no regression
        assert set(again.failed_tests) >= set(played.failed_tests)
    for path, text in files.items():
        path.write_text(text)


def stored_lines(folder):
    """Returns each item's line in the baseline and in its answers, by the item's number."""
    benchmarks = json.loads((folder / "b.json").read_text())["benchmarks"]
    answers = stored_answers(folder)
    items = {number_of(item["id"]): item for each in benchmarks.values() for item in each["items"]}
    return {number: (item, answers[number]) for number, item in items.items()}


def storing_loses_nothing(scenario, folder):
    if not scenario.baseline:
        return
    before = stored_answers(folder)
    if scenario.kind != "tests":  # its own answers are judged again, with no --eval-repeats
        again = replace(scenario, options={}, fates=dict.fromkeys(before, ""), edited=frozenset())
        play(again, folder, model="b.json", update_baseline=True, repeats=None)
        assert stored_answers(folder) == before
    else:
        scenario = scenario.with_fate(1, random.Random(str(scenario)).choice([MISSING, "p" * 10]))
    with suppress(UsageError):  # a smaller sample is refused
        play(scenario, folder, update_baseline=True)
    stored = json.loads((folder / "b.json").read_text())
    (benchmark,) = stored["benchmarks"].values()
    ids = {int(item["id"].rpartition("p")[2]) for item in benchmark["items"]}
    if "limit" not in scenario.options:  # with which the user chooses other items
        assert ids >= before.keys() & scenario.fates.keys()
    assert all("not_collected" not in item for item in benchmark["items"])


def stored_answers(folder):
    lines = [json.loads(line) for line in (folder / "b.answers.jsonl").read_text().splitlines()]
    return {int(line["id"].rpartition("p")[2]): line["replies"] for line in lines}


@pytest.mark.parametrize("seed", range(3))
def test_workers_and_resuming_change_nothing(run_pytest, endpoint, here, seed):
    chance = random.Random(seed)
    cases = f"--eval-cases={data.cases(here, 12, critical=lambda n: n == 1)}"
    options = [cases, "--eval-baseline=b.json", f"--eval-repeats={seed + 1}"]
    assert run_pytest(*options, "--eval-update-baseline").ret == 0
    times_wrong = {number: chance.choice([1, 4, 99]) for number in chance.sample(range(2, 13), 2)}

    def whole_run(*more, down=None):
        counters = {number: itertools.count(1) for number in range(1, 13)}

        def behave(call):
            if call.number == down:
                return error(400)
            return (
                "Wrong." if next(counters[call.number]) <= times_wrong.get(call.number, 0) else None
            )

        endpoint.behave = behave
        run = run_pytest(*options, *more)
        found = run.json["benchmarks"]["support"]
        scores = {item["id"]: (item["score"], item.get("broken")) for item in found["items"]}
        assert run.json["passed"] == (run.ret == 0)
        return run.ret, run.json["outcome"], scores

    expected = whole_run()
    assert whole_run("-n2") == expected
    assert whole_run(down=next(iter(times_wrong)))[:2] in [(1, "no verdict"), (1, "failed")]
    assert whole_run("--eval-resume") == expected
