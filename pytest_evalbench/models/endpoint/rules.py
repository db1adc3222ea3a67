"""Tables that classify an endpoint's failures. In each table, the first row that fits applies.

tests/models/test_rules.py has real messages for every row, as examples of its pattern.
"""

import re
from collections.abc import Container
from typing import NamedTuple

from pytest_evalbench.models.base import FaultKind, Remedy


class Rule(NamedTuple):
    """Says how to recognise one sort of failure, and what `Fault` to make of it."""

    name: str
    statuses: Container[int]
    pattern: str  # sought, in any letter case, in the error's type, code, parameter and message
    kind: FaultKind
    cause: str = ""
    advice: str = ""
    remedy: Remedy | None = None


_FILTERED = "stopped by a content filter"
_CAP_TOO_LARGE = "max_tokens is too large"
_UNPARSED = "the server could not parse the model's reply"
OVER_WINDOW = "the prompt is over the context window"

# Sets of HTTP statuses.
_ANY = range(1000)
_BAD_REQUEST = (400, 422)
_NOT_A_RATE_LIMIT = {*range(400, 600)} - {429}

# Parts of patterns.
# "max_tokens", "maximum output tokens"
_CAP = r"max(?:imum)?[_ ]?(?:completion|output|new)?[_ ]?tokens"
# "not supported", "doesn't allow", "unrecognized"
_REFUSED = r"(?:not|n't|un)[ _-]?(?:be )?(?:support|allow|enabled|permitted|accept|recogni[sz]ed)"
# "system message", "developer instruction", "role 'system'"
_SYSTEM = r"(?:(?:system|developer)\W{1,3}(?:role|message|prompt|instruction)|role.{0,30}\bsystem)"
# "per minute", "PerMinute", "TPM"
_BY_THE_MINUTE = r"(?:per[ _-]?|/ ?)(?:min|sec)|\b[TR]PM\b"
# "per day", "TPD", "1000 requests/day", "monthly usage limit"
_BY_THE_DAY = (
    r"(?:per[ _-]?|/ ?)(?:day|week|month)|\b[TR]PD\b|"
    r"(?:daily|weekly|monthly)(?!.{0,10}spend).{0,30}(?:quota|allowance|allocation|limit|cap)"
)
# "tools", "tool use", "function calling"
_TOOLS = r"(?:tools|tool[ _-]?(?:use|call\w*)|function[ _-]?call\w*)\b"
_RETIRED = (
    r"deprecated|retired|decommissioned|discontinued|shut down|sunset|end.of.(?:its )?life|"
    r"no longer (?:available|supported|served)"
)

# Advice.
_ADD_CREDIT = "Add credit, or give another {key}"
_SLOW_DOWN = "The provider is limiting the rate: lower --eval-concurrency, or raise the quota"
_CHECK_SERVER = "The server is failing: look at its log or status page, and then use --eval-resume"
_WIDEN_WINDOW = "Serve the model with a larger context window"
RENEW_KEY = "Give a new one in {key}, and then use --eval-resume"
_CHECK_CONFIG = "Check {config}"
_CHECK_PARSER = "Check the server's parser of tool calls"

# An error that names a parameter of one of these groups is not cured by changing another.
_REMEDIES_BY_PARAMETER: dict[str, tuple[Remedy, ...]] = {
    r"max\w*tokens": ("raise_cap", "add_budget", "lower_cap", "rename_cap"),
    r"temperature|top_p": ("drop_temperature", "set_top_p"),
    r"(?:top_)?logprobs|include": ("drop_logprobs",),
    r"stream": ("switch_streaming", "drop_stream_options"),
    r"tools?|functions?|response_format|text\.": (),
}
# "Supported parameters: max_tokens, stream", up to the end of the message.
_LIST_OF_ACCEPTED_PARAMETERS = r"(?is)\b(?:supported|allowed|valid) (?:param\w*|fields)(?::| are).*"

# fmt: off
# For HTTP errors, by their status and their text.
ERRORS = (
    # First, since the message can quote anything that the model wrote.
    Rule("the model's call is invalid", (*_BAD_REQUEST, 500),
         r"tool_use_failed|output_parse_failed|failed to call a function|"
         r"malformed.{0,10}(?:function|tool).call|"
         r"(?:failed to|could not|unable to|error) pars\w+ (?:the )?(?:tool|function).call|"
         r"(?:tool|function).call (?:parsing|validation) failed|failed to parse input at pos|"
         r"model produced output that does not match|"
         r"XML syntax error.{0,40}<(?:function|parameter)",
         "invalid_call", _UNPARSED, _CHECK_PARSER),
    Rule("the model is loading", (503,),
         r"loading (?:the )?(?:model|weights)|(?:is|still|currently) loading|initiali[sz]ing|"
         r"model.{0,60}(?:loading|being loaded|not (?:yet )?(?:loaded|ready))|"
         r"(?:warming|starting|waking) up",
         "loading", "the model is loading", "Wait until the server has loaded it"),
    Rule("a budget for requests in flight", (402,), r"in.flight|retry-after",
         "rate_limit", "too much is in flight for the credit", _ADD_CREDIT),
    Rule("payment required", (402,), "", "permanent", "out of credit", _ADD_CREDIT),
    Rule("one request is over a limit by the minute", (413,), _BY_THE_MINUTE,
         "rejected", _CAP_TOO_LARGE, _SLOW_DOWN, "lower_cap"),
    Rule("one request is over a rate limit", (429,),
         r"request (?:is )?(?:too large|larger than|exceeds)|must be reduced|exceeds? .{0,20}alone",
         "rejected", _CAP_TOO_LARGE, _SLOW_DOWN, "lower_cap"),
    # A message can name a plan's other limits after the one that was met.
    Rule("a quota by the day or longer", (403, 429),
         rf"\A(?:(?!{_BY_THE_MINUTE}).)*(?:{_BY_THE_DAY})|PerDayPer",
         "permanent", "the quota is used up",
         "Wait until it is renewed, or raise it, and then use --eval-resume"),
    Rule("a limit by the minute", (429,), rf"{_BY_THE_MINUTE}|concurren",
         "rate_limit", advice=_SLOW_DOWN),
    Rule("out of credit", _ANY,
         r"insufficient[_ ](?:quota|balance|credit|funds)|credit[_ ]balance|"
         r"(?:more|any|no|out of|all (?:of )?your) credit|"
         r"(?:spend(?:ing)?|billing[_ ]hard|API usage|budget)[_ ](?:limit|cap)|"
         r"(?:credits?|balance|funds) .{0,12}(?:depleted|exhausted|used up|run out)|"
         r"depleted.{0,30}credit|blocked_api_access|spend (?:alert|threshold)|"
         r"budget[_ ](?:has been |was )?exceeded|exceeded.{0,20}budget|"
         r"balance is (?:too low|insufficient)|exceeded_current_quota|arrearage",
         "permanent", "out of credit", _ADD_CREDIT),
    Rule("only the Responses API", (*_BAD_REQUEST, 404, 405),
         r"/responses\b|responses (?:API|endpoint)|chat.?completions? operation does not work|"
         r"not a chat model|unsupported_api_for_model|OperationNotSupported|"
         r"requested operation is unsupported",
         "rejected", "the model is not served for chat completions", "Check {name} and {url}",
         "use_responses"),
    Rule("no tools", (*_BAD_REQUEST, 404, 500, 501),
         rf"no (?:endpoint|provider)s?.{{0,40}}{_TOOLS}|"
         rf"requires? .{{0,10}}(?:--jinja|--enable-auto-tool)|"
         rf"(?:not|n't) (?:currently )?support {_TOOLS}|"
         rf"(?<![\w.]){_TOOLS}\W{{0,3}}(?:param\w* )?(?:is|are) (?:currently )?{_REFUSED}|"
         r"unsupported param\w*\W{1,4}tools\b",
         "no_tools", "this deployment takes no tools",
         "Switch tool calls on at the server, or name another model with {name}"),
    Rule("an id is not short", _BAD_REQUEST,
         r"call.id.{0,120}(?:length of 9|(?:9|nine) (?:alphanum|char|letter))",
         "rejected", "a call's id was refused", "Check {name}", "shorten_ids"),
    Rule("a call is not signed", _BAD_REQUEST,
         r"(?:missing|requires?|without|lacks).{0,20}thought.?signature|"
         r"thought.?signature.{0,20}(?:missing|required)",
         "rejected", "a call has no signature", "Check {name}", "sign_calls"),
    Rule("the reasoning must come back", _BAD_REQUEST,
         r"reasoning_content.{0,60}(?:passed back|sent back|missing|is required)|"
         r"missing.{0,10}reasoning_content",
         "rejected", "a turn lacks its reasoning", "Check {name}", "add_reasoning"),
    Rule("the reasoning must not come back", _BAD_REQUEST,
         r"reasoning_(?:content|details)|thinking_blocks|reasoning input|think(?:ing)?.?chunk|"
         r"\bmessages\W{1,3}\d.{0,60}\breasoning\b|(?:property|field)\W{1,3}reasoning\b",
         "rejected", "a turn's reasoning was refused", "Check {name}", "drop_reasoning"),
    # Before the rows on parameters, since a tool's name or schema can hold any of their words.
    Rule("a bad tool", _BAD_REQUEST,
         r"invalid (?:json )?schema for (?:function|tool)|\b(?:tools|functions)(?:\[|\.|', )\d|"
         r"function_declarations|invalid (?:function|tool) (?:schema|name|definition|param)",
         "rejected", "a tool's definition was refused", "Mend the tool that the server names"),
    Rule("the model is gone", (404, 410), _RETIRED,
         "permanent", "the model has been retired", "{successor}"),
    # In a bad request, it can also be a parameter that is deprecated.
    Rule("the model is retired", (*_BAD_REQUEST, 403),
         rf"model[_ ]?(?:decommissioned|deprecated|retired)|"
         rf"\b(?:model|deployment)(?: \S+){{0,2}} (?:is|was|has)(?: been| now)? (?:{_RETIRED})",
         "permanent", "the model has been retired", "{successor}"),
    Rule("an expired token", (401, 403), r"\A(?!.*\b(?:invalid|missing)\b).*expired",
         "permanent", "the key or token has expired", RENEW_KEY),
    Rule("a bad key as a bad request", _BAD_REQUEST,
         r"api[_ -]?key[_ ](?:is |has )?(?:not valid|not found|invalid|expired|missing)|"
         r"(?:valid|incorrect|expired|missing)[_ -](?:x-)?api[_ -]?key",
         "permanent", "the key was refused", "Check {key}"),
    Rule("a content filter", (*_BAD_REQUEST, 403, 451),
         r"content[_ -]?(?:management )?(?:filter|policy|violates|exists risk)|moderation|"
         r"guardrail|flagged|prompt[_ ]injection|safety[_ ](?:check|system|filter|setting)|\bPII\b|"
         r"(?:request|prompt|input|content) (?:was |is )?blocked(?!.{0,20}(?:firewall|network))|"
         r"blocked by.{0,20}polic|inappropriate content|usage (?:polic|guideline)",
         "filtered", _FILTERED, "Use a deployment without that filter"),
    Rule("no log-probabilities", (*_BAD_REQUEST, 403, 501), r"log[ _-]?prob",
         "rejected", "logprobs was refused", _CHECK_CONFIG, "drop_logprobs"),
    Rule("parallel requests fill the cache", (400, 500),
         r"context size (?:has been|was) exceeded|kv cache",
         "rate_limit", "the server's context is full",
         "Lower --eval-concurrency, or give the server a larger context"),
    Rule("the cap is within the thinking budget", _BAD_REQUEST,
         rf"{_CAP}.{{0,80}}budget|budget.{{0,80}}{_CAP}",
         "rejected", "max_tokens is below the thinking budget", _CHECK_CONFIG, "add_budget"),
    Rule("greedy sampling wants top_p", _BAD_REQUEST,
         r"top[_ ]p.{0,40}(?:must|should|has to) (?:be|equal)\D{0,14}1(?:\.0)?\b(?! ?[\])])|"
         r"top[_ ]p.{0,80}greedy|greedy.{0,80}top[_ ]p|requires? .{0,4}top[_ ]p\D{1,12}1\b",
         "rejected", "top_p must be 1", _CHECK_CONFIG, "set_top_p"),
    Rule("reasoning outlasts the cap", _BAD_REQUEST,
         rf"(?:not|n't|unable to) (?:be )?(?:finish|complete).{{0,80}}{_CAP}|"
         rf"(?:higher|larger|increas\w+|rais\w+) (?:the |your )?[`']?{_CAP}|"
         r"output (?:token )?limit (?:was |has been |is )?(?:reached|hit)|"
         rf"{_CAP}.{{0,40}}(?:reached|too (?:low|small))",
         "rejected", "max_tokens is too small", _CHECK_CONFIG, "raise_cap"),
    Rule("no stream_options", _BAD_REQUEST, r"stream[_ ]options|include_usage",
         "rejected", "stream_options was refused", _CHECK_CONFIG, "drop_stream_options"),
    Rule("only streams, or never does", _BAD_REQUEST, r"(?<![a-z_])stream(?!s)",
         "rejected", "stream was refused", "Check --eval-stream", "switch_streaming"),
    Rule("the prompt alone is too long", _NOT_A_RATE_LIMIT,
         r"exceed_context|prompt (?:is )?too long|input length exceeds|input token count|"
         r"prompt must be no longer|range of input length|"
         r"maximum (?:prompt|model|allowed) length|inputs` must have less",
         "rejected", OVER_WINDOW, _WIDEN_WINDOW),
    Rule("the cap is too large", _BAD_REQUEST,
         rf"{_CAP}.{{0,80}}(?:too (?:large|high|big)|range|exceed|greater than|less than|between|"
         rf"at most|above|maximum|<=|\d > \d)|range of {_CAP}",
         "rejected", _CAP_TOO_LARGE, _CHECK_CONFIG, "lower_cap"),
    Rule("the window is too small", _NOT_A_RATE_LIMIT,
         r"context[ _](?:length|size|window|limit)|model token limit|length of the messages",
         "rejected", OVER_WINDOW, _WIDEN_WINDOW, "lower_cap"),
    Rule("the cap has another name", _BAD_REQUEST, r"max_(?:completion_)?tokens",
         "rejected", "max_tokens was refused", _CHECK_CONFIG, "rename_cap"),
    Rule("no temperature", _BAD_REQUEST, r"(?<![a-z_])temperature(?!_)",
         "rejected", "temperature was refused", _CHECK_CONFIG, "drop_temperature"),
    Rule("no system role", (*_BAD_REQUEST, 500),
         rf"{_SYSTEM}.{{0,60}}{_REFUSED}|"
         rf"(?:{_REFUSED}|invalid|unknown|unexpected).{{0,60}}{_SYSTEM}|"
         r"support\W{1,3}system|user\W+(?:and|or)\W+assistant|roles must alternate",
         "rejected", "the system role was refused", "Check {name}", "merge_system"),
    Rule("a bad key", (401, 403), "", "permanent", "the key was refused", "Check {key}"),
    Rule("no such model", (404, 405), "",
         "permanent", "no such model or path", "Check {name} and {url}, which usually ends in /v1"),
    Rule("a proxy's login", (407,), "", "permanent", "the proxy wants a login",
         "Put it in HTTPS_PROXY or HTTP_PROXY, or name the endpoint's host in NO_PROXY"),
    Rule("a redirect", range(300, 400), "",
         "permanent", "a redirect, which is never followed", "Check {url}"),
    Rule("a rate limit", (429, 498), "", "rate_limit", advice=_SLOW_DOWN),
    Rule("a gateway's timeout", (504, 524), "", "temporary", advice=_CHECK_SERVER, remedy="stream"),
    Rule("a server error", (408, 409, *range(500, 600)), "", "temporary", advice=_CHECK_SERVER),
    Rule("any other", _ANY, "", "rejected", advice="Check {name}, {url} and {config}"),
)

# An error inside a successful response may have only a word for its code. The first row that fits
# gives the HTTP status that the same error has on its own.
STATUS_OF_WORD = (
    (r"rate.?limit|too.?many.?requests|quota|resource.?exhausted", 429),
    (r"api.?key|authentication|unauthenticated|unauthorized", 401),
    (r"permission|forbidden", 403),
    (r"(?:model|deployment).?not.?found|^not.?found", 404),
    (r"overloaded|unavailable|slow.?down", 503),
    (r"invalid|unsupported|bad.?request|context|too.?(?:large|long|small)|policy|filter", 400),
)

# A finish_reason that means that the reply reached a limit on tokens.
CUT_OFF = r"length|max_?(?:output_?)?tokens|context_window|token_limit"

# For replies, by their finish_reason. One that no row fits is an ordinary end.
ENDINGS = (
    Rule("the model's call is invalid", _ANY, r"(?:malformed|unexpected)_(?:function|tool)_call",
         "invalid_call", _UNPARSED, _CHECK_PARSER),
    Rule("a filtered reply", _ANY,
         r"filter|safety|recitation|block|prohibited|spii|sensitive|guardrail|toxic|^refusal",
         "filtered", _FILTERED),
    Rule("a reply that broke off", _ANY,
         r"error|abort|insufficient|timeout|cancel|malformed|fail|interrupt|^other",
         "temporary", "the reply broke off", _CHECK_SERVER),
)

# For failed connections, by the name and the message of the transport's error or of its cause.
CONNECTIONS = (
    Rule("no file descriptors", _ANY, r"too many open files", "rate_limit", "too many open files",
         "Lower --eval-concurrency, or raise the limit with ulimit -n"),
    Rule("an unknown authority", _ANY, r"certificate", "permanent",
         "the certificate is not trusted",
         "Check {url}; for a private certificate authority, name its file in SSL_CERT_FILE"),
    Rule("no proxy", _ANY, r"proxy", "unreachable", "cannot connect through the proxy",
         "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, or name the endpoint's host in NO_PROXY"),
    Rule("no server", _ANY, r"ClientConnector|ConnectionTimeoutError", "unreachable",
         "cannot connect", "Check {url}, and that the server is up"),
    Rule("a broken connection", _ANY, "", "temporary", "the connection broke",
         "If it is long replies that break, try --eval-stream"),
)
# fmt: on


def possible_errors(parameter: str, through_responses: bool) -> tuple[Rule, ...]:
    """Returns the rows that can apply to an error which blames this parameter, if any."""
    useless: set[Remedy] = {"use_responses"} if through_responses else set()
    if any(re.match(names, parameter) for names in _REMEDIES_BY_PARAMETER):
        for names, remedies in _REMEDIES_BY_PARAMETER.items():
            if not re.match(names, parameter):
                useless.update(remedies)
    return tuple(rule for rule in ERRORS if rule.remedy not in useless)


def first_fit(rules: tuple[Rule, ...], text: str, status: int = 0) -> Rule | None:
    """Returns the first rule that fits a text and an HTTP status, or `None`."""
    # Such a list names parameters that are not the cause.
    text = re.sub(_LIST_OF_ACCEPTED_PARAMETERS, "", text)
    for rule in rules:
        if status in rule.statuses and re.search(rule.pattern, text, re.IGNORECASE | re.DOTALL):
            return rule
    return None


def cause_with_status(cause: str, status: int | None) -> str:
    """Returns a fault's cause as users see it, such as "out of credit (HTTP 402)"."""
    if status is None:
        return cause
    return f"{cause} (HTTP {status})"
