"""Measuring recall on questions whose evidence you know."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, overload

from retentive.api.context_evaluation import Recall, RequestEvaluation, evaluate_requests
from retentive.api.memory import Memory
from retentive.errors import InvalidInputError

Search = Callable[[str, int], Sequence[str]]
"""Takes a question and k, and returns ids, best first."""


@dataclass(frozen=True, slots=True)
class Answered:
    """One question, the ids of its evidence, and the ids that the search found."""

    question: str
    evidence: frozenset[str]
    found: tuple[str, ...]

    def recall(self, k: int) -> float:
        """Returns the share of the evidence that is among the first `k` hits."""
        return len(self.evidence.intersection(self.found[:k])) / len(self.evidence)


@dataclass(frozen=True, slots=True)
class Evaluation:
    """The result of `evaluate`: what was found for each question."""

    answers: tuple[Answered, ...]

    def recall(self, k: int = 10) -> float:
        """Returns the mean share of a question's evidence among its first `k` hits."""
        return fmean(answer.recall(k) for answer in self.answers)

    def misses(self, k: int = 10) -> list[Answered]:
        """Returns the questions with evidence outside the first `k`, the worst first."""
        return sorted((answer for answer in self.answers if answer.recall(k) < 1), key=lambda answer: answer.recall(k))

    def __repr__(self) -> str:
        figures = ", ".join(f"recall@{k} {self.recall(k):.3f}" for k in (1, 5, 10))
        return f"Evaluation({len(self.answers)} questions: {figures})"


@overload
def evaluate(
    memory: Memory | Search, questions: Iterable[tuple[str, Collection[str]]], depth: int = 20
) -> Evaluation: ...


@overload
def evaluate(
    memory: Memory | Recall,
    questions: Iterable[Mapping[str, Any]],
    *,
    max_tokens: int = 1000,
    filler: Collection[str] | None = None,
    profile: Collection[str] = (),
) -> RequestEvaluation: ...


def evaluate(
    memory: Any,
    questions: Iterable[Any],
    depth: int = 20,
    *,
    max_tokens: int = 1000,
    filler: Collection[str] | None = None,
    profile: Collection[str] = (),
) -> Evaluation | RequestEvaluation:
    """Measures search on pairs of a question and the ids that answer it, or contexts on requests with their needs.

    A request is a dict with `text`, `needs`, and perhaps `at` and `stale`: see docs/recall.md. `filler` names the
    threads that no request needs, and `profile` the values that the profile should hold. To compare with another
    system, pass a function in place of the memory.
    """
    questions = [questions] if isinstance(questions, Mapping) else list(questions)
    if questions and isinstance(questions[0], Mapping):
        return evaluate_requests(memory, questions, max_tokens, filler, profile)
    answers = []
    for question, evidence in questions:
        if not evidence:
            raise InvalidInputError(f"The question {question!r} has no evidence. Give the ids that answer it.")
        found = (
            [hit.id for hit in memory.search(question, depth)]
            if isinstance(memory, Memory)
            else memory(question, depth)
        )
        answers.append(
            Answered(question, frozenset([evidence] if isinstance(evidence, str) else evidence), tuple(found))
        )
    if not answers:
        raise InvalidInputError("There are no questions to evaluate. Give pairs of a question and its evidence ids.")
    return Evaluation(tuple(answers))
