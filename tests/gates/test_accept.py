"""`evalbench accept`, and a baseline of cases as a file that people review and merge."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_evalbench import Result, UsageError
from pytest_evalbench.cli import main
from pytest_evalbench.results import FORMAT
from tests.support import data
from tests.support.endpoint import completion, error

SAMPLES = Path(__file__).parents[1] / "formats"


@pytest.fixture
def play(evaluate, endpoint, here):
    """Runs cases, which are given by id as "passes", "fails" or "errs", against b.json."""

    def call(fates, tokens=100, **options):
        rows = [
            {"id": id_, "prompt": f"{id_}?", "contains": "answer", "critical": id_ == "critical"}
            for id_ in fates
        ]
        replies = {
            "passes": completion("An answer.", usage=(tokens, 5)),
            "fails": "No.",
            "errs": error(400),
        }
        endpoint.behave = lambda call: replies.get(fates.get(call.prompt[:-1]))
        cases = f"support={data.write_lines(here / 'cases.jsonl', rows)}"
        return evaluate(cases=cases, **{"baseline": "b.json"} | options)

    return call


FIVE = dict.fromkeys("acegi", "passes")


@pytest.fixture
def stored(play, here):
    play(FIVE | {"k": "fails"}, update_baseline=True)
    return files(here)


def files(folder):
    return [(folder / name).read_text() for name in ("b.json", "b.answers.jsonl")]


def changed_lines(before, after):
    return [
        len(set(new.splitlines()) - set(old.splitlines()))
        for old, new in zip(before, after, strict=True)
    ]


def marks(path="b.json"):
    return {item.id: item.passed for item in Result.load(path).benchmarks["support"].items}


def test_one_id_changes_one_line_and_its_answer(play, stored, endpoint, here):
    fates = FIVE | {"c": "fails", "e": "fails", "k": "fails"}
    play(fates, tokens=111)
    endpoint.calls.clear()
    assert (main(["accept", "support[c]"]), endpoint.calls) == (0, [])
    assert changed_lines(stored, files(here)) == [1, 1]
    assert main(["accept", "support[c]"]) == 0
    assert [gate.failed_ids for gate in play(fates).gates if not gate.passed] == [("e",)]


def test_no_ids_take_only_the_gains(play, stored, capsys):
    play(
        {
            "a": "passes",
            "b": "passes",
            "c": "fails",
            "d": "fails",
            "e": "errs",
            "g": "passes",
            "k": "passes",
        }
    )
    assert main(["accept"]) == 0
    assert marks() == dict.fromkeys("abcegik", True)
    *_, command = capsys.readouterr().out.splitlines()
    assert main(shlex.split(command)[1:]) == 0
    assert marks() == dict.fromkeys("abegk", True) | {"c": False, "d": False}


@pytest.mark.parametrize(("options", "is_deleted"), [({}, True), ({"limit": 2}, False)])
def test_all_deletes_unless_the_run_is_a_sample(play, stored, options, is_deleted):
    play(dict.fromkeys("aceg", "fails"), **options)
    assert main(["accept", "--all"]) == 0
    assert ("i" not in marks(), list(marks().values()).count(False)) == (
        is_deleted,
        4 if is_deleted else 3,
    )


@pytest.mark.parametrize("arguments", [[], ["--all"]])
def test_other_counts_of_tokens_are_nothing_to_take(play, stored, here, arguments):
    play(FIVE | {"k": "fails"}, tokens=999)
    assert (main(["accept", *arguments]), files(here)) == (0, stored)


def test_a_rise_in_tokens_can_be_accepted_where_a_gate_limits_it(play, stored):
    options = {"tokens": 999, "max": "support.change.input_tokens=50"}
    assert not play(FIVE | {"k": "fails"}, markdown="r.md", **options).passed
    assert "evalbench accept --all" in Path("r.md").read_text(encoding="utf-8")
    assert main(["accept", "--all"]) == 0
    assert play(FIVE | {"k": "fails"}, **options).passed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("support[c] support[cc]", "has no test support[cc]; did you mean support[c]?"),
        ("support[c] support[e]", "e cannot be accepted: it has no score"),
        ("critical", "a critical failure cannot be accepted"),
        ("--all", "a critical failure cannot be accepted"),
        ("--all support[c]", "either ids or --all"),
        ("evalbench::eq_bench[1]", "--eval-update-baseline"),
        ("--from=none.json", "No such file"),
        ("--from=b.json", "is a baseline"),
        ("--baseline=none.json", "there is no baseline none.json"),
        ("--baseline=r.json", "is a whole result"),
    ],
)
def test_what_cannot_be_accepted_changes_nothing(play, here, capsys, arguments, message):
    play(FIVE, update_baseline=True, datasets="eq_bench")
    stored = files(here)
    play(
        FIVE | {"c": "fails", "e": "errs", "critical": "fails"}, datasets="eq_bench", json="r.json"
    )
    assert main(["accept", *arguments.split()]) == 4
    assert (message in capsys.readouterr().err, files(here)) == (True, stored)


def test_a_missing_run_is_named_and_no_older_one_is_taken(play, evaluate, capsys):
    assert main(["accept"]) == 4
    play(FIVE, update_baseline=True)
    evaluate("eq_bench", limit=1)
    assert (main(["accept"]), capsys.readouterr().err.count("run pytest first")) == (4, 2)


def test_a_baseline_that_has_changed_in_those_items_is_refused(play, stored, here, capsys):
    play(FIVE | {"a": "fails", "k": "passes"}, json="ci.json")
    play(dict.fromkeys("acegi", "passes") | {"m": "passes"})
    assert main(["accept", "--all"]) == 0  # k is deleted, and m is added
    later = files(here)
    assert [main(["accept", "--from=ci.json", each]) for each in ("--all", "m")] == [4, 4]
    assert ("has changed since the run" in capsys.readouterr().err, files(here)) == (True, later)
    assert main(["accept", "--from=ci.json", "k"]) == 4
    assert main(["accept", "--from=ci.json", "a"]) == 0


def test_every_report_has_a_command_that_a_shell_takes(play, run_pytest, endpoint, here):
    odd = ["it's", 'a "b" $HOME `x` ; *', "größe 漢字", "a]b[c\\d", "-x ##[y]"]
    play(FIVE | dict.fromkeys(odd, "passes"), update_baseline=True)
    play(FIVE | dict.fromkeys(odd, "fails"))
    run = run_pytest(
        "--eval-cases=support=cases.jsonl",
        "--eval-baseline=b.json",
        "--html=r.html",
        "--eval-markdown=r.md",
    )
    assert all(
        "evalbench accept" in (here / name).read_text(encoding="utf-8")
        for name in ("r.html", "r.md")
    )
    (command,) = [line for line in run.outlines if line.startswith("  evalbench accept")]
    echo = command.replace("evalbench", "printf '%s\\n'", 1)
    arguments = subprocess.run(echo, shell=True, capture_output=True, text=True, check=True).stdout
    assert main(arguments.splitlines()) == 0
    assert marks() == dict.fromkeys(FIVE, True) | dict.fromkeys(odd, False)


def test_marked_tests_are_accepted_by_the_end_of_their_ids_and_moves_keep_their_guard(
    pytester, here
):
    test = "import pytest\n@pytest.mark.evalbench('shop')\n@pytest.mark.parametrize('n', 'abc')\n"
    pytester.makeini("[pytest]\neval_baseline = b.json")
    pytester.makepyfile(test_old=test + "def test_it(n): pass")
    pytester.runpytest("--eval-update-baseline")
    (here / "test_old.py").unlink()
    pytester.makepyfile(test_new=test + "def test_it(n): assert n != 'b'")
    assert (pytester.runpytest().ret, main(["accept"])) == (1, 0)
    assert "test_old" not in files(here)[0]
    assert (pytester.runpytest().ret, main(["accept", "test_it[b]"]), pytester.runpytest().ret) == (
        1,
        0,
        0,
    )


def test_a_guarded_test_that_skips_keeps_its_line_when_a_baseline_is_stored(pytester, here):
    test = (
        "import pytest\n@pytest.mark.evalbench('shop')\n@pytest.mark.parametrize('n', range(20))\n"
    )
    store = ["--eval-baseline=b.json", "--eval-update-baseline"]
    pytester.makepyfile(test_it=test + "def test_it(n, evalbench): evalbench.record(answer='Hi')")
    pytester.runpytest(*store)
    before = files(here)
    pytester.makepyfile(
        test_it=test
        + "def test_it(n, evalbench): n or pytest.skip(); evalbench.record(answer='Hi')"
    )
    assert (pytester.runpytest(*store).ret, files(here)) == (0, before)
    assert pytester.runpytest(store[0]).ret == 1


@pytest.mark.parametrize("how", ["accept", "store"])
def test_git_merges_two_branches_that_each_add_a_case(play, stored, here, how):
    def git(*words):
        identity = ["-c", "user.name=evals", "-c", "user.email=evals@example.com"]
        return subprocess.run(
            ["git", *identity, *words], capture_output=True, text=True, check=True
        ).stdout

    git("init", "-b", "main")
    git("add", "b.json", "b.answers.jsonl")
    git("commit", "-m", "Store")
    for case in "bh":
        git("checkout", "-b", case, "main")
        play(FIVE | {"k": "fails", case: "passes"}, update_baseline=how == "store")
        assert main(["accept"]) == 0
        git("commit", "-am", case)
    git("merge", "b")
    assert ".evalbench" not in git("status", "--porcelain")
    assert play(FIVE | {"b": "passes", "h": "passes"}).benchmarks["support"].change.guarded == 7


def test_storing_the_same_results_again_touches_no_file(play, stored, here):
    before = [path.stat().st_ino for path in sorted(here.glob("b.*"))]
    play(FIVE | {"k": "fails"}, update_baseline=True)
    assert [path.stat().st_ino for path in sorted(here.glob("b.*"))] == before


@pytest.mark.parametrize("name", ["b.json", "b.answers.jsonl"])
def test_conflict_markers_are_named(play, stored, here, capsys, name):
    first, rest = (here / name).read_text().split("\n", 1)
    (here / name).write_text(f"{first}\n<<<<<<< HEAD\n=======\n>>>>>>> other\n{rest}")
    with pytest.raises(UsageError, match="line 2: it has git's conflict markers"):
        play(FIVE)
    assert main(["accept", "a"]) == 4
    assert "conflict markers" in capsys.readouterr().err


@pytest.mark.parametrize("step", ["write_text", "replace"])
def test_a_full_disk_changes_neither_file(play, stored, here, monkeypatch, step):
    real = getattr(Path, step)

    def failing(self, argument, **options):
        if str(argument).startswith('{\n  "format"') or str(argument).endswith("b.json"):
            raise OSError(28, "No space left on device")
        return real(self, argument, **options)

    monkeypatch.setattr(Path, step, failing)
    result = play(FIVE | {"k": "passes"}, update_baseline=True)
    assert "The baseline was left as it was: cannot write b.json: No space" in result.headline
    assert (main(["accept", "k"]), files(here), list(here.glob(".evalbench-*"))) == (4, stored, [])


def test_a_run_does_not_store_over_what_another_stored_meanwhile(evaluate, endpoint, here):
    cases = data.cases(here, 1)
    evaluate("eq_bench", limit=1, baseline="other.json", update_baseline=True)
    endpoint.behave = lambda call: shutil.copy("other.json", "b.json") and None
    result = evaluate(cases=cases, baseline="b.json", update_baseline=True)
    assert (result.passed, list(Result.load("b.json").benchmarks)) == (False, ["eq_bench"])


def test_baselines_whose_names_differ_after_a_dot_have_their_own_answers(play, here):
    for name, fate in (("llama-3.1", "passes"), ("llama-3.2", "fails")):
        play(FIVE | {"k": fate}, baseline=name, update_baseline=True)
    assert "No." not in (here / "llama-3.1.answers.jsonl").read_text()
    (here / "llama-3.1.answers.jsonl").rename(here / "llama-3.answers.jsonl")  # as it once was
    assert play(FIVE, baseline="llama-3.1").benchmarks["support"].items[0].baseline.replies


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
def test_a_released_baseline_is_rewritten_only_when_something_is_accepted(
    evaluate, endpoint, here, version
):
    shutil.copy(SAMPLES / f"cases-{version}.json", "b.json")
    shutil.copy(SAMPLES / f"cases-{version}.answers.jsonl", "b.answers.jsonl")
    before, old_marks = files(here), marks()
    endpoint.behave = lambda call: "Wrong." if call.number in (1, 2) else None
    options = {"cases": data.cases(here, 5), "baseline": "b.json"}
    assert (evaluate(**options).passed, main(["accept"]), files(here)) == (False, 0, before)
    assert (main(["accept", "p2"]), marks()) == (0, old_marks | {"p2": False})
    found = evaluate(**options)
    assert (found.passed, json.loads(files(here)[0])["format"]) == (True, FORMAT)
    assert all(item.baseline.replies for item in found.benchmarks["support"].items)


def test_all_stores_neither_a_flaky_try_nor_fewer_repeats(play, evaluate, endpoint, here):
    play(FIVE, update_baseline=True, repeats=5)
    before = files(here)
    replies = ["No."]
    endpoint.behave = lambda call: replies.pop() if replies else None
    assert evaluate(cases="support=cases.jsonl", baseline="b.json").benchmarks["support"].flaky
    assert (main(["accept", "--all"]), files(here)) == (0, before)
