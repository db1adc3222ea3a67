"""A benchmark from another package: can the model add?"""

import random
import re
from pathlib import Path

from pytest_evalbench.benchmarks import (
    Ask,
    Benchmark,
    Dataset,
    DataStore,
    Item,
    ItemResult,
    read_rows,
)


class Sums(Benchmark[Item]):
    title = "Sums"

    def load(self, path: Path | None, store: DataStore) -> Dataset[Item]:
        if path:  # --eval-datasets=sums=PATH, in any form that read_rows takes
            rows = read_rows(path, ["prompt"], ["answer"])
            items = [
                Item(row.id("id"), row.text("prompt", row.get("prompt")), str(row.get("answer")))
                for row in rows
            ]
            return Dataset(items, files=[path])
        chance = random.Random(0)
        terms = [(chance.randrange(1000), chance.randrange(1000)) for _ in range(50)]
        return Dataset([Item(f"{a}+{b}", f"What is {a} + {b}?", str(a + b)) for a, b in terms])

    async def evaluate(self, item: Item, ask: Ask) -> ItemResult:
        reply = await ask.model(item.prompt, max_tokens=200)
        numbers = re.findall(r"\d+", reply.text.replace(",", ""))
        if not numbers:
            return ItemResult(item.id, "unreadable", reason="the reply has no number")
        return ItemResult(item.id, "scored", 100.0 if numbers[-1] == item.reference else 0.0)
