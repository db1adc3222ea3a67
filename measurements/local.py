"""Whole-process wall time of an `hf:` model beside transformers' own batched `generate`."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
JUDGE = 'def judge(messages):\n    return "[[A=B]]"\n'
GENERATE = """
import json, sys, torch, transformers

source, cap = sys.argv[1], int(sys.argv[2])
tokenizer = transformers.AutoTokenizer.from_pretrained(source, padding_side="left")
device = torch.accelerator.current_accelerator(check_available=True)
dtype = "auto" if device else torch.float32
model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype).to(device or "cpu")
prompts = {
    name: tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True
    )["input_ids"]
    for name, prompt in json.load(open("prompts.json")).items()
}
names, answers = sorted(prompts, key=lambda name: len(prompts[name])), {}
for start in range(0, len(names), 8):
    batch = names[start : start + 8]
    given = tokenizer.pad({"input_ids": [prompts[name] for name in batch]}, return_tensors="pt")
    tokens = model.generate(**given.to(model.device), max_new_tokens=cap, do_sample=False)
    written = tokens[:, given["input_ids"].shape[1] :]
    answers.update(zip(batch, tokenizer.batch_decode(written, skip_special_tokens=True)))
with open("answers.json", "w") as file:
    json.dump(answers, file)
"""


def seconds(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stdout + run.stderr)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of official data")
    parser.add_argument("--model", default=MODEL, help="a repository, or a folder's full path")
    parser.add_argument("--prompts", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=128)
    options = parser.parse_args()
    lines = (options.data / "arena-hard-v0.1/question.jsonl").read_bytes().splitlines()
    questions = {row["uid"]: row["prompt"] for row in map(json.loads, lines)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tie.py").write_text(JUDGE)
        plugin = [
            *("-m", "pytest", f"--eval-model=hf:{options.model}", "--eval-judge=py:tie:judge"),
            *(f"--eval-data={options.data.resolve()}", "--eval-datasets=arena_hard"),
            *("--eval-cache=off", "--eval-json=result.json"),
        ]

        def run_plugin(prompts: int, tokens: int) -> float:
            config = f"--eval-generation-config={json.dumps({'max_tokens': tokens})}"
            return seconds(folder, *plugin, f"--eval-limit={prompts}", config)

        run_plugin(1, 1)  # so that neither side pays for the download or a cold disk
        ours = run_plugin(options.prompts, options.tokens)
        result = json.loads((folder / "result.json").read_bytes())
        items = result["benchmarks"]["arena_hard"]["items"]
        prompts = {item["id"]: questions[item["id"]] for item in items}
        (folder / "prompts.json").write_text(json.dumps(prompts))
        theirs = seconds(folder, "-c", GENERATE, options.model, str(options.tokens))
        answers = json.loads((folder / "answers.json").read_bytes())
    equal = sum(item["replies"][0]["text"] == answers[item["id"]] for item in items)
    print(f"{options.model}, {len(items)} Arena-Hard prompts, up to {options.tokens} new tokens")
    print(f"the plugin                          {ours:6.1f} s")
    print(f"generate, in sorted batches of 8    {theirs:6.1f} s")
    print(f"ratio                               {ours / theirs:6.2f}")
    print(f"equal answers                       {equal} of {len(items)}")


if __name__ == "__main__":
    main()
