"""The manual's examples run, and its tables are true."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas
import pytest
import yaml

from pytest_evalbench import cli
from pytest_evalbench.benchmarks import DataStore, Settings
from pytest_evalbench.benchmarks.graded import GSM8K
from pytest_evalbench.settings import OPTIONS, flag_of
from tests.support import data, published

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(sh|python|ini|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PLACEHOLDERS = {"my-judge", "new-judge", "maker/my-judge", "my-judge-deployment", "py:judge:judge"}
APP = r"""
import re
def chat(messages):
    return "\n".join(f"{name}: 5" for name in re.findall("(.+): <score>", messages[0]["content"]))
"""


def commands(kind, block):
    if kind == "yaml":
        content = yaml.safe_load(block)
        scripts = []
        for job in content.get("jobs", content).values():  # GitHub's jobs, or GitLab's
            scripts += job.get("script") or [step.get("run", "") for step in job["steps"]]
        block = "\n".join(scripts).replace("exec pytest", "pytest")
    lines = [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]
    return [words for words in lines if words[:1] in (["pytest"], ["evalbench"])]


@pytest.mark.parametrize(
    "page", [name for name, text in PAGES.items() if BLOCK.search(text) and name != "tutorial.md"]
)
def test_the_examples_run(pytester, endpoint, here, monkeypatch, page):
    """In order, with every address turned to loopback and the starter set as the data."""
    monkeypatch.setattr(OPTIONS["data"], "default", "starter")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    pytester.makepyfile(app=APP)
    data.write_lines(here / "prompts.jsonl", [data.battle(1)])
    suite = pandas.read_csv(ROOT / "examples/support/prompts.csv")
    suite.assign(reference="A reference.").to_csv(here / "prompts.csv")
    suite.assign(contains="answer").to_csv(here / "cases.csv", index=False)
    pair = {"prompt": "Prompt 1", "answer_a": "WIN", "answer_b": "No.", "winner": "A"}
    pandas.DataFrame([pair]).to_csv(here / "labelled.csv", index=False)
    sums = GSM8K(Settings()).load(None, DataStore("starter")).items
    solutions = {each.prompt: each.reference for each in sums}
    endpoint.behave = lambda call: (
        solutions.get(call.prompt)
        or ("Another answer." if call.model == "production" and call.kind == "arena" else None)
    )
    (here / "nightly").mkdir()
    shutil.copy(ROOT / "examples/support/criteria.txt", here)
    pandas.DataFrame([data.question(1)]).to_csv(here / "questions.csv")
    for kind, block in BLOCK.findall(PAGES[page]):
        local = re.sub(r"https?://[^\s'\"?]+", endpoint.url, block)
        if kind == "python":
            exec(local, {"__name__": "example"})
        elif kind == "ini":
            ini = pytester.makeini(local)
            pytester.runpytest("--model=my-model", "--strict-config").assert_outcomes(35, failed=1)
            ini.unlink()
        for program, *words in commands(kind, local) if kind in ("sh", "yaml") else []:
            if program == "evalbench":
                assert cli.main(words) == 0
                continue
            run = pytester.runpytest(*words)
            missed = [line for line in run.outlines if line.startswith("gate FAILED")]
            assert run.ret == bool(missed)
            assert all(re.search(" is below |: undecided: ", line) for line in missed)


def assert_shown(expected, output):
    """Each line that the manual shows is in the real output, in that order."""
    lines = iter(line.rstrip() for line in output)
    assert [line for line in expected.splitlines() if line and line not in lines] == []


def test_the_tutorial_shows_its_real_output(pytester, here, capfd):
    shutil.copytree(ROOT / "examples/support", here, dirs_exist_ok=True)
    steps = re.findall(
        r"```sh\n([^`]*)```\n[^#]*?```text\n(.*?)```", PAGES["tutorial.md"], re.DOTALL
    )
    assert len(steps) == 6
    for block, expected in steps:
        ((program, *words),) = commands("sh", block)
        if program == "pytest":
            run = pytester.runpytest(*words)
            assert run.ret == ("gate FAILED" in expected)
            assert_shown(expected, run.outlines)
        else:
            capfd.readouterr()
            assert cli.main(words) == 0
            assert_shown(expected, capfd.readouterr().out.splitlines())


@published.needed
def test_the_readme_shows_the_real_output_of_its_first_run(run_pytest):
    with published.replay() as url:
        options = [f"--eval-api-url={url}", f"--eval-data={published.OFFICIAL}"]
        run = run_pytest(*options, "--model=gpt-4-0613", "--eval-limit=10")
    assert_shown(re.search(r"```text\n(.*?)```", PAGES["README.md"], re.DOTALL)[1], run.outlines)


def test_no_command_names_a_real_judge():
    for page in PAGES.values():
        assert set(re.findall(r"--eval-judge=([\w:/.-]+)", page)) <= PLACEHOLDERS


def test_the_options_page_has_every_option_and_its_default():
    ours, _ = PAGES["options.md"].split("## Coming from EvalScope")
    rows = dict(re.findall(r"^\| `(--eval-[\w-]+)` \| (.*?) \|", ours, re.MULTILINE))
    assert rows.keys() == set(map(flag_of, OPTIONS))
    for name, option in OPTIONS.items():
        if default := option.env or option.default:
            assert rows[flag_of(name)].strip("`") == str(default).removesuffix(".0")


@pytest.mark.parametrize("page", PAGES)
def test_every_option_and_link_on_a_page_exists(page):
    not_ours = {"--eval-type", "--eval-batch-size", "--eval-some-name"}
    assert set(re.findall(r"--eval-[\w-]+", PAGES[page])) - not_ours <= {*map(flag_of, OPTIONS)}
    folder = ROOT if (ROOT / page).exists() else ROOT / "docs"
    links = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[page])
    for target, anchor in re.findall(r"\]\((?:docs/)?([\w-]+\.md)?#([\w-]+)\)", PAGES[page]):
        headings = re.findall(r"^#+ (.*)", PAGES[target or page], re.MULTILINE)
        assert anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
    assert [link for link in links if not (folder / link).exists()] == []
    assert page == "README.md" or re.search(rf"\((docs/)?{page}\)", PAGES["README.md"])


def test_the_results_page_names_every_key(evaluate):
    evaluate(json="first.json")
    result = json.loads(json.dumps(evaluate(baseline="first.json").to_dict()))
    keys = {*result, *result["usage"]["model"], *result["gates"][0]}
    for benchmark in result["benchmarks"].values():
        keys |= {*benchmark, *benchmark["change"], *benchmark["items"][0]}
    named = set(re.findall(r"`(\w+)`", PAGES["results.md"]))
    assert {key for key in keys - named if "_ci_" not in key} == set()
