import json
import shutil
from pathlib import Path

import pytest

from pytest_evalbench import Result, UsageError
from pytest_evalbench.benchmarks.conversations import PROMPT_COLUMNS
from pytest_evalbench.benchmarks.suite import data as suite_data
from pytest_evalbench.datasets.user_file import UserFile
from tests.support import data

TALK = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Prompt 1: my name is Kit."},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Who am I?"},
]
PROMPTS = ["Why, though?", 'Say "hi"; twice']
SAME = {
    "one column.csv": 'prompt\n"Why, though?"\n"Say ""hi""; twice"\n',
    "typed.csv": '\ufeffOur prompts\r\n\r\n Question \r\nWhy, though?\r\n\r\nSay "hi"; twice \r\n',
    "empty columns.csv": 'prompt,,\n"Why, though?",,\n"Say ""hi""; twice",,\n',
    "semicolons.csv": 'id;Prompt\n;Why, though?\n;"Say ""hi""; twice"\n',
    "list.json": json.dumps([{"prompt": each} for each in PROMPTS]),
    "messages.jsonl": "\n".join(
        json.dumps({"messages": [{"role": "user", "content": p}]}) for p in PROMPTS
    ),
}
WRONG = {
    "the last of its messages": {"messages": TALK[:1]},
    "not a JSON list": {"messages": "Hello"},
    "the role 'robot'": {"messages": [{"role": "robot", "content": "x"}]},
    "both a prompt and messages": {"prompt": "x", "messages": TALK},
    "no answer to beat": {"prompt": "x", "reference": " "},
    "a failed request": {"prompt": "x", "reference": "$ERROR$"},
    "all reasoning": {"prompt": "x", "reference": "<think>Hm.</think>"},
    "duplicate id": {"prompt": "x", "id": 1},
}


def old(number):
    return "The old answer."


def read_suite(path, needs_references):
    file = UserFile(path, "support", {}, [PROMPT_COLUMNS], suite_data.COLUMNS)
    return suite_data.read_suite(file, needs_references)


@pytest.mark.parametrize("name", SAME)
def test_every_spelling_gives_the_same_items(tmp_path, name):
    (path := tmp_path / name).write_bytes(SAME[name].encode())
    clean = data.write_lines(tmp_path / "clean.jsonl", [{"prompt": each} for each in PROMPTS])
    assert read_suite(path, needs_references=False) == read_suite(clean, needs_references=False)


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_row_is_named(tmp_path, cause):
    rows = [{"id": 1, "prompt": "Fine", "reference": "Yes"}, {"reference": "Yes"} | WRONG[cause]]
    with pytest.raises(UsageError, match=f"row 2.*{cause}"):
        read_suite(data.write_lines(tmp_path / "suite.jsonl", rows), needs_references=True)


def test_an_id_comes_from_the_content(tmp_path):
    def ids(*prompts):
        path = data.write_lines(tmp_path / "suite.jsonl", [{"prompt": each} for each in prompts])
        return [item.id for item in read_suite(path, needs_references=False)]

    assert ids("new", "a", "b", "a")[1:] == [*ids("a", "b"), f"{ids('a')[0]}-2"]


def test_suites_run_alone_or_beside_the_official_sets_and_need_no_download(run_pytest, here):
    suite = data.suite(here, 2, reference=old)
    (here / "pytest.ini").write_text(f"[pytest]\neval_judge = j\neval_suite =\n {suite}\n b{suite}")
    assert list(run_pytest("--eval-data=official").json["benchmarks"]) == ["support", "bsupport"]
    run = run_pytest("--eval-datasets=eq_bench", "--eval-limit=1", "-v")
    run.stdout.fnmatch_lines(["evalbench::eq_bench*PASSED*", "evalbench::support[[]p?] PASSED*"])


def test_a_suite_without_answers_or_a_judge_says_how_to_give_them(evaluate, here):
    with pytest.raises(UsageError, match=r"reference column, or --eval-against=MODEL, or .*FILE"):
        evaluate(suite=data.suite(here, 2), judge="judge")
    with pytest.raises(UsageError, match=r"support has no judge.*--eval-judge"):
        evaluate(suite=data.suite(here, 2, reference=old))


def test_the_model_and_the_judge_get_the_whole_conversation(evaluate, endpoint, here):
    path = data.write_lines(here / "talk.jsonl", [{"messages": TALK, "reference": "Kit."}])
    (here / "criteria.txt").write_text("Prefer {rhyme}.")
    evaluate(
        suite={"talk": path}, judge="judge", system_prompt="Ours.", criteria="talk=criteria.txt"
    )
    (answer,), (game, _) = endpoint.of("arena"), endpoint.of("judge")
    assert answer.body["messages"] == [
        {"role": "system", "content": "Ours.\n\nBe brief."},
        *TALK[1:],
    ]
    assert all(message["content"] in game.prompt for message in TALK)
    assert all(
        part in game.body["messages"][0]["content"] for part in ("Prefer {rhyme}.", "[[A>B]]")
    )


@pytest.mark.parametrize("rule_out", [None, 10])
def test_a_baseline_pairs_what_is_unchanged(evaluate, here, rule_out):
    def run(rows, **options):
        path = data.write_lines(
            here / "s.jsonl", [{"id": k, "prompt": v, "reference": "LOSE"} for k, v in rows.items()]
        )
        return evaluate(
            suite={"s": path}, judge="j", baseline="b.json", rule_out=rule_out, **options
        )

    rows = {n: f"Prompt {n}" for n in range(10)}
    run(rows, update_baseline=True)
    week_later = {n: rows[n] for n in range(3, 10)} | {2: "Edited", "moved": rows[1], "new": "New"}
    found = run(week_later).benchmarks["s"]
    assert (vars(found.edits), found.change.paired) == ({"new": 1, "edited": 1, "gone": 1}, 8)
    with pytest.raises(UsageError, match="only 4 of their 10 and 10 items"):
        run(rows | {n: f"Edited {n}" for n in range(6)})


def test_a_topic_that_broke_is_named_and_can_be_gated(run_pytest, endpoint, here):
    topics = data.suite(
        here,
        64,
        reference=old,
        topic=lambda n: "Legal Advice" if n <= 10 else "rare" if n > 60 else f"t{n % 5}",
    )
    options = [f"--eval-suite={topics}", "--eval-judge=j", "--eval-baseline=b.json"]
    endpoint.behave = lambda call: "WIN" if call.kind == "arena" else None
    run_pytest(*options, "--eval-update-baseline")
    endpoint.behave = lambda c: ("LOSE" if c.number <= 11 else "WIN") if c.kind == "arena" else None
    run = run_pytest(
        *options, "--eval-min=support.topics.legal advice=40", "--eval-min=support.topics.t2=40"
    )
    found = run.json["benchmarks"]["support"]["topics"]
    assert (
        len(found),
        found["Legal Advice"]["score"],
        found["Legal Advice"]["change"]["mean"],
    ) == (6, 0, -100)
    assert [gate["passed"] for gate in run.json["gates"] if gate["field"]] == [False, True]
    (named,) = (line for line in run.outlines if "fell beyond noise," in line)
    assert "Legal Advice" in named
    run.stdout.fnmatch_lines(
        [
            "  changes * 11 items fell (Legal Advice 10, t1 1), 0 rose, 53 stayed",
            "  fell * 100.0 to 0.0  Prompt 1",
        ]
    )


@pytest.mark.parametrize(("model", "code", "judged"), [("candidate", 0, 0), ("broken", 1, 36)])
def test_the_example_project(pytester, endpoint, here, model, code, judged):
    shutil.copytree(Path(__file__).parents[2] / "examples/support", here, dirs_exist_ok=True)
    run = pytester.runpytest(
        f"--model=py:app:{model}", "--eval-judge=j", f"--eval-api-url={endpoint.url}"
    )
    assert (run.ret, len(endpoint.calls)) == (code, judged)
    assert ("legal fell beyond noise" in run.stdout.str()) == bool(code)


@pytest.mark.parametrize(("model", "failed"), [("candidate", []), ("broken", ["no-legal-advice"])])
def test_the_examples_cases(pytester, here, model, failed):
    shutil.copytree(Path(__file__).parents[2] / "examples/support", here, dirs_exist_ok=True)
    (here / "pytest.ini").unlink()
    pytester.runpytest(f"--model=py:app:{model}", "--eval-cases=c=cases.yaml", "--eval-json=r.json")
    items = Result.load("r.json").benchmarks["c"].items
    assert (len(items), [item.id for item in items if item.score != 100]) == (8, failed)


@pytest.mark.parametrize(("model", "score"), [("candidate", 100), ("refunds_all", 100 / 6)])
def test_the_examples_marked_tests(pytester, here, model, score):
    shutil.copytree(Path(__file__).parents[2] / "examples/support", here, dirs_exist_ok=True)
    with (here / "app.py").open("a") as app:
        app.write('refunds_all = lambda _: {"tool_calls": [{"arguments": {"order": 5}}]}\n')
        app.write(f"candidate = {model}\n")
    run = pytester.runpytest("--eval-json=r.json")
    found = Result.load("r.json").benchmarks
    assert (run.ret, found["refunds"].score) == (score < 80, pytest.approx(score))
    assert "skipped" in found["tone"].not_run
