"""The floor for speed: a run's requests over raw sockets, with no scoring, cache or report.

Usage: floor.py URL IN_FLIGHT WORK, where WORK is a JSON list of prompts with their references.
"""

import asyncio
import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

# The official template's marks, so that a judgment's delay is the one that the plugin meets.
GAME = (
    "<|User Prompt|>\n{}\n\n"
    "<|The Start of Assistant A's Answer|>\n{}\n<|The End of Assistant A's Answer|>\n\n"
    "<|The Start of Assistant B's Answer|>\n{}\n<|The End of Assistant B's Answer|>"
)
HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n"


async def main(url: str, in_flight: int, work: Path) -> None:
    address = urlsplit(url)
    free: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
    for _ in range(in_flight):
        free.put_nowait(await asyncio.open_connection(address.hostname, address.port))

    async def ask(model: str, prompt: str) -> str:
        reader, writer = connection = await free.get()
        messages = [{"role": "user", "content": prompt}]
        body = json.dumps({"model": model, "messages": messages}).encode()
        writer.write(HEAD % len(body) + body)
        size = int((await reader.readuntil(b"\r\n\r\n")).split(b"Content-Length: ")[1].split()[0])
        reply = json.loads(await reader.readexactly(size))
        free.put_nowait(connection)
        return str(reply["choices"][0]["message"]["content"])

    async def item(prompt: str, reference: object) -> None:
        answer = await ask("model", prompt)
        if isinstance(reference, str):
            games = (GAME.format(prompt, reference, answer), GAME.format(prompt, answer, reference))
            await asyncio.gather(*(ask("gpt-4-1106-preview", game) for game in games))

    await asyncio.gather(*(item(*each) for each in json.loads(work.read_text())))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
