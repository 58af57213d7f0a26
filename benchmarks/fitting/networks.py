"""Fitting the small networks of retentive.search.language.network."""

import hashlib
import json
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from retentive.context.recall.speakers import blend_terms

LEARNING_RATE, WEIGHT_DECAY, CASES_PER_BATCH = 1e-2, 0.1, 48


class Case(NamedTuple):
    """Some candidates, each with a target from 0 to 1. One may have several rows, of which the best counts."""

    parts: list[tuple[int, dict]]
    """For each group of rows, how many there are and their signals."""
    candidate_of_row: list[int]
    targets: list[float]
    weight: float
    unneeded_weight: float = 1.0
    """How many times more a candidate counts if its target is 0."""


def fit_network(cases, members, hidden_size, epochs):
    """Returns the weights, as `Network` takes them.

    Several `members` are fitted side by side and their log-odds are averaged, which steadies them on odd input.
    """
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    names = sorted({name for case in cases for _, signals in case.parts for name in signals})
    tables = [torch.tensor(table_of(case, names)) for case in cases]
    every = torch.cat(tables)
    # A rare flag keeps its scale, or a few cases would decide its weight.
    mean, spread = every.mean(dim=0), every.std(dim=0).clamp(min=0.15)
    hidden = torch.nn.Linear(len(names), members * hidden_size)
    output = torch.nn.Parameter(0.1 * torch.randn(members, hidden_size))
    bias = torch.nn.Parameter(torch.full((members,), -4.0))
    groups = [{"params": [hidden.weight, output]}, {"params": [hidden.bias, bias], "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    count = max(len(cases) // CASES_PER_BATCH, 1)
    batches = [batch for _ in range(epochs) for batch in np.array_split(generator.permutation(len(cases)), count)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        sizes = [len(cases[at].targets) for at in batch]
        offsets = np.cumsum(sizes) - sizes
        candidates = np.concatenate(
            [np.add(cases[at].candidate_of_row, first) for at, first in zip(batch, offsets, strict=True)]
        )
        units = hidden((torch.cat([tables[at] for at in batch]) - mean) / spread).relu()
        scores = (units.view(-1, members, hidden_size) * output).sum(dim=2) + bias
        best = scores.new_zeros(sum(sizes), members).scatter_reduce(
            0, torch.tensor(candidates)[:, None].expand_as(scores), scores, "amax", include_self=False
        )
        targets = torch.tensor(np.concatenate([cases[at].targets for at in batch])).float()[:, None].expand_as(best)
        weights = torch.tensor(np.concatenate([_weights(cases[at]) for at in batch])).float()[:, None]
        optimizer.zero_grad()
        (functional.binary_cross_entropy_with_logits(best, targets, weights, reduction="sum") / len(batch)).backward()
        optimizer.step()
        schedule.step()
    scaled = hidden.weight.T / spread[:, None]
    arrays = {
        "hidden": scaled,
        "hidden_bias": hidden.bias - mean @ scaled,
        "output": output.flatten() / members,
        "output_bias": bias.mean(),
    }
    fitted = {name: each.detach().double().numpy().round(4).tolist() for name, each in arrays.items()}
    return {"version": hashlib.sha256(json.dumps(fitted).encode()).hexdigest()[:6], "signals": names, **fitted}


def fit_blend(cases, scorer):
    """Returns the weights of `blend_terms`, by a logistic regression on top of the scorer's own log-odds."""
    columns = []
    for case in cases:
        start, targets = 0, np.array(case.targets)[case.candidate_of_row]
        for count, signals in case.parts:
            log_odds = scorer.log_odds(scorer.table(count, signals))
            columns.append(
                (blend_terms(log_odds, signals), log_odds, targets[start : start + count], [case.weight] * count)
            )
            start += count
    terms, log_odds, targets, weights = (
        torch.tensor(np.concatenate(each)).double() for each in zip(*columns, strict=True)
    )
    blend = torch.zeros(terms.shape[1], dtype=torch.double, requires_grad=True)

    def loss():
        optimizer.zero_grad()
        total = functional.binary_cross_entropy_with_logits(log_odds + terms @ blend, targets, weights, reduction="sum")
        (total := total + blend @ blend).backward()
        return total

    optimizer = torch.optim.LBFGS([blend], max_iter=200, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    return blend.detach().numpy().round(3).tolist()


def _weights(case):
    return case.weight * np.where(np.array(case.targets) == 0, case.unneeded_weight, 1)


def table_of(case, names):
    table, start = np.zeros((len(case.candidate_of_row), len(names)), np.float32), 0
    for count, signals in case.parts:
        for column, name in enumerate(names):
            table[start : start + count, column] = signals.get(name, 0)
        start += count
    return table
