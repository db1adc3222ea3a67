"""An OpenAI-compatible endpoint on loopback that does what a test tells it to."""

import json
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pytest_evalbench.benchmarks.judging.trial import built_in_trials
from tests.support import data

JUDGE = "gpt-4-1106-preview"
STRAY_ANSWERS = {trial.stray_answer for trial in built_in_trials()}
DROP = object()  # closes the connection without an answer


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    pause: float = 0  # after each byte
    endless: bytes = b""  # sent after the body, again and again


def completion(content, finish="stop", usage=(100, 10), model="served-model", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    counts = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return Response(
        {"model": model, "choices": [{**choice, "finish_reason": finish}], "usage": counts}
    )


def calling(*calls, content=None):
    """A reply that calls tools. Each call is a name and its arguments."""
    listed = [
        {"id": f"id{id(calls)}-{n}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return completion(content, "tool_calls", tool_calls=listed)


def events(*parts, finish="stop", usage=(100, 10), done=True):
    """A stream. A part is a piece of text, or a whole event."""
    chunks = [{"choices": [{"delta": {"content": p}}]} if isinstance(p, str) else p for p in parts]
    chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}] * bool(finish)
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    lines = [*map(json.dumps, [*chunks, {"choices": [], "usage": counts}]), *["[DONE]"] * done]
    return Response(": keep-alive\n\n" + "".join(f"data: {line}\r\n\r\n" for line in lines))


def error(status, message="No.", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    attempt: int  # how often these messages have come

    @property
    def prompt(self):
        return next(each["content"] for each in self.body["messages"] if each["role"] == "user")

    @property
    def model(self):
        return self.body["model"]

    @property
    def kind(self):
        if "<answer_A>" in self.prompt:
            return "judge"
        if "</answer>" in self.prompt:
            return "ruling"
        return "eq" if "<score>" in self.prompt else "arena"

    @property
    def number(self):
        """Of the made-up question or prompt."""
        return int(re.search(r"(?:Question|Prompt) (\d+)", self.prompt)[1])


def worth(answer, other):
    """What an answer asks for. In a trial of the judge, the shorter of two real texts is right."""
    is_trial = min(len(answer), len(other)) > 60 or other in STRAY_ANSWERS
    if is_trial and len(answer) < len(other):
        return 1
    return ("WIN" in answer) - ("LOSE" in answer or "I don't know" in answer)


def usual_reply(call):
    """Perfect ratings, and a judge that gives an answer what it asks for: WIN, LOSE or a tie."""
    if call.kind == "eq":
        emotions = re.findall(r"(.+): <score>", call.prompt)
        return "\n".join(f"{name}: {data.REFERENCE.get(name, 5)}" for name in emotions)
    if call.kind == "ruling":
        answer = call.prompt.partition("<answer>")[2].partition("</answer>")[0]
        return "It is fine. [[PASS]]" if "GOOD" in answer else "It is wrong. [[FAIL]]"
    if call.kind == "arena":
        return "An answer."
    first, second = re.findall(r"<answer_[AB]>\n?(.*?)\n?</answer_[AB]>", call.prompt, re.DOTALL)
    a, b = worth(first, second), worth(second, first)
    return f"Reasons. [[{'A>B' if a > b else 'B>A' if b > a else 'A=B'}]]"


class Endpoint(ThreadingHTTPServer):
    """`behave(call)` gives text, a `Response`, `DROP`, or `None` for the usual reply."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.behave = lambda call: None
        self.listing = Response({"data": [{"id": JUDGE}]})
        self.calls = []
        self.respond = lambda body: error(404, "Cannot POST /v1/responses")  # the Responses API
        self.responses_calls = []
        self.in_flight = self.peak = 0
        self.released = threading.Event()  # what a hanging request waits for
        self._attempts = Counter()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        with suppress(ConnectionError):  # a client that cancels hangs up
            raise

    def of(self, kind):
        return [call for call in self.calls if call.kind == kind]

    def hang(self):
        self.released.wait(60)

    def fill(self, count):
        """Holds the first requests until `count` are in flight together."""
        if self.in_flight >= count:
            self.released.set()
        self.hang()

    def answer(self, path, headers, body):
        with self._lock:
            self._attempts[key := json.dumps(body["messages"])] += 1
            self.calls.append(call := Call(path, headers, body, self._attempts[key]))
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
        try:
            reply = self.behave(call)
        finally:
            with self._lock:
                self.in_flight -= 1
        reply = usual_reply(call) if reply is None else reply
        if isinstance(reply, str):
            return completion(reply, usage=(len(call.prompt) // 4, 10), model=body["model"])
        return reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(self.server.listing)

    def do_CONNECT(self):
        """As a proxy, it lets nobody through."""
        self._send(Response("", 407))

    def do_POST(self):
        sent = self.rfile.read(size := int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if len(sent) < size:
            self._send(DROP)
        elif self.path.startswith("http"):
            self.do_CONNECT()
        elif re.match(r"/(v1|openai/deployments/\w+)/chat/completions", self.path):
            self._send(self.server.answer(self.path, headers, json.loads(sent)))
        elif self.path.startswith("/v1/responses"):
            body = json.loads(sent)
            self.server.responses_calls.append(Call(self.path, headers, body, attempt=0))
            self._send(self.server.respond(body))
        else:
            self._send(error(404))

    def log_message(self, *_):
        pass

    def _send(self, response):
        if response is DROP:
            self.close_connection = True
            return
        body = (
            response.body if isinstance(response.body, str | bytes) else json.dumps(response.body)
        )
        body = body.encode() if isinstance(body, str) else body
        self.send_response(response.status)
        length = 2**50 if response.endless else len(body)
        for name, value in {"content-length": length, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for part in (bytes([byte]) for byte in body) if response.pause else [body]:
            self.wfile.write(part)
            self.server.released.wait(response.pause)
        while response.endless and not self.server.released.is_set():
            self.wfile.write(response.endless)
