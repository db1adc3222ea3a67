"""Whether two runs can be compared, and which of their items belong together."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.results import BenchmarkResult, Edits, ItemResult


def mismatch(before: BenchmarkResult, after: BenchmarkResult) -> str | None:
    """What keeps two runs' scores from being comparable, if anything does."""
    old, new = _conditions(before), _conditions(after)
    for aspect in {**old, **new}:
        if old.get(aspect) != new.get(aspect):
            return f"the {aspect} differs: {old.get(aspect)}, against {new.get(aspect)}"
    wordings = {each.data and each.data.wording_sha256 for each in (before, after)}
    if len(wordings - {None}) > 1:  # format 1 has none
        return "the wording of the prompts differs"
    if after.partial:  # it is looked at, and not gated
        return None
    return too_few_pair(len(counterparts(before.items, after.items)), before, len(after.items))


def too_few_pair(paired: int, before: BenchmarkResult, selected: int) -> str | None:
    if 2 * paired >= min(len(before.items), selected) and paired:
        return None
    shared = (
        f"only {paired} of their {len(before.items)} and {selected} items" if paired else "no item"
    )
    return (
        f"the runs share {shared}, and half of the smaller must pair; use its --eval-seed and "
        "--eval-order, or no --eval-limit, or store the earlier run anew"
    )


def counterparts(
    before: Sequence[ItemResult], after: Sequence[ItemResult]
) -> dict[str, ItemResult]:
    """The earlier items, by the later ones' ids. Unchanged content pairs under a new id too."""
    earlier = {(item.id, item.content_hash): item for item in before}
    found = {i.id: old for i in after if (old := earlier.pop((i.id, i.content_hash), None))}
    moved: dict[str | None, deque[ItemResult]] = defaultdict(deque)
    for item in earlier.values():
        moved[item.content_hash].append(item)
    for item in after:
        if item.id not in found and item.content_hash and moved[item.content_hash]:
            found[item.id] = moved[item.content_hash].popleft()
    return found


def edits(before: Sequence[ItemResult], after: Sequence[ItemResult]) -> Edits:
    paired = counterparts(before, after)
    left = {item.id for item in before} - {item.id for item in paired.values()}
    added = {item.id for item in after} - paired.keys()
    return Edits(len(added - left), len(added & left), len(left - added))


def beside(item: ItemResult, earlier: ItemResult | None) -> ItemResult:
    """The item with its counterpart, less what the two have in common."""
    kept = earlier and replace(
        earlier, prompt=None, reference=None, baseline=None, baseline_score=None, content_hash=None
    )
    return replace(item, baseline=kept, baseline_score=kept.score if kept else None)


def _conditions(result: BenchmarkResult) -> dict[str, object]:
    """What must be equal. The model, its system prompt and its parameters are what is compared."""
    data, judge = result.data, result.judge
    # A function gets no parameters, though format 1 recorded some.
    parameters = judge.parameters if judge and not judge.name.startswith("py:") else {}
    return {
        "model to beat": result.opponent if result.head_to_head else None,
        "data": "a suite" if result.is_suite else data and f"{data.source} data {data.sha256[:12]}",
        "judge": judge and judge.name,
        **{f"judge's {name}": value for name, value in parameters.items()},
        **{f"protocol ({name})": value for name, value in result.protocol.items()},
    }
