"""The records of what a model said: its replies, the tools that it called, and its answer."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Role = Literal["model", "judge", "against"]
TokenLogprobs = tuple[str, dict[str, float]]

RECORDED = "as recorded"  # the label of an answer that a test gave to `record`
_CALL_MARK = "[Tool call]"


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. Results do not keep its id, which differs in every run."""

    name: str
    arguments: Any
    """Parsed, or the model's text if that is not JSON."""
    id: str | None = field(default=None, compare=False, repr=False)
    extras: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    """What its provider added to it, and needs to get back."""

    def __str__(self) -> str:
        if isinstance(self.arguments, str):
            return f"{self.name}({self.arguments})"
        return f"{self.name}({json.dumps(self.arguments, ensure_ascii=False, sort_keys=True)})"

    @property
    def content(self) -> dict[str, Any]:
        """The call as results keep it, and as cases expect it."""
        return {"name": self.name, "arguments": self.arguments}

    @property
    def in_message(self) -> dict[str, Any]:
        """The call as a chat message holds it."""
        text = self.arguments
        if not isinstance(text, str):
            text = json.dumps(text, ensure_ascii=False)
        extras = self.extras or {}
        if extras.get("type") == "custom":  # a tool that takes free text
            return {"id": self.id, **extras, "custom": {"name": self.name, "input": text}}
        function = {"name": self.name, "arguments": text}
        return {"id": self.id, "type": "function", "function": function, **extras}


@dataclass(frozen=True)
class Reply:
    """What a model wrote. `text` is the answer alone: any reasoning is in `reasoning`.

    `finish_reason` is "length" for a reply that was cut off at the token limit.
    """

    text: str
    reasoning: str | None = None
    finish_reason: str | None = None
    served: str | None = None
    """The model that the endpoint says it ran."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    deviations: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    role: Role = "model"
    label: str = ""
    latency: float | None = None
    """In seconds; None for a reply from another run."""
    notes: tuple[str, ...] = ()
    """What an application returned beside its text."""
    cost: float | None = None
    """In dollars, where the reply or an application gave it."""
    tool_calls: tuple[ToolCall, ...] = ()
    cache_read_tokens: int | None = None
    """Of the input, in the provider's own cache."""
    cache_write_tokens: int | None = None
    malformed: str | None = None
    """What in it shows a broken deployment."""
    repeat: int | None = None
    """Which of its item's repeats it belongs to, if that has several."""
    asked: str | None = None
    """A hash of the request, so that a stored reply answers no other."""
    prompt: str | None = None
    """In a marked test: what was said to the model just before it."""
    invalid_call: str | None = None
    """The server's words, if it refused the model's tool call."""
    unknown_calls: tuple[str, ...] = ()
    """The kinds of its calls that we cannot read."""
    redacted: bool | None = None
    """Whether a secret was removed from it when it was stored."""
    cut_off_at: int | None = None
    """The cap that we chose for it, if it was cut off and that cap was not meant to bind it."""
    logprobs: tuple[TokenLogprobs, ...] = ()
    """Each token that it wrote, with the log-probabilities of the likeliest ones at that place."""
    reasoning_in_text: bool | None = None
    """Whether its server left the reasoning, or the marks around that, in the answer's text."""
    commentary: str | None = None
    """What the model remarked before its answer or its calls. It is never graded."""
    extras: dict[str, Any] | None = field(default=None, compare=False)
    """What its provider added to it, such as encrypted reasoning. Results do not keep that."""

    def __repr__(self) -> str:
        """Shows only the answer, since pytest prints this in a failed assertion."""
        calls = f", tool_calls={self.tool_calls!r}" if self.tool_calls else ""
        return f"Reply(text={self.text!r}{calls})"

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def has_reasoning(self) -> bool:
        return bool(self.reasoning or self.reasoning_tokens)

    @property
    def why_unfinished(self) -> str | None:
        """Why it must not be graded as it stands, if it was cut off by no choice of the user's."""
        if not self.cut_off_at:
            return None
        reason = f"the reply was cut off at max_tokens {self.cut_off_at}"
        if self.output_tokens and self.output_tokens < self.cut_off_at:
            reason += f", or by the server's context, after {self.output_tokens} tokens"
        return reason

    @property
    def output(self) -> "Output":
        return Output(self.text, self.tool_calls, self.unknown_calls)

    @property
    def message(self) -> dict[str, Any]:
        """The reply as a chat message, with all that its provider needs to get back."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.tool_calls:
            message["content"] = self.text or None
            message["tool_calls"] = [call.in_message for call in self.tool_calls]
        extras = dict(self.extras or {})
        if "content" in extras and self.text:  # reasoning that came as parts of the content
            extras["content"] = [*extras["content"], {"type": "text", "text": self.text}]
        return {**message, **extras}

    @property
    def lost_its_calls(self) -> bool:
        """Whether it ended on tool calls and has none, as when release 0.2 stored it."""
        return self.finish_reason == "tool_calls" and not (self.tool_calls or self.unknown_calls)

    @property
    def own_label(self) -> str:
        """The label that it was asked under, without the number of its repeat."""
        if self.repeat is None:
            return self.label
        return self.label.partition(", ")[2]

    def in_repeat(self, number: int) -> "Reply":
        """Returns the reply as a part of one of its item's repeats."""
        label = f"Sample {number}, {self.label}" if self.label else f"Sample {number}"
        return replace(self, label=label, repeat=number)

    def to_json(self) -> dict[str, Any]:
        calls = []
        for call in self.tool_calls:
            calls.append(call.content | {k: v for k, v in vars(call).items() if v is not None})
        return {**vars(self), "tool_calls": calls}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Reply":
        values = dict(content)
        for name in ("deviations", "warnings", "notes", "unknown_calls"):
            values[name] = tuple(values.get(name, ()))
        values["tool_calls"] = tuple(ToolCall(**call) for call in values.get("tool_calls", ()))
        values["logprobs"] = tuple(map(tuple, values.get("logprobs", ())))
        return cls(**values)


@dataclass(frozen=True)
class Output:
    """What the model gave as its answer to an item. An item can take several replies to get it."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    unknown_calls: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.tool_calls or self.unknown_calls)

    def as_text(self) -> str:
        """Returns the text with a line for each call, as judges and reports show an answer.

        Two answers give the same text only if their calls are the same.
        """
        text = self.text.replace(_CALL_MARK, "[Tool call, only as text]")
        if not self.tool_calls:
            return text
        calls = "\n".join(f"{_CALL_MARK} {call}" for call in self.tool_calls)
        return f"{text.strip()}\n\n{calls}".strip()
