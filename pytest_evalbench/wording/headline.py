"""Writes the few plain sentences with which every report gives a run's outcome."""

from pytest_evalbench.text import counted, one_line
from pytest_evalbench.wording.failed import of_a_failure
from pytest_evalbench.wording.mentions import advice_on_cap, mentions
from pytest_evalbench.wording.no_verdict import cause_and_next_step, run_again
from pytest_evalbench.wording.passed import of_a_pass
from pytest_evalbench.wording.run import Wording

_LONGEST = 2000  # characters


def headline_of(run: Wording) -> str:
    if run.outcome == "passed":
        sentences = of_a_pass(run)
    elif run.outcome == "failed":
        sentences = _with_word_on_errors(of_a_failure(run), run)
    else:
        sentences = [f"{run.subject} has no verdict", *cause_and_next_step(run)]
    sentences += _gates_missed_for_cut_off_replies(run)
    sentences += mentions(run.benchmarks)
    return one_line(" ".join(f"{sentence}." for sentence in sentences if sentence), _LONGEST)


def _with_word_on_errors(sentences: list[str], run: Wording) -> list[str]:
    """A run that has failed can be incomplete too."""
    errors = sum(each.errors for each in run.benchmarks.values())
    if not errors:
        return sentences
    *first, last = filter(None, sentences)
    return [*first, f"{last}; for the {counted(errors, 'item')} with an error, {run_again(run)}"]


def _gates_missed_for_cut_off_replies(run: Wording) -> list[str]:
    """Where all the missed gates were, the headline has opened with that."""
    missed = [gate for gate in run.gates if not gate.passed and not gate.undecided]
    if missed and all(gate.but_for_cut_off for gate in missed):
        return []
    for gate in run.gates:
        if gate.but_for_cut_off and gate.benchmark:
            advice = advice_on_cap(run.benchmarks[gate.benchmark])
            return [
                f'The gate "{gate.name}" would hold but for replies that were cut off',
                advice or "",
            ]
    return []
