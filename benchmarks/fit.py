"""Refits the ranker's weights on LoCoMo and prints the table for search/ranking/weights.py.

python benchmarks/fit.py locomo10.json
"""

import argparse
import tempfile

import numpy as np

from common import read_locomo
from retentive import Memory
from retentive.search.ranking.weights import CHOSEN, FITTED

SIGNALS = [name for group in FITTED.values() for name in group]
_SHORTLIST = 150
_RIDGE = 1e-3


def examples(store, conversation):
    """For each question: its candidates' signals, and how its evidence is shared among them.

    With every weight at 1, `hit.why` holds the signals themselves.
    """
    weights = dict.fromkeys(CHOSEN, 0.0) | dict.fromkeys(SIGNALS, 1.0)
    found = []
    with Memory(store, user=conversation.user, weights=weights) as memory:
        for question, evidence in conversation.questions:
            hits = memory.search(question, _SHORTLIST)
            signals = np.array([[hit.why.get(name, 0.0) for name in SIGNALS] for hit in hits])
            if hits:
                found.append((signals, np.array([(hit.id in evidence) / len(evidence) for hit in hits])))
    return found


def fit(examples, without=()):
    """Minimises the softmax loss by Newton's method. The signals in `without` get no weight."""
    used = np.array([name not in without for name in SIGNALS])
    signals = np.zeros((len(examples), _SHORTLIST, used.sum()))
    targets, present = np.zeros(signals.shape[:2]), np.zeros(signals.shape[:2], bool)
    for row, (values, shares) in enumerate(examples):
        signals[row, : len(shares)], targets[row, : len(shares)], present[row, : len(shares)] = (
            values[:, used],
            shares,
            True,
        )
    flat, mass, ridge = signals.reshape(-1, used.sum()), targets.sum(axis=1, keepdims=True), _RIDGE * len(examples)

    def loss(weights):
        scores = np.where(present, signals @ weights, -1e9)
        scores -= scores.max(axis=1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return ridge / 2 * weights @ weights - (targets * scores).sum(), np.exp(scores)

    weights = np.zeros(used.sum())
    current, chances = loss(weights)
    while True:
        means = (chances[:, None] @ signals)[:, 0]
        gradient = (chances * mass - targets).ravel() @ flat + ridge * weights
        hessian = (flat.T * (chances * mass).ravel()) @ flat - (means * mass).T @ means + ridge * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        while (trial := loss(weights - step))[0] > current + 1e-9:
            step /= 2
        weights, gain, (current, chances) = weights - step, current - trial[0], trial
        if gain < 0.05:
            return dict.fromkeys(SIGNALS, 0.0) | dict(
                zip(np.array(SIGNALS)[used].tolist(), weights.tolist(), strict=True)
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    conversations = read_locomo(parser.parse_args().locomo)
    with tempfile.TemporaryDirectory() as store:
        with Memory(store) as memory:
            for conversation in conversations:
                conversation.store_in(memory)
        weights = fit([example for conversation in conversations for example in examples(store, conversation)])
    print({group: {name: round(weights[name], 2) for name in names} for group, names in FITTED.items()})


if __name__ == "__main__":
    main()
