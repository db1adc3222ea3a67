import shlex

import pytest

BAD = {
    "--eval-limit=0": "--eval-limit: expected a whole number of 1 or more",
    "--eval-limit=ten": "--eval-limit",
    "--eval-concurrency=-1": "--eval-concurrency",
    "--eval-timeout=inf": "--eval-timeout",
    "--eval-order=shufled": "did you mean shuffled?",
    "--eval-datasets=eq_bnech": "did you mean eq_bench?",
    "--eval-datasets=eq_bench,eq-bench": "named twice",
    "--eval-datasets=eq_bench=nowhere.csv": "nowhere.csv: No such file",
    "--eval-datasets=eq_bench_de": "the starter set has nothing in place of",
    "--eval-data=nowhere": "--eval-data",
    "--eval-min=eq_bench=nan": "--eval-min: expected a number",
    "--eval-min=70": "--eval-min: expected BENCHMARK[.FIELD]=VALUE",
    "--eval-min=arena_hard.eloo=900": "did you mean elo?",
    "--eval-min=eq_bench.elo=900": "eq_bench has no field 'elo'",
    "--eval-min=eq_bench.errors=0": "a threshold is a minimum",
    "--eval-min=arena_hard_v2=1": "not among --eval-datasets",
    "--eval-generation-config={'a': 1}": "--eval-generation-config: not valid JSON",
    "--eval-generation-config=[]": "expected a JSON object",
    '--eval-judge-config={"stream": true}': "--eval-judge-config",
    "--eval-api-url=localhost:8000": "--eval-api-url: expected an address",
    "--eval-header=token": "--eval-header: expected NAME=VALUE",
    "--eval-price=my-model=1": "--eval-price",
    "--eval-baseline=nowhere.json": "--eval-update-baseline creates it",
    "--eval-update-baseline": "needs the path",
    "--eval-json=a-file/result.json": "--eval-json: cannot write",
    "--eval-markdown=.": "it is a folder",
    "--eval-markdown=result.json": "also the path of --eval-json",
    "--html=a-file/report.html": "--html: cannot write",
    "--junitxml=a-file/report.xml": "--junitxml: cannot write",
    "--eval-rule-out=10": "it needs --eval-baseline or --eval-against",
    "--eval-max=eq_bench.latency=1": "did you mean latency_p",
    "--eval-min=eq_bench.change.ci_low=-5": "needs --eval-baseline",
    "--eval-min=arena_hard.topics.programming=1": "has under 5 items",
    "--eval-exclude=7": "expected BENCHMARK[ID]",
    "--eval-exclude=eq_bench[999]": "there is no test",
    "--eval-exclude=eq_bench[1],eq_bench[2]": "at most 5%",
    "--eval-suite=prompts.csv": "expected NAME=PATH",
    "--eval-suite=gate=prompts.csv": "is taken",
    "--eval-criteria=support=a-file": "not among --eval-suite",
    "--eval-against=nowhere.json": "--eval-against: ",
    "--model=": "--eval-model: the value is empty",
    "evalbench::eq_bench[999]": "there is no test",
}


@pytest.mark.parametrize("option", BAD)
def test_a_bad_option_is_one_line_before_any_request(run_pytest, endpoint, here, option):
    (here / "a-file").touch()
    run = run_pytest(option)
    (line,) = filter(None, run.errlines)
    assert BAD[option] in line
    assert (run.ret, endpoint.calls) == (4, [])


def test_a_model_needs_an_endpoint(pytester):
    run = pytester.runpytest("--model=mine", "--eval-data=starter")
    assert run.ret == 4
    run.stderr.fnmatch_lines(["*no endpoint is given*"])


def test_names_are_read_as_people_type_them(run_pytest):
    run = run_pytest("--eval-datasets=EQ-Bench, arena-hard", "--eval-min=eq-bench = -500")
    assert (run.ret, list(run.json["benchmarks"])) == (0, ["eq_bench", "arena_hard"])


INI_FILES = {
    "pytest.ini": "[pytest]\neval_limit = 2\neval_min =\n eq_bench=-500\n arena_hard.elo=1001",
    "pyproject.toml": "[tool.pytest.ini_options]\neval_limit = 2\n"
    'eval_min = ["eq_bench=-500", "arena_hard.elo=1001"]\neval_datasets = "eq_bench, arena_hard"',
    "pytest.toml": "[pytest]\neval_limit = 2\neval_revise = false\n"
    'eval_min = ["eq_bench=-500", "arena_hard.elo=1001"]',
}


@pytest.mark.parametrize("name", INI_FILES)
def test_the_ini_file_gates_and_the_command_line_wins(run_pytest, here, name):
    if name == "pytest.toml" and pytest.version_tuple[:2] < (9, 2):
        pytest.skip("native TOML values need pytest 9.2")
    (here / name).write_text(INI_FILES[name])
    run_pytest().assert_outcomes(passed=4 + 3, failed=1, warnings=0)
    run_pytest("--eval-limit=1", "--eval-min=arena_hard=50").assert_outcomes(passed=2 + 3)


def test_the_ini_file_wins_over_the_environment(pytester, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    options = ["--model=m", "--eval-data=starter", "--eval-limit=1"]
    assert pytester.runpytest(*options).ret == 0
    pytester.makeini("[pytest]\neval_api_url = http://127.0.0.1:1/v1")
    assert pytester.runpytest(*options).ret == 1


def test_a_bad_ini_value_names_its_key(pytester, run_pytest):
    pytester.makeini("[pytest]\neval_limit = none")
    run_pytest().stderr.fnmatch_lines(["ERROR: the ini key eval_limit: expected a whole number*"])


@pytest.mark.parametrize("flag", ["--eval-cache", "--html"])
@pytest.mark.parametrize(
    "line", ['  eval_min = ["eq_bench=101"]', 'addopts = "--eval-min=eq_bench=101"']
)
def test_thresholds_are_not_lost_to_a_path_after_a_space(
    pytester, run_pytest, tmp_path, flag, line
):
    pytester.makepyprojecttoml(f"[tool.pytest.ini_options]\n{line}")
    (tmp_path / "pytest.ini").touch()
    run = run_pytest("--eval-limit=1", flag, tmp_path)
    assert run.ret == 4
    run.stderr.fnmatch_lines([f"*write {flag}=PATH*"])


@pytest.mark.parametrize(
    ("key", "hint"), [("eval-min", "did you mean eval_min?"), ("eval_api_key", "cannot be set")]
)
def test_a_misspelt_ini_key_is_a_usage_error(pytester, run_pytest, key, hint):
    pytester.makeini(f"[pytest]\n{key} = eq_bench=101")
    assert hint in run_pytest().stderr.str()


@pytest.mark.parametrize("selection", ["", "not 1"])
def test_the_reported_command_repeats_the_run(pytester, run_pytest, endpoint, selection):
    options = [
        "--eval-limit=2",
        "--eval-seed=3",
        "--eval-system-prompt=It's $HOME",
        "--eval-cache=off",
    ]
    first = run_pytest(*options, "-k", selection, '--eval-generation-config={"top_k": 1}').json
    count = len(endpoint.calls)
    pytester.runpytest(*shlex.split(first["command"])[1:])
    bodies = [str(call.body) for call in endpoint.calls]
    assert sorted(bodies[:count]) == sorted(bodies[count:])
