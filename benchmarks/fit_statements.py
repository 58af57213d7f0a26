"""Refits the weights in data/statements/ranking.py, and prints both tables.

    python benchmarks/fit_statements.py FOLDER

FOLDER holds preferences.jsonl, life.jsonl and tools.json. The unrelated requests that real_requests.py measures with
are left out, and so is the held-out half of the untidy histories.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import numpy as np

from histories import UNTIDY, read_users, store_user, unrelated_requests
from retentive import Memory
from retentive.context.recall.quoting import Quotes
from retentive.context.recall.request import read_request
from retentive.data.statements.ranking import bearing_signals, order_signals, weighed

SET_WEIGHTS = {"preferences": 1, "life": 4, "untidy": 5}
"""So that each set counts about as much as the others."""
UNRELATED_PER_USER, SHRINKAGE = 60, 0.3


def cases(memory, requests):
    """Yields each request's signals, and which statements it needs."""
    memory.profile()
    with memory.space.read() as partition:
        quotes = Quotes(memory.space, partition, ())
        index, allowed = quotes.index, quotes.allowed
        said = [quotes.quote(slot, "", 0)[0][0].text if allowed[slot] else "" for slot in range(len(allowed))]
    for request in requests:
        read = read_request(memory.space, request["text"], now=request.get("at", time.time()))
        if read.asks and not read.about_the_user:
            sentences = [need["sentence"] for need in request.get("needs", ())]
            needed = np.array([bool(text) and any(text in each or each in text for each in sentences) for text in said])
            ask, reading = read.asks[0], read.reading_of(0)
            yield order_signals(index, allowed, ask, reading), allowed, needed, bool(sentences), ask, reading, index


def newton(size, derivatives):
    weights = np.zeros(size)
    for _ in range(30):
        gradient, hessian = derivatives(weights)
        step = np.linalg.solve(hessian + SHRINKAGE * np.eye(size), gradient + SHRINKAGE * weights)
        weights -= step / max(np.linalg.norm(step), 1)  # a full step overshoots at first
    return weights


def fit_order(found):
    """Fits a softmax over each request's statements."""
    names = list(found[0][1][0])
    problems = [
        (weight, np.stack([np.broadcast_to(signals[n], len(allowed)) for n in names], 1)[allowed], needed[allowed])
        for weight, (signals, allowed, needed, *_) in found
        if needed.any()
    ]

    def derivatives(weights):
        gradient, hessian = 0, 0
        for weight, table, needed in problems:
            scores = table @ weights
            chances = np.exp(scores - np.logaddexp.reduce(scores))
            centred = table - chances @ table
            gradient = gradient + weight * table.T @ (chances - needed / needed.sum())
            hessian = hessian + weight * (centred.T * chances) @ centred
        return gradient, hessian

    return dict(zip(names, newton(len(names), derivatives).round(2).tolist(), strict=True))


def fit_bearing(found, order):
    """Fits a logistic regression that tells requests with needs from unrelated ones."""
    rows = [
        bearing_signals(index, signals, np.where(allowed, weighed(signals, order), -np.inf), ask, reading)
        for _, (signals, allowed, _, _, ask, reading, index) in found
    ]
    table, related = np.array([[*row.values()] for row in rows], float), np.array([case[3] for _, case in found])
    counts = np.array([weight if case[3] else 1 for weight, case in found])

    def derivatives(weights):
        chances = 1 / (1 + np.exp(-table @ weights))
        return table.T @ (counts * (chances - related)), (table.T * counts * chances * (1 - chances)) @ table

    return dict(zip(rows[0], newton(table.shape[1], derivatives).round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--store", help="keep the histories here, to be quicker next time")
    options = parser.parse_args()
    files = {name: options.folder / f"{name}.jsonl" for name in SET_WEIGHTS} | {"untidy": UNTIDY["tuning"]}
    unrelated, found = unrelated_requests(options.folder / "tools.json")[1], []
    with tempfile.TemporaryDirectory() as scratch, Memory(options.store or scratch) as memory:
        for name, path in files.items():
            for user in read_users(path):
                requests = user["requests"] + random.Random(user["user"]).sample(unrelated, UNRELATED_PER_USER)
                found += [(SET_WEIGHTS[name], case) for case in cases(store_user(memory, name, user), requests)]
    order = fit_order(found)
    print(f"ORDER_WEIGHTS = {order}\nBEARING_WEIGHTS = {fit_bearing(found, order)}")


if __name__ == "__main__":
    main()
