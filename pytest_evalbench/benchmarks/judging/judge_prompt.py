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
_ANY_SLOT = re.compile("|".join(re.escape(slot) for slot in _SLOTS))


@dataclass(frozen=True)
class JudgePrompt:
    """The judge's system prompt, and a template with slots for a prompt and two answers."""

    system: str
    template: str

    @classmethod
    def read(cls, path: Path, usual_template: str | None = None) -> "JudgePrompt":
        """Reads a judge config. `usual_template` is used if the file has no template."""
        config = read_config(path)
        system = config.get("system_prompt")
        template = config.get("prompt_template", usual_template)
        if isinstance(template, list) and len(template) == 1:
            template = template[0]
        if not isinstance(system, str) or not isinstance(template, str):
            raise UsageError(f"{path}: expected a system_prompt and one prompt_template, as text")
        missing = [slot for slot in _SLOTS if slot not in template]
        if missing:
            raise UsageError(f"{path}: prompt_template lacks {', '.join(missing)}")
        return cls(well_formed(system), well_formed(template))

    def messages(self, prompt: str, answer_a: str, answer_b: str) -> list[dict[str, str]]:
        """Returns the messages that ask the judge to compare two answers."""
        texts = dict(zip(_SLOTS, (prompt, answer_a, answer_b), strict=True))
        # In one pass, so that braces in a prompt or an answer stay text.
        filled = _ANY_SLOT.sub(lambda match: texts[match.group()], self.template)
        return [{"role": "system", "content": self.system}, {"role": "user", "content": filled}]


def read_config(path: Path) -> dict[str, Any]:
    """Returns the entries of a YAML file. One that is not a mapping has none."""
    import yaml

    text = read_text(path)
    try:
        config = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None
    return config if isinstance(config, dict) else {}
