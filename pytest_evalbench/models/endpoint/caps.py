"""Finds a token cap that a server will take, from the numbers in its refusal."""

import re

from pytest_evalbench.models.base import Request

_NUMBER = r"(?<![\w.-])(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?![\w-]|\.\d)"
_WINDOWS = (
    rf"\d \+ \d+(?: = \d+)? > {_NUMBER}",
    rf"{_NUMBER}[ -](?:tokens? )?(?:maximum )?context",
    rf"(?:context[ _](?:length|limit|size|window)|max_model_len|token limit)\D{{0,12}}{_NUMBER}",
    rf"\blimit {_NUMBER}, requested",
    rf"\+ \S+ must be <= {_NUMBER}",
)
_USEFUL = 128  # an answer with less room than this would only be cut off
_TRIES = 5


class Caps:
    """The server's own limits: on a reply, and on the prompt and the reply together."""

    def __init__(self) -> None:
        self._limit: int | None = None
        self._window: int | None = None
        self._lowered: dict[int, list[int]] = {}  # for single prompts, known by their length

    def fit(self, cap: int, request: Request) -> tuple[int, str]:
        """The cap to send, and what it was lowered to, if it was."""
        if own := self._lowered.get(request.characters):
            room = own[-1]
        elif self._window:
            # A cautious guess saves a refusal. Near the window, only the server's count will do.
            guess = self._window - _tokens_at_most(request)
            room = guess if guess >= self._window // 4 else self._window
        else:
            room = cap
        if self._limit and self._limit < cap and self._limit <= room:
            return self._limit, f"the server's limit of {self._limit}"
        window = f" of {self._window}" if self._window else ""
        return min(cap, room), f"what fits the context window{window}"

    def is_to_blame(self, message: str, sent: Request) -> bool:
        """Whether the refusal is of the cap, and not of a prompt that is too long by itself."""
        window, prompt = _window_and_prompt(message, sent.cap or 0)
        if window and prompt:
            return window - prompt >= min(_USEFUL, sent.cap or 0)
        named = re.search(r"max\w*[ _]?tokens|or completion", message, re.IGNORECASE)
        return bool(named) or sent.cap in _numbers(message)

    def learn(self, message: str, sent: Request) -> None:
        cap = sent.cap or 0
        window, prompt = _window_and_prompt(message, cap)
        smaller = [number for number in _numbers(message) if 1 < number < cap]
        if smaller and not window:
            self._limit = max(smaller) - ("exclusive" in message)
            return
        self._window = window or self._window
        earlier = self._lowered.setdefault(sent.characters, [])
        room = window - (prompt or _tokens_at_most(sent)) if window else 0
        if not _USEFUL <= room < cap and not (prompt and 0 < room < cap):
            room = cap // 2
        is_new = not earlier or room < earlier[-1]  # another prompt of this length may have failed
        if is_new and len(earlier) < _TRIES and room >= min(_USEFUL, cap):
            earlier.append(room)

    def note_accepted(self, sent: Request) -> None:
        """Where no refusal gave a number, what worked for one prompt is tried for the rest."""
        if not self._window and sent.cap in self._lowered.get(sent.characters, ()):
            self._limit = sent.cap


def _window_and_prompt(message: str, cap: int) -> tuple[int | None, int | None]:
    found = (re.search(form, message, re.IGNORECASE) for form in _WINDOWS)
    if not (window := next((int(each[1].replace(",", "")) for each in found if each), None)):
        return None, None
    # vLLM stops counting at the first token too many, which says nothing of the prompt's length.
    counted = re.sub(r"at least \d+|\d+ (?:input )?characters|value=\d+", "", message)
    sizes = [n for n in _numbers(counted) if n not in (window, cap) and n + cap > window + 1]
    sizes = [size for size in sizes if size + cap in sizes] or sizes
    if len(sizes) == 1 and re.search(rf"(?i)requested:? {sizes[0]}\b(?! tokens in)", message):
        return window, sizes[0] - cap if sizes[0] > cap else None  # only the total is given
    return window, min(sizes, default=None)


def _numbers(message: str) -> list[int]:
    text = re.sub(r"(?:code|status)\W{1,4}\d{3}|<\d{3}>", "", message[:2000])
    return [int(each.replace(",", "")) for each in re.findall(_NUMBER, text)]


def _tokens_at_most(request: Request) -> int:
    return request.characters // 3 + 64
