"""Puts a comparison of replies into words. Divergence shows a change, and never its harm."""

from pytest_evalbench.decision.sameness.gate import describe
from pytest_evalbench.decision.sameness.replies import own_pair_of, pair_of, written
from pytest_evalbench.decision.sameness.rule import Sign, signs_of_change
from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.text import common_start, counted

_WHERE_TO_LOOK: dict[Sign, str] = {
    "prompt": "the chat template and the tokenizer",
    "weights": "the weights and their precision",
    "sampling": "the server's sampling settings",
}


def finding(benchmark: BenchmarkResult, other: str) -> str:
    """Returns a phrase that can follow "It"."""
    change = benchmark.change
    if change is None:
        own_pairs = [pair for pair in map(own_pair_of, benchmark.items) if pair]
        same = sum(pair.is_identical for pair in own_pairs)
        phrase = f"answered {counted(len(own_pairs), 'prompt')} twice, {same} in the same words"
        has_logprobs = any(pair.divergence is not None for pair in own_pairs)
        return phrase if has_logprobs else f"{phrase}, with no usable log-probabilities"
    state = "has changed from" if signs_of_change(change) else "shows no change from"
    return f"{state} {other}: {describe(change)}"


def advice(benchmark: BenchmarkResult) -> list[str]:
    """Returns the sentences on where to look, and on what was not checked."""
    change = benchmark.change
    if change is None or change.verdict == "undecided":
        return []
    sentences = []
    signs = signs_of_change(change)
    if signs:
        sentences.append(
            f"Look at {_WHERE_TO_LOOK[signs[0]]}; how much damage the change does takes a "
            "benchmark to tell, such as --eval-datasets=gsm8k with --eval-rule-out=2"
        )
    if change.divergence is None:
        pairs = [pair for pair in map(pair_of, benchmark.items) if pair]
        has_counts = any(pair.reply.input_tokens and pair.reference.input_tokens for pair in pairs)
        checked = "the prompts' token counts and the replies' words" if has_counts else "the words"
        sentences.append(
            f"There were no usable log-probabilities, so only {checked} were compared, and a small "
            "change of the weights could be missed"
        )
    return sentences


def parting(item: ItemResult) -> str | None:
    """Says in a few words where an item's reply parts from the reference's."""
    pair = pair_of(item)
    if pair is None:
        return None
    words = "identical"
    if not pair.is_identical:
        shared = common_start(written(pair.reference), written(pair.reply))
        words = f'parts after "{shared[-30:].lstrip()}"' if shared else "parts at once"
    if pair.divergence is not None:
        words += f", divergence {pair.divergence:.2g}"
    if pair.prompt_tokens_differ:
        words += f", {pair.reply.input_tokens} prompt tokens against {pair.reference.input_tokens}"
    return words
