"""A run in which every text from outside tries to be markup, a formula or an escape sequence."""

from tests.support import data
from tests.support.endpoint import completion, error

MARKUP = "</script></pre>\"'><img src=x onerror=window.hit=1>[a](http://x.invalid) **b** | `c`"
TEXT = f"{MARKUP} \x00\x1b[2J\ud800\n# heading"


def options(endpoint, folder):
    def behave(call):
        if call.number == 2:
            return error(400, TEXT)
        return completion(f"{TEXT} [[A>B]]\n{data.ratings()}", model=TEXT, reasoning=TEXT)

    endpoint.behave = behave
    odd = {"Joy": 8, "Fear": 2, "Anger": 0, MARKUP: 5}
    questions = [
        data.question(1) | {"id": f"=1+1{MARKUP}", "prompt": TEXT + data.question(1)["prompt"]},
        data.question(2) | {"id": "2", "reference_answer_fullscale": data.reference(odd)},
        data.question(3) | {"id": "3", "reference_answer_fullscale": data.reference(odd)},
    ]
    prompts = [data.battle(1) | {"id": MARKUP, "prediction": TEXT, "capability": f"@SUM{TEXT}"}]
    data.write_lines(folder / "eq.jsonl", questions)
    data.write_lines(folder / "arena.jsonl", [*prompts, data.battle(3) | {"capability": "-2+3"}])
    return [
        f"--model={MARKUP}",
        f"--eval-judge=judge {MARKUP}",
        f"--eval-system-prompt={MARKUP}\n```",
        "--eval-datasets=eq_bench=eq.jsonl,arena_hard=arena.jsonl",
        *["--html=report.html", "--junitxml=report.xml", "--eval-markdown=report.md"],
    ]
