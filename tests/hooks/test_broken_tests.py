"""Marked tests against a baseline: those that break, and those that do not run."""

import json

import pytest

from tests.hooks.conftest import TEN

WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n2"])
STORE = ("--eval-baseline=b.json", "--eval-update-baseline")
COMPARE = "--eval-baseline=b.json"
# Test 3 does what the next letter of the file `script` says, and then goes on with the last one.
SCRIPTED = """
import pathlib
RUNS = []
@pytest.fixture(scope="session")
def server():
    with open("log", "a") as log:
        log.write("start ")
    yield
    with open("log", "a") as log:
        log.write("stop ")
@pytest.fixture
def basket():
    return []
@pytest.mark.evalbench("shop", {marker})
@pytest.mark.parametrize("n", range({count}))
def test_it(n, basket, server):
    assert not basket
    basket.append(n)
    script = pathlib.Path("script").read_text()
    if n == 3:
        letter = script[min(len(RUNS), len(script) - 1)]
        RUNS.append(letter)
        if letter == "s":
            pytest.skip("no")
        if letter == "e":
            raise OSError("down")
        if letter == "x":
            pytest.xfail("known")
        assert [1043] == [1043 - (letter == "f")]
"""


@pytest.fixture
def scripted(write, plain, here):
    def call(script, *arguments, marker="", count=20, baseline=True):
        write(SCRIPTED.format(marker=marker, count=count))
        if baseline:
            (here / "script").write_text("p")
            assert plain(*STORE).ret == 0
            arguments = (COMPARE, *arguments)
        (here / "script").write_text(script)
        (here / "log").write_text("")
        run = plain(*arguments)
        run.item = next(item for item in run.shop["items"] if item["id"].endswith("[3]"))
        return run

    return call


@pytest.fixture
def two_files(write, plain):
    body = TEN.format(body="pass", marker="", count=9)

    def call(opening_of_b=""):
        write(body, "test_a")
        write(f"{opening_of_b}\n{body}", "test_b")

    call()
    assert plain(*STORE).ret == 0
    return call


@WORKERS
def test_a_broken_test_fails_with_pytests_explanation(scripted, workers):
    run = scripted("f", workers)
    assert (run.ret, run.missed) == (1, ["shop breaks no case"])
    assert (run.item["tries"], run.item["broken"], run.parseoutcomes()["failed"]) == (10, True, 2)
    run.stdout.fnmatch_lines(["E*At index 0 diff: 1043 != 1042", "*is broken: failed 10 tries*"])


@WORKERS
def test_a_flaky_test_xfails(scripted, workers):
    run = scripted("fffp", workers, "-rx")
    assert (run.ret, run.item["tries"], run.item["score"], run.shop["score"]) == (0, 4, 0, 95)
    run.stdout.fnmatch_lines(["XFAIL*flaky: passed on try 4*"])


def test_the_last_tests_tries_keep_the_wider_fixtures(scripted, here):
    assert scripted("ffp", count=4).item["tries"] == 3
    assert (here / "log").read_text() == "start stop "


@pytest.mark.parametrize(
    ("script", "status"), [("s", "skipped"), ("ffs", "scored"), ("fe", "error")]
)
def test_a_skip_or_a_fault_in_any_try_gives_no_verdict(scripted, script, status):
    run = scripted(script)
    assert (run.ret, run.json["outcome"], run.item["status"]) == (1, "no verdict", status)


@WORKERS
def test_an_xfail_is_a_failed_try(scripted, workers):
    run = scripted("x", workers)
    assert (run.missed, run.item["tries"], run.parseoutcomes()["failed"]) == (
        ["shop breaks no case"],
        10,
        2,
    )


@WORKERS
def test_a_test_whose_score_halves_is_broken(ten, plain, workers):
    ten("evalbench.score(80)", "")
    plain(*STORE)
    ten("evalbench.score({3: 39, 4: 40}.get(n, 80))", "")
    run = plain(COMPARE, workers)
    assert (run.missed, run.shop["change"]["broken"], run.parseoutcomes()["failed"]) == (
        ["shop breaks no case"],
        1,
        2,
    )
    run.stdout.fnmatch_lines(["*it scores 39, and scored 80 in the baseline*"])


def test_a_bug_that_changes_the_recorded_prompt_is_caught_beside_a_minimum(ten, plain):
    ten("evalbench.record(prompt=f'A{n}')", "min=50")
    plain(*STORE)
    ten("evalbench.record(prompt=f'B{n}')", "min=50")
    assert plain(COMPARE).ret == 0
    ten("evalbench.record(prompt=f'B{n}'); assert n != 3", "min=50")
    assert plain(COMPARE).missed == ["shop breaks no case"]


@WORKERS
def test_a_test_that_moves_to_another_file_keeps_its_guard(ten, plain, here, workers):
    ten("assert n != 5", "")
    plain(*STORE)
    ten("assert n not in (3, 5)", "")
    (here / "test_shop.py").rename(here / "test_moved.py")
    run = plain(COMPARE, workers)
    assert (run.missed, run.shop["change"]["broken"]) == (["shop breaks no case"], 1)


@pytest.mark.parametrize(("number", "code"), [(2, 0), (3, 1)])
def test_one_test_can_be_run_by_its_id(scripted, plain, pytester, number, code):
    scripted("f")
    pytester.makeini("[pytest]\neval_baseline = b.json")
    run = plain(f"test_shop.py::test_it[{number}]")
    assert (run.ret, "broke 1 test" in run.json["headline"]) == (code, bool(code))


@WORKERS
@pytest.mark.parametrize(
    "loss",
    [
        "def test_ordinary(): pass",
        "pytestmark = pytest.mark.skip\n" + TEN.format(body="pass", marker="", count=10),
        TEN.format(body="pass", marker="", count=0),
        TEN.format(body="pass", marker="", count=9),
    ],
    ids=["unmarked", "skipped", "no parameters", "one fewer"],
)
def test_tests_that_vanish_leave_no_verdict(ten, write, plain, pytester, loss, workers):
    ten("pass", "")
    plain(*STORE)
    pytester.makeini("[pytest]\neval_baseline = b.json")
    write(loss)
    run = plain(workers)
    assert (run.ret, run.json["outcome"]) == (1, "no verdict")
    assert "test_shop.py::test_it[" in run.json["headline"]


def test_a_path_or_the_want_of_a_model_loses_nothing(ten, write, served, plain, pytester):
    ten("n < 5 or evalbench.ask('Prompt 1')", "")
    write("def test_it(): pass", "test_unit")
    served(*STORE)
    pytester.makeini("[pytest]\neval_baseline = b.json")
    assert [plain(*each).ret for each in ([], ["test_unit.py"], ["--ignore=test_shop.py"])] == [
        0,
        0,
        0,
    ]
    pytester.makeconftest("collect_ignore = ['test_shop.py']")
    assert plain().json["outcome"] == "no verdict"


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize("marker", ["", "critical=True"])
def test_a_subtest_that_skips_leaves_a_test_that_must_pass_unchecked(write, plain, marker):
    test = f"""
        @pytest.mark.evalbench("shop", {marker})
        def test_it(subtests):
            for k in range(3):
                with subtests.test(k=k):
                    if k == SKIPPED:
                        pytest.skip()
    """
    write(test.replace("SKIPPED", "9"))
    plain(*STORE)
    write(test.replace("SKIPPED", "1"))
    run = plain() if marker else plain(COMPARE)
    assert (run.ret, run.json["outcome"]) == (1, "no verdict")


def test_a_test_that_passed_with_a_score_of_0_is_guarded(ten, plain):
    ten("evalbench.score(0 if n == 3 else 50)", "")
    plain(*STORE)
    ten("evalbench.score(50); assert n != 3", "")
    assert plain(COMPARE).missed == ["shop breaks no case"]


def test_no_more_tests_are_tried_once_five_are_broken(ten, plain):
    ten("pass", "", count=200)
    plain(*STORE)
    ten("assert n > 7", "", count=200)
    run = plain(COMPARE)
    assert (run.shop["change"]["broken"], sum("tries" in item for item in run.shop["items"])) == (
        5,
        5,
    )
    assert run.parseoutcomes()["failed"] == 8 + len(run.missed)


@pytest.mark.parametrize("script", ["pss", "ssp", "sps"])
def test_a_critical_test_must_run_in_every_repeat(scripted, script):
    run = scripted(script, marker="critical=True, repeats=3", baseline=False)
    assert (run.ret, run.json["outcome"]) == (1, "no verdict")


@pytest.mark.parametrize(
    ("script", "code"), [("px", 0), ("xp", 0), ("xf", 1), ("fx", 1), ("sp", 0)]
)
def test_the_order_of_repeats_does_not_matter(scripted, script, code):
    run = scripted(script, marker="repeats=2", baseline=False)
    assert (run.ret, run.json["passed"], "skipped" in run.parseoutcomes()) == (
        code,
        not code,
        False,
    )


@WORKERS
def test_a_skipped_module_gives_no_verdict_and_leaves_the_baseline(two_files, plain, here, workers):
    stored = (here / "b.json").read_text()
    two_files("pytest.importorskip('no_such_module')")
    run = plain(COMPARE, workers)
    assert (run.ret, run.json["outcome"], run.shop["edits"]["gone"]) == (1, "no verdict", 0)
    assert "test_b.py was skipped: could not import 'no_such_module'" in run.json["headline"]
    assert (plain(*STORE, workers).ret, (here / "b.json").read_text()) == (1, stored)


@WORKERS
def test_a_benchmark_whose_only_module_is_skipped_gives_no_verdict(
    two_files, plain, pytester, workers
):
    pytester.makeini("[pytest]\neval_baseline = b.json")
    two_files("pytest.importorskip('no_such_module')")
    pytester.makepyfile(test_a="def test_ordinary(): pass")
    run = plain(workers)
    assert (run.ret, run.json["outcome"]) == (1, "no verdict")


@pytest.mark.parametrize("how", ["-n2", "--continue-on-collection-errors"])
def test_a_collection_error_is_named_and_leaves_the_baseline(two_files, plain, write, here, how):
    stored = (here / "b.json").read_text()
    write("import no_such_module", "test_c")
    run = plain(*STORE, how)
    assert (run.ret, (here / "b.json").read_text()) == (1, stored)
    assert "test_c.py could not be collected: ModuleNotFoundError" in run.json["headline"]


@WORKERS
def test_one_of_two_files_is_a_part(two_files, plain, here, workers):
    stored = (here / "b.json").read_text()
    run = plain(COMPARE, "test_a.py", workers)
    assert (run.ret, run.shop["partial"], run.missed) == (1, True, ["shop does not regress"])
    assert (plain(*STORE, "test_a.py", workers).ret, (here / "b.json").read_text()) == (1, stored)


def test_deleted_tests_are_lost_and_can_be_stored_away(two_files, plain, here):
    (here / "test_b.py").unlink()
    run = plain(COMPARE)
    assert (run.ret, "lost 9 tests" in run.json["headline"]) == (1, True)
    assert plain(*STORE).ret == 0
    assert len(json.loads((here / "b.json").read_text())["benchmarks"]["shop"]["items"]) == 9


@pytest.mark.parametrize(
    "test",
    [
        "async def test_it(): pass",
        "class TestIt(unittest.TestCase):\n async def test_it(self): pass",
        "class TestIt(unittest.TestCase):\n def setUp(_): assert 0\n def test_it(self): pass",
        "class TestIt(unittest.TestCase):\n def tearDown(_): assert 0\n def test_it(self): pass",
    ],
)
def test_what_never_ran_or_failed_in_its_fixture_is_an_error(write, plain, test):
    write(f"import unittest\npytestmark = pytest.mark.evalbench('shop', min=0)\n{test}")
    run = plain("-p", "no:asyncio", "-Wignore")
    assert (run.ret, run.shop["errors"], run.shop["score"]) == (1, 1, None)


def test_unittests_assertions_score_and_are_placed_in_the_users_file(write, plain):
    write("""
        import unittest
        @pytest.mark.evalbench("shop", min=0)
        class TestIt(unittest.IsolatedAsyncioTestCase):
            async def test_it(self):
                self.assertEqual(1, 2)
    """)
    (item,) = plain().shop["items"]
    assert item["checks"][0]["reason"].endswith("(test_shop.py, line 7)")


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize(("skipped", "status"), [("k == 1", "scored"), ("True", "skipped")])
def test_a_skipped_subtest_leaves_the_others_to_be_scored(write, plain, skipped, status):
    write(f"""
        @pytest.mark.evalbench("shop")
        def test_it(subtests):
            for k in range(3):
                with subtests.test(k=k):
                    if {skipped}:
                        pytest.skip()
    """)
    assert plain().shop["items"][0]["status"] == status


def test_groups_change_nothing_and_each_is_refused(write, plain):
    write("""
        @pytest.mark.evalbench("shop", min=90)
        @pytest.mark.xdist_group("one")
        @pytest.mark.parametrize("n", range(10))
        def test_it(n): assert n > 1
    """)
    run = plain("-n2", "--dist=loadgroup")
    assert (run.ret, run.missed, run.shop["scored"]) == (1, ["shop.score >= 90"], 10)
    assert plain("-n2", "--dist=each").ret == 4


def test_a_test_that_breaks_at_its_first_turn_is_still_compared(ten, plain):
    turns = "evalbench.record(prompt=f'A{{n}}'); assert n != {}; evalbench.record(prompt=f'B{{n}}')"
    ten(turns.format(99), "")
    plain(*STORE)
    ten(turns.format(3), "")
    run = plain(COMPARE)
    assert (run.missed, run.shop["edits"]["edited"]) == (["shop breaks no case"], 0)


def test_a_released_baseline_pairs_by_the_last_prompt(ten, plain, here):
    ten("evalbench.record(prompt=f'B{n}')", "")  # the hash that release 0.3 stored of both turns
    plain(*STORE)
    stored = json.loads((here / "b.json").read_text())
    (here / "b.json").write_text(json.dumps(stored | {"format": 3}))
    ten("evalbench.record(prompt=f'A{n}'); evalbench.record(prompt=f'B{n}')", "")
    assert plain(COMPARE).shop["change"]["paired"] == 10


def test_a_stored_answer_answers_only_its_own_request(ten, served, plain):
    ten("evalbench.ask(f'Prompt {n}'); evalbench.ask('Prompt 99')", "")
    served(*STORE)
    assert plain("--model=b.json", "test_shop.py").ret == 0
    ten("evalbench.ask(f'Prompt {n}'); evalbench.ask('Prompt 98')", "")
    assert plain("--model=b.json", "test_shop.py").shop["errors"] == 10


@WORKERS
def test_a_fraction_is_a_minimum_only_for_tests_that_give_scores(ten, plain, write, workers):
    ten("evalbench.score(0.95)", "min=0.9")
    assert plain(workers).ret == 0
    ten("assert n == 1", "min=0.9")
    run = plain(workers)
    assert (run.ret, "write 90" in run.stderr.str(), run.json["passed"]) == (4, True, False)
    write("@pytest.mark.evalbench('shop', min=0.9)\ndef test_it(): pass")
    run = plain(workers)
    assert (run.ret, run.json) == (4, None)


def test_each_repeat_has_a_timer_of_its_own(write, plain, pytester):
    write("@pytest.mark.evalbench('shop', repeats=3)\ndef test_it(): print('ran')")
    pytester.makeconftest("""
        def pytest_timeout_set_timer(item):
            with open("log", "a") as log:
                log.write("set ")
        def pytest_timeout_cancel_timer(item):
            with open("log", "a") as log:
                log.write("cancel ")
    """)
    assert plain("--timeout=100").ret == 0
    assert (pytester.path / "log").read_text() == "set cancel " * 3


def test_the_latency_of_a_test_that_calls_its_own_application_is_its_calls(ten, plain):
    ten("import time; time.sleep(0.02)", "")
    run = plain("--eval-max=shop.latency_p95=0.01")
    assert (run.json["outcome"], run.shop["latency_p50"] >= 0.02) == ("failed", True)


@pytest.mark.parametrize("marker", ["min=0", ""])
def test_an_answer_in_an_assertion_stays_text(ten, plain, monkeypatch, marker):
    monkeypatch.setenv("CI", "true")  # pytest then prints the whole message
    ten("assert n, 'Hi' + chr(27) + '[2J' + chr(10) + '::error::boo'", marker)
    output = plain("-ra").stdout.str()
    assert "boo" in output and "\x1b" not in output
    assert not [line for line in output.splitlines() if line.lstrip().startswith("::error")]
