"""The cache keeps runs: none is lost, and no two are confused."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.models.cache import FILE_NAME, database
from tests.support import data
from tests.support.endpoint import error


def rows(table):
    with closing(sqlite3.connect(Path("cache", FILE_NAME))) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize(
    "between",
    [
        ["evalbench::eq_bench[3]"],
        ["--eval-limit=2"],
        ["--eval-datasets=arena_hard"],
        ["--lf", "--eval-resume"],
    ],
    ids=" ".join,
)
def test_another_run_does_not_cost_an_interrupted_one_its_answers(
    run_pytest, endpoint, here, between
):
    datasets = f"--eval-datasets={data.questions(here, 30)}"
    endpoint.behave = lambda call: error(400) if call.number == 30 else None
    first = run_pytest(datasets).json
    endpoint.behave = lambda call: None
    run_pytest(datasets, *between)
    run = run_pytest(datasets, "--eval-resume")
    assert (run.ret, run.json["usage"]["model"]["requests"]) == (0, 0 if "--lf" in between else 1)
    run.stdout.fnmatch_lines(
        [f"  resumed * the run * from {first['started'][:13]}*, and reused * answers"]
    )


def test_a_run_that_died_on_the_list_of_models_is_the_one_resumed(evaluate, endpoint, here):
    assert evaluate(data.prompts(here, 3)).passed
    listing, endpoint.listing = endpoint.listing, error(503)
    endpoint.behave = lambda call: "LOSE" if call.kind == "arena" else None
    with pytest.raises(UsageError, match="HTTP 503"):
        evaluate(data.prompts(here, 3))
    endpoint.listing = listing
    assert evaluate(data.prompts(here, 3), resume=True).benchmarks["arena_hard"].score == 0


def test_resuming_a_finished_run_says_so(run_pytest):
    run_pytest("--eval-limit=1")
    run_pytest("--eval-limit=1", "--eval-resume").stdout.fnmatch_lines(["*that run had finished*"])


@pytest.mark.parametrize("reuse", [{"resume": True}, {"cache_tag": "v1"}], ids=str)
@pytest.mark.parametrize(
    ("header", "requests"), [("x-variant", 2), ("api-key", 1), ("X-Auth-Token", 1)]
)
def test_a_header_names_another_model_unless_it_is_a_credential(
    evaluate, endpoint, here, reuse, header, requests
):
    for value in ("stable", "canary"):
        evaluate(data.questions(here, 1), header={header: value}, **reuse)
    assert len(endpoint.calls) == requests


def test_two_items_with_one_prompt_keep_their_own_answers(evaluate, endpoint, here):
    twins = {"eq_bench": data.write_lines(here / "twins.jsonl", [data.question(1)] * 2)}
    endpoint.behave = lambda call: data.ratings(Joy=call.attempt)
    first, resumed = (evaluate(twins, resume=True).benchmarks["eq_bench"].items for _ in range(2))
    assert [i.score for i in first] == [i.score for i in resumed] != [first[0].score] * 2


def test_runs_that_cannot_be_resumed_any_more_are_pruned(evaluate, here):
    for _ in range(4):
        evaluate(data.questions(here, 10), cache="cache")
    assert (rows("runs"), rows("replies")) == (1, 10)


@pytest.mark.parametrize(("days", "left"), [(29, 2 + 4 + 3), (31, 3), (366, 0)])
def test_old_runs_verdicts_and_tagged_answers_expire(
    evaluate, endpoint, here, monkeypatch, days, left
):
    endpoint.behave = lambda call: "WIN, I say." if call.kind == "arena" else None
    evaluate(data.prompts(here, 2), cache="cache")
    evaluate(data.questions(here, 3), cache="cache", cache_tag="v1")
    later = time.time() + days * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    evaluate(data.questions(here, 1), cache="cache", model="another")
    assert rows("replies") == left + 1


def test_a_network_file_system_gets_no_write_ahead_log(evaluate, here, monkeypatch):
    (mounts := here / "mounts").write_text(
        f"/dev/a / ext4 rw 0 0\nhost:/b {here}/far nfs4 rw 0 0\n"
    )
    assert [database.is_local(here / name, mounts) for name in ("near", "far/c")] == [True, False]
    evaluate(data.questions(here, 2), cache="cache")
    monkeypatch.setattr(database, "is_local", lambda _: False)
    assert evaluate(data.questions(here, 2), cache="cache", resume=True).usage["model"].cached == 2
    with closing(sqlite3.connect(Path("cache", FILE_NAME))) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
