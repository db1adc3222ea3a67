"""`evalbench import`. The files in samples/ were written by the real tools, against loopback."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_evalbench import Result, cli
from tests.support import data, published

SAMPLES = Path(__file__).parent / "samples"
TIME = "2026-12-30T06-00-00.000001"
KEY = "hush-0123456789abcdef"


@pytest.fixture
def command(here, capfd):
    def call(*words):
        code = cli.main([str(word) for word in words])
        return code, "".join(capfd.readouterr())

    return call


@pytest.fixture
def imported(command):
    def call(path, *more, output="out.json"):
        code, text = command("import", path, "-o", output, *more)
        assert code == 0, text
        return Result.load(output)

    return call


def lm_eval_log(folder, marks, model="m", order=list, shots=0, group=None, **config):
    """`marks` has each task's scores under the filter "strict". The filter "loose" passes all."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    results = {}
    for task, scores in marks.items():
        lines = []
        for name in ("strict", "loose"):
            for place, (number, score) in enumerate(order(list(enumerate(scores)))):
                question = f"Question {number} of {task}"
                lines.append(
                    {
                        "doc_id": place,
                        "doc": {"question": question},
                        "target": "1",
                        "arguments": {"gen_args_0": {"arg_0": "Q: a\n\n" * shots + question}},
                        "resps": [[f"{model} says {score}"]],
                        "filter": name,
                        "exact_match": score if name == "strict" else 1,
                    }
                )
        data.write_lines(folder / f"samples_{task}_{TIME}.jsonl", lines)
        mean = sum(line["exact_match"] for line in lines[: len(lines) // 2]) / (len(lines) // 2)
        results[task] = {"exact_match,strict": mean, "exact_match,loose": 1}
    task_config = {
        "num_fewshot": shots,
        "filter_list": [{"name": "strict"}, {"name": "loose"}],
        "metric_list": [{"metric": "exact_match", "aggregation": "mean"}],
    }
    content = {
        "results": results | ({"all": {"exact_match,strict": group}} if group else {}),
        "group_subtasks": {"all": list(marks)} if group else {},
        "configs": dict.fromkeys(marks, task_config | config),
        "n-shot": dict.fromkeys(marks, shots),
        "n-samples": {
            task: {"original": len(scores), "effective": len(order(list(enumerate(scores))))}
            for task, scores in marks.items()
        },
        "config": {"model_args": f"model=x,api_key={KEY}"},
        "date": 1798611227,
        "model_name": model,
    }
    (folder / f"results_{TIME}.json").write_text(json.dumps(content))
    return folder


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


GOOD, WORSE = [1] * 180 + [0] * 20, [0] * 40 + [1] * 140 + [0] * 20


def test_from_two_logs_to_a_verdict_with_both_answers(imported, command, here):
    imported(lm_eval_log("a", {"Sums-2": GOOD}, "bf16"), output="a.json")
    imported(lm_eval_log("b", {"Sums-2": WORSE}, "int4"), output="b.json")
    code, text = command("gate", "b.json", "--baseline=a.json", "--rule-out=5", "--html=r.html")
    assert code == 1 and "regressed: -20.0" in text
    page = (here / "r.html").read_text()
    assert "int4 says 0" in page and "bf16 says 1" in page
    assert command("gate", "a.json", "--baseline=a.json", "--rule-out=5")[0] == 0
    assert command("gate", "b.json", "--min=Sums-2=70")[0] == 0
    assert [command(name, "a.json", "b.json")[0] for name in ("compare", "history")] == [0, 0]


def test_a_shuffled_sample_pairs_by_content(imported, command):
    imported(lm_eval_log("a", {"sums": WORSE}), output="a.json")
    imported(lm_eval_log("b", {"sums": WORSE}, order=lambda rows: rows[::-3]), output="b.json")
    command("gate", "b.json", "--baseline=a.json", "--json=c.json")
    found = Result.load("c.json").benchmarks["sums"]
    assert (found.sample, found.change.paired, found.change.newly_failing) == (True, 67, 0)


def test_what_must_agree_is_named(imported, command, evaluate):
    imported(lm_eval_log("a", {"gsm8k": GOOD}), output="a.json")
    loose = imported("a", "--metric=exact_match,loose", output="filter.json")
    shots = imported(lm_eval_log("b", {"gsm8k": GOOD}, shots=5), output="shots.json")
    assert loose.benchmarks["gsm8k"].score == 100
    assert shots.benchmarks["gsm8k"].items[0].prompt == "Question 0 of gsm8k"
    imported(SAMPLES / "evalscope-good", output="tool.json")
    evaluate("gsm8k", json="ours.json")
    for file, word in [
        ("filter", "loose"),
        ("shots", "examples"),
        ("tool", "EvalScope"),
        ("ours", "tool"),
    ]:
        code, text = command("gate", f"{file}.json", "--baseline=a.json")
        assert code == 4 and word in text


def test_a_group_is_one_benchmark_only_if_it_weighs_its_items_alike(imported, command):
    marks = {"law": [1] * 10, "math": [0] * 30}
    (pooled,) = imported(lm_eval_log("a", marks, group=0.25)).benchmarks.values()
    assert (pooled.score, list(pooled.topics)) == (25, ["law", "math"])
    assert list(imported(lm_eval_log("b", marks, group=0.5)).benchmarks) == ["law", "math"]
    assert command("import", lm_eval_log("c", marks, group=0.7), "-o", "c.json")[0] == 4


def test_an_older_release_names_no_filter(imported):
    (file,) = lm_eval_log("a", {"sums": GOOD}).glob("samples*")
    file.write_text(re.sub(r'"filter": "\w+", ', "", file.read_text()))
    assert imported("a").benchmarks["sums"].score == 90
    assert imported("a", "--metric=exact_match,loose").benchmarks["sums"].score == 100


def test_a_task_without_a_mean_is_left_out(imported, command):
    bleu = [{"metric": "exact_match", "aggregation": "bleu"}]
    (file,) = lm_eval_log("a", {"sums": GOOD, "text": WORSE}, metric_list=bleu).glob("results*")
    edit(file, "0.7,", "31.2,")
    result = imported("a")
    assert list(result.benchmarks) == ["sums"] and "not a mean of items" in result.warnings[0]
    edit(file, "0.9,", "12.5,")
    assert command("import", "a", "-o", "a.json")[0] == 4


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda results, samples: samples.unlink(), "--log_samples"),
        (lambda results, samples: results.unlink(), "is missing"),
        (lambda results, samples: os.truncate(samples, 5000), "cut off"),
        (lambda results, samples: os.truncate(samples, 0), "0 of its 200"),
        (lambda results, samples: os.truncate(results, 100), "cut off"),
        (lambda results, samples: results.write_text("[]"), "not laid out"),
        (lambda results, samples: edit(results, "0.9,", "0.91,"), "reports 0.91"),
        (lambda *_: lm_eval_log("a/b", {"other": GOOD}, "m2"), "several models"),
        (lambda *_: lm_eval_log("a/b", {"sums": GOOD}), "several runs of sums"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(command, here, damage, cause):
    damage(*sorted(lm_eval_log("a", {"sums": GOOD}).iterdir()))
    code, text = command("import", "a", "-o", "out.json")
    assert code == 4 and cause in text and not (here / "out.json").exists()


def test_other_mistakes(command, here):
    results, _ = sorted(lm_eval_log("a", {"sums": GOOD}).iterdir())
    (here / "cut.eval").write_bytes((SAMPLES / "inspect-epochs.eval").read_bytes()[:9000])
    (here / "notes.txt").write_text("Hello")
    for words, cause in [
        (["import", "a", "-o", results], "one of the files that are read"),
        (["import", "a", "-o", "o.json", "--metric=acc"], "exact_match,strict"),
        (["import", "cut.eval", "-o", "o.json"], "cut off"),
        (["import", "notes.txt", "-o", "o.json"], "no log of"),
        (["import", SAMPLES / "inspect-best-of-two.eval", "-o", "o.json"], "the max"),
        (["gate", results, "--min=sums=5"], "evalbench import"),
        (["gate", "a", "--min=sums=5"], "evalbench import"),
        (["gate", "cut.eval", "--min=sums=5"], "evalbench import"),
    ]:
        code, text = command(*words)
        assert code == 4 and cause in text


def test_no_secret_reaches_the_result(imported, here):
    imported(lm_eval_log("a", {"sums": GOOD}, f"https://me:pa55word@host/v1?key=0pen5esame {KEY}"))
    assert not re.search(
        f"{KEY}|pa55word|0pen5esame", json.loads((here / "out.json").read_text())["model"]
    )
    assert KEY not in (here / "out.json").read_text()


def test_epochs_and_repeats_are_repeats(imported):
    found = imported(SAMPLES / "inspect-epochs.eval").benchmarks["sums"]
    assert [item.samples for item in found.items] == [(100, 100)] * 2 + [(0, 0), (100, 100)]
    found = imported(SAMPLES / "evalscope-good").benchmarks["gsm8k"]
    assert (found.scored, found.score) == (6, pytest.approx(83.33, abs=0.01))
    assert {(item.topic, len(item.samples)) for item in found.items} == {("small", 2), ("large", 2)}


@pytest.mark.parametrize("log", ["inspect-dictionary.json", "evalscope-faulty"])
def test_a_sample_with_an_error_leaves_no_verdict(imported, command, log):
    result = imported(SAMPLES / log)
    code, text = command("gate", "out.json", f"--min={next(iter(result.benchmarks))}=5")
    assert (result.outcome, code) == ("no verdict", 1) and "has no verdict" in text


def test_a_key_of_a_dictionary_can_be_chosen(imported):
    found = imported(SAMPLES / "inspect-dictionary.json", "--metric=polite")
    assert found.benchmarks["graded_sums"].score == 50


def test_inspects_items_headers_and_examples(imported, here):
    log = json.loads((SAMPLES / "inspect-dictionary.json").read_text())
    for sample in log["samples"]:
        turns = [sample["input"], "Are you sure?"]
        sample |= {"input": [{"role": "user", "content": turn} for turn in turns], "target": "Yes"}
    log["samples"][3]["error"] = {"message": f"The gateway refused {KEY}"}
    log["eval"]["model_args"] = {"default_headers": {"X-Gateway": KEY}}
    log["eval"]["task_args"] = {"shuffle_fewshot": True, "fewshot": 10}
    (here / "log.json").write_text(json.dumps(log, indent=2))
    found = imported("log.json").benchmarks["graded_sums"]
    assert (len({item.content_hash for item in found.items}), found.protocol["examples"]) == (4, 10)
    assert KEY not in (here / "out.json").read_text()


def test_a_run_that_did_not_finish_has_no_verdict(imported, command, here):
    log = json.loads((SAMPLES / "inspect-dictionary.json").read_text())
    log |= {"status": "cancelled", "results": None, "samples": log["samples"][:3]}
    (here / "log.json").write_text(json.dumps(log, indent=2))
    run = shutil.copytree(SAMPLES / "evalscope-good", here / "run")
    shutil.rmtree(run / "reports")
    for path, name in [("log.json", "graded_sums"), ("run", "gsm8k")]:
        assert imported(path).outcome == "no verdict"
        assert command("gate", "out.json", f"--min={name}=5")[0] == 1


def test_an_older_evalscope_is_refused_by_name(command, here):
    run = shutil.copytree(SAMPLES / "evalscope-good", here / "run")
    edit(run / "reports/good/gsm8k.json", '"schema_version": 2,', "")
    code, text = command("import", "run", "-o", "o.json")
    assert code == 4 and "schema 1 of EvalScope" in text


def test_a_table_for_a_model_card(imported, command):
    for name, marks in [("bf16", GOOD), ("int4", WORSE), ("tuned|", [1] * 200)]:
        imported(lm_eval_log(name[:4], {"sums": marks}, name), output=f"{name[:4]}.json")
    files = ["int4.json", "tune.json", "--reference=bf16.json"]
    tuned, original, int4 = json.loads(command("compare", *files, "--format=json")[1])["sums"]
    assert [run["recovery"] for run in (tuned, original, int4)] == pytest.approx(
        [10000 / 90, 100, 7000 / 90]
    )
    assert int4["change"]["ci_low"] < int4["change"]["mean"] == -20 < int4["change"]["ci_high"] < 0
    table = command("compare", *files, "--format=md")[1]
    assert "| sums | int4 | 70.00 | 77.8% | -20.00 |" in table and "tuned\\|" in table
    assert command("compare", "bf16.json", "--reference=bf16.json")[0] == 4


@published.needed
@pytest.mark.parametrize(
    ("log", "task", "score"),
    [
        ("lm-eval/175b_verification", "sums", 55),
        ("lm-eval/jamba-1.5-large", "quiz", 110 / 3),
        ("lm-eval/HuggingFaceTB__SmolLM2-135M-Instruct", "four_options", 37.5),
        ("inspect/175b_verification", "sums", 55),
        ("inspect/6b_finetuning", "sums", 15),
        ("inspect/faulty", "sums", 2000 / 37),
        ("evalscope/6b_finetuning", "gsm8k", 15),
    ],
)
def test_a_recorded_log_gives_its_tools_figure(imported, log, task, score):
    result = imported(published.FOLDER / "recorded/logs" / log)
    assert result.benchmarks[task].score == pytest.approx(score)


@published.needed
@pytest.mark.parametrize("metric", ["acc", "acc_norm"])
def test_the_option_shown_is_the_one_that_was_scored(imported, metric):
    log = published.FOLDER / "recorded/logs/lm-eval/HuggingFaceTB__SmolLM2-135M-Instruct"
    items = imported(log, f"--metric={metric}").benchmarks["four_options"].items
    assert [item.answer == item.reference for item in items] == [item.score > 0 for item in items]


@pytest.mark.other_tool
def test_the_real_lm_evaluation_harness(imported, endpoint, here):
    rows = [{"question": f"Prompt {n}", "answer": str(n)} for n in range(8)]
    data.write_lines(here / "rows.jsonl", rows)
    task = {
        "task": "echo",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "rows.jsonl"}},
        "test_split": "test",
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (here / "tasks").mkdir()
    (here / "tasks/echo.yaml").write_text(json.dumps(task))
    endpoint.behave = lambda call: str(min(call.number, 5))
    arguments = f"model=m,base_url={endpoint.url}/chat/completions,api_key={KEY}"
    words = "--model local-chat-completions --apply_chat_template --tasks echo --include_path tasks"
    subprocess.run(
        [
            os.environ["LM_EVAL"],
            *words.split(),
            "--model_args",
            arguments,
            "--log_samples",
            "--output_path",
            "out",
        ],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(here / "hub")},
        check=True,
    )
    found = imported("out").benchmarks["echo"]
    assert (found.score, found.items[7].prompt, found.items[7].answer) == (75, "Prompt 7", "5")
    assert KEY not in (here / "out.json").read_text()
