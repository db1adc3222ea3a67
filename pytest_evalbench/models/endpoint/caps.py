"""Finds a token cap that a server will take, from the numbers in its refusal."""

import re

from pytest_evalbench.models.base import Request

# A whole number, as in "4096" or "128,000", but not a part of "gpt-4", "8k" or "0.5".
_NUMBER = r"(?<![\w.-])(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?![\w-]|\.\d)"
# The ways in which a refusal states the context window, which is 8192 in each example.
_WINDOW_PATTERNS = (
    # "5000 + 4096 > 8192"
    rf"\d \+ \d+(?: = \d+)? > {_NUMBER}",
    # "the 8192-token context"
    rf"{_NUMBER}[ -](?:tokens? )?(?:maximum )?context",
    # "maximum context length is 8192"
    rf"(?:context[ _](?:length|limit|size|window)|max_model_len|token limit)\D{{0,12}}{_NUMBER}",
    # "Limit 8192, Requested 9000"
    rf"\blimit {_NUMBER}, requested",
    # "`inputs` tokens + `max_new_tokens` must be <= 8192"
    rf"\+ \S+ must be <= {_NUMBER}",
)
# Figures that are not the prompt's length in tokens. vLLM stops counting at the first token too
# many, and reports that as "at least 4097" or "value=4097".
_NOT_A_PROMPT_LENGTH = r"at least \d+|\d+ (?:input )?characters|value=\d+"
_STATUS_CODE = r"(?:code|status)\W{1,4}\d{3}|<\d{3}>"  # "Error code: 400" or "<400>"
_MENTIONS_CAP = r"max\w*[ _]?tokens|or completion"  # "max_new_tokens", "the messages or completion"

_SMALLEST_USEFUL_CAP = 128  # an answer with less room than this would only be cut off
_MOST_CAPS_PER_PROMPT = 5
_MAX_MESSAGE_CHARACTERS = 2000


class Caps:
    """Learns a server's limits: on a reply, and on the prompt and the reply together."""

    def __init__(self) -> None:
        self._reply_limit: int | None = None
        self._window: int | None = None
        # The ever lower caps that were chosen for single prompts, by the prompt's length.
        self._lowered_caps: dict[int, list[int]] = {}

    def fit(self, cap: int, request: Request) -> tuple[int, str]:
        """Returns the cap to send, and words for the limit that applies if it was lowered."""
        room = self._room_for_reply(cap, request)
        if self._reply_limit and self._reply_limit < cap and self._reply_limit <= room:
            return self._reply_limit, f"the server's limit of {self._reply_limit}"
        description = "what fits the context window"
        if self._window:
            description += f" of {self._window}"
        return min(cap, room), description

    def is_to_blame(self, message: str, sent: Request) -> bool:
        """Returns whether a refusal is due to the cap, and not to a prompt that is too long."""
        cap = sent.cap or 0
        window, prompt_tokens = _read_window_and_prompt(message, cap)
        if window and prompt_tokens:
            return window - prompt_tokens >= min(_SMALLEST_USEFUL_CAP, cap)
        if (window and cap >= window) or re.search(_MENTIONS_CAP, message, re.IGNORECASE):
            return True
        return sent.cap in _numbers_in(message)

    def learn(self, message: str, sent: Request) -> None:
        """Learns from a refusal of the cap: a limit on all replies, or a cap for this prompt."""
        cap = sent.cap or 0
        window, prompt_tokens = _read_window_and_prompt(message, cap)
        if window:
            self._window = window
        else:
            possible_limits = [number for number in _numbers_in(message) if 1 < number < cap]
            if possible_limits:
                self._reply_limit = max(possible_limits)
                if "exclusive" in message:
                    self._reply_limit -= 1
                return

        next_cap = _next_cap_to_try(sent, window, prompt_tokens)
        earlier_caps = self._lowered_caps.setdefault(sent.characters, [])
        if earlier_caps and next_cap >= earlier_caps[-1]:
            return  # another prompt of this length has failed already
        is_useful = next_cap >= min(_SMALLEST_USEFUL_CAP, cap)
        if is_useful and len(earlier_caps) < _MOST_CAPS_PER_PROMPT:
            earlier_caps.append(next_cap)

    def note_accepted(self, sent: Request) -> None:
        """Makes a lowered cap that worked the limit for all prompts, if no window is known."""
        if not self._window and sent.cap in self._lowered_caps.get(sent.characters, ()):
            self._reply_limit = sent.cap

    def _room_for_reply(self, cap: int, request: Request) -> int:
        """Returns the tokens that should fit after a prompt, or `cap` if that is unknown."""
        lowered_caps = self._lowered_caps.get(request.characters)
        if lowered_caps:
            return lowered_caps[-1]
        if not self._window:
            return cap
        # A cautious guess saves a refusal. Near the window, only the server's count will do.
        guess = self._window - _tokens_at_most(request)
        if guess >= self._window // 4:
            return guess
        return self._window


def _next_cap_to_try(sent: Request, window: int | None, prompt_tokens: int | None) -> int:
    """Returns what the prompt leaves of the window, or else half of the cap that was refused."""
    cap = sent.cap or 0
    if window and prompt_tokens:
        room = window - prompt_tokens
        if 0 < room < cap:
            return room
    elif window:
        room = window - _tokens_at_most(sent)
        if _SMALLEST_USEFUL_CAP <= room < cap:
            return room
    return cap // 2


def _read_window_and_prompt(message: str, cap: int) -> tuple[int | None, int | None]:
    """Returns the context window and the prompt's tokens, as far as a refusal states them."""
    window = _read_window(message)
    if not window:
        return None, None
    return window, _read_prompt_tokens(message, window, cap)


def _read_window(message: str) -> int | None:
    for pattern in _WINDOW_PATTERNS:
        match = re.search(pattern, message, re.IGNORECASE)
        if match:
            return _parse_number(match[1])
    return None


def _read_prompt_tokens(message: str, window: int, cap: int) -> int | None:
    """Returns the number in a refusal that is most likely to be the prompt's length."""
    candidates = []
    for number in _numbers_in(re.sub(_NOT_A_PROMPT_LENGTH, "", message)):
        explains_refusal = number + cap > window + 1
        if explains_refusal and number not in (window, cap):
            candidates.append(number)
    # Many servers give both the prompt's length and its total with the cap.
    confirmed_by_total = [number for number in candidates if number + cap in candidates]
    if confirmed_by_total:
        candidates = confirmed_by_total
    if len(candidates) == 1 and _is_requested_total(candidates[0], message):
        total = candidates[0]
        return total - cap if total > cap else None
    return min(candidates, default=None)


def _is_requested_total(number: int, message: str) -> bool:
    """Returns true for "Requested 9000", but not for "requested 9000 tokens in the messages"."""
    return bool(re.search(rf"requested:? {number}\b(?! tokens in)", message, re.IGNORECASE))


def _numbers_in(message: str) -> list[int]:
    """Returns the whole numbers in a message, other than HTTP status codes."""
    text = re.sub(_STATUS_CODE, "", message[:_MAX_MESSAGE_CHARACTERS])
    return [_parse_number(digits) for digits in re.findall(_NUMBER, text)]


def _parse_number(digits: str) -> int:
    return int(digits.replace(",", ""))


def _tokens_at_most(request: Request) -> int:
    """Returns a high estimate of a prompt's tokens, with some to spare for the chat template."""
    return request.characters // 3 + 64
