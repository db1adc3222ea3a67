"""The judge's instructions, from `judge_config.yaml`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets import read_text
from pytest_evalbench.errors import UsageError
from pytest_evalbench.text import well_formed

CONFIG_NAME = "judge_config.yaml"
_SLOTS = ("{question_1}", "{answer_1}", "{answer_2}")
_SLOT = re.compile("|".join(map(re.escape, _SLOTS)))


@dataclass(frozen=True)
class JudgePrompt:
    system: str
    template: str

    @classmethod
    def read(cls, path: Path, usual_template: str | None = None) -> "JudgePrompt":
        entries = read_config(path)
        system, template = (
            entries.get("system_prompt"),
            entries.get("prompt_template", usual_template),
        )
        if isinstance(template, list) and len(template) == 1:
            template = template[0]
        if not isinstance(system, str) or not isinstance(template, str):
            raise UsageError(f"{path}: expected a system_prompt and one prompt_template, as text")
        if missing := [slot for slot in _SLOTS if slot not in template]:
            raise UsageError(f"{path}: prompt_template lacks {', '.join(missing)}")
        return cls(well_formed(system), well_formed(template))

    def messages(self, prompt: str, answer_a: str, answer_b: str) -> list[dict[str, str]]:
        texts = dict(zip(_SLOTS, (prompt, answer_a, answer_b), strict=True))
        # In one pass, so that braces in a prompt or an answer stay text.
        filled = _SLOT.sub(lambda slot: texts[slot[0]], self.template)
        return [{"role": "system", "content": self.system}, {"role": "user", "content": filled}]


def read_config(path: Path) -> dict[str, Any]:
    import yaml

    text = read_text(path)
    try:
        config = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None
    return config if isinstance(config, dict) else {}
