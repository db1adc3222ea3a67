"""Made-up data files whose right scores are easy to work out."""

import json

REFERENCE = {"Joy": 8, "Fear": 2, "Anger": 0, "Hope": 5}


def ratings(**changed):
    """A reply that is perfect but for the changed emotions."""
    return "\n".join(f"{name}: {value}" for name, value in (REFERENCE | changed).items())


def reference(values=REFERENCE):
    names = {f"emotion{n}": name for n, name in enumerate(values, start=1)}
    return names | {f"{key}_score": values[name] for key, name in names.items()}


def question(number):
    lines = "\n".join(f"{name}: <score>" for name in REFERENCE)
    prompt = f'Question {number}, "café"; rate these:\n{lines}'
    return {"prompt": prompt, "reference_answer_fullscale": reference()}


def battle(number):
    return {"id": f"p{number}", "question": f"Prompt {number}", "prediction": "The baseline."}


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    return path


def questions(folder, count):
    """A value for --eval-datasets, with the ids 1 to `count`."""
    return f"eq_bench={write_lines(folder / 'eq.jsonl', map(question, range(1, count + 1)))}"


def prompts(folder, count):
    """A value for --eval-datasets, with the ids p1 to p`count`."""
    return f"arena_hard={write_lines(folder / 'arena.jsonl', map(battle, range(1, count + 1)))}"


def timeless(content):
    """Part of a result file, without what differs between two equal runs."""
    if isinstance(content, dict):
        return {k: timeless(v) for k, v in content.items() if not k.startswith("latency")}
    return [timeless(each) for each in content] if isinstance(content, list) else content


def suite(folder, count, **columns):
    """A value for --eval-suite, with the ids p1 to p`count`. A column is a function of those."""
    rows = [
        {"id": f"p{n}", "prompt": f"Prompt {n}"} | {name: cell(n) for name, cell in columns.items()}
        for n in range(1, count + 1)
    ]
    return f"support={write_lines(folder / 'suite.jsonl', rows)}"


def cases(folder, count, **columns):
    """A value for --eval-cases, like `suite`'s. By default each answer must contain "answer"."""
    return suite(folder, count, **{"contains": lambda n: "answer"} | columns)
