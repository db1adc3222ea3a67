"""An endpoint on loopback with log-normal latency, and replies of a real run's size.

Usage: endpoint.py FOLDER MEAN_SECONDS, where FOLDER has the work that `speed.py` wrote.
"""

import asyncio
import json
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

JUDGE = "gpt-4-1106-preview"
SIGMA = 0.5
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


@contextmanager
def serving(*command: str) -> Iterator[str]:
    """Runs a Python server that prints its URL, and gives that."""
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def reply(model: str, prompt: str, answers: dict[str, str], chance: random.Random) -> str:
    if model == JUDGE:
        return f"My verdict: [[{chance.choice(['A>>B', 'A>B', 'A=B', 'B>A', 'B>>A'])}]]"
    if prompt.startswith("Case "):
        return '{"answer": "yes", "times": 3}'
    if prompt not in answers and ("\\boxed{}" in prompt or "\nA. " in prompt):
        working = "".join(
            f"Step {n}: work out the next number from the one before.\n" for n in range(16)
        )
        return f"{working}\\boxed{{{chance.randint(1, 99)}}}. The answer is (A)."
    if prompt in answers:
        return f"Another answer. {answers[prompt]}"
    emotions = dict.fromkeys(re.findall(r"^(.+): <score>", prompt, re.MULTILINE))
    return "\n".join(f"{name}: {chance.randint(1, 9)}" for name in emotions)


async def main(folder: Path, latency: float) -> None:
    answers = dict(json.loads((folder / "arena_hard.json").read_text()))

    async def complete(request: dict) -> dict:
        prompt = next(each["content"] for each in request["messages"] if each["role"] == "user")
        # Seeded by the prompt, so that every client meets the same delays.
        seed = prompt.strip()[:2000]
        await asyncio.sleep(latency * random.Random(seed).lognormvariate(-(SIGMA**2) / 2, SIGMA))
        text = reply(
            request["model"],
            prompt,
            answers,
            random.Random(seed + str(prompt.find("Another answer"))),
        )
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text) // 4}
        message = {"role": "assistant", "content": text}
        return {
            **{"id": "0", "object": "chat.completion", "created": 0, "model": request["model"]},
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {**usage, "total_tokens": sum(usage.values())},
        }

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                if size := re.search(rb"(?i)content-length: *([1-9]\d*)", head):
                    content = await complete(json.loads(await reader.readexactly(int(size[1]))))
                else:
                    content = {"data": [{"id": JUDGE}]}
                body = json.dumps(content).encode()
                writer.write(HEAD % len(body) + body)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=2048)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), float(sys.argv[2])))
