"""Fitting the part of the reader that puts a request near the statements of its field."""

import numpy as np
import torch
from torch.nn import functional

from retentive.search.language.reader import FIELD_SIZE
from retentive.search.language.terms import words

STEPS, LINES_PER_STEP, LEARNING_RATE, DROPOUT = 140, 900, 3e-3, 0.4
TEMPERATURE, SAME_AREA, STEM_SCALE = 0.07, 0.25, 0.5
NAME_SCALE = 2.5


def fit_fields(examples, vectors, generator):
    """Returns the map from vectors, with its bias as the last row, the stems that are known, and a vector for each.

    It starts from the embedder's own geometry and is stopped early, which is what lets it serve fields it has not seen.
    """
    stems = [set(words(each.text)) for each in examples]
    names = sorted(set().union(*stems))
    rows = {name: row for row, name in enumerate(names, 1)}
    bags = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor(sorted(map(rows.get, each)), dtype=int) for each in stems], True
    )
    vectors = torch.from_numpy(vectors)
    mean = vectors.mean(dim=0)
    weights = torch.linalg.svd(vectors - mean, full_matrices=False)[2][:FIELD_SIZE].T.clone().requires_grad_()
    table = torch.zeros(len(names) + 1, FIELD_SIZE, requires_grad=True)
    areas, fields = (
        np.unique([getattr(each, name) for each in examples], return_inverse=True)[1] for name in ("area", "field")
    )
    narrow = np.array([bool(each.field) for each in examples])

    def loss(lines):
        known = (bags[lines] > 0).float()
        shares = functional.dropout(known, DROPOUT) / known.sum(dim=1, keepdim=True).clamp(min=1).sqrt()
        by_stem = functional.embedding_bag(bags[lines], table, mode="sum", per_sample_weights=shares)
        mapped = functional.normalize(
            functional.dropout(vectors[lines] - mean, DROPOUT) @ weights + STEM_SCALE * by_stem
        )
        wanted = (areas[lines] == areas[lines, None]) * np.where(fields[lines] == fields[lines, None], 1, SAME_AREA)
        wanted = functional.normalize(torch.tensor(wanted).float().fill_diagonal_(0), p=1)
        return functional.cross_entropy((mapped @ mapped.T - 10 * torch.eye(len(lines))) / TEMPERATURE, wanted)

    optimizer = torch.optim.Adam([weights, table], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss(generator.choice(np.flatnonzero(narrow), LINES_PER_STEP, replace=False)).backward()
        loss(generator.choice(np.flatnonzero(~narrow), LINES_PER_STEP // 3, replace=False)).backward()
        optimizer.step()
        schedule.step()
    return torch.vstack([weights, -mean @ weights]).detach().numpy(), names, STEM_SCALE * table[1:].detach().numpy()


def with_names(stems, table, names, fields, mapped):
    """Returns the stems and their vectors, with each tool's name pointing to the middle of its field.

    A convention is often no more than a name, which the embedder does not know. `fields` and `mapped` have the field
    and the mapped vector of each example.
    """
    vectors = dict(zip(stems, table, strict=True))
    for name, field in names:
        if len(parts := words(name.lower())) == 1:
            vectors[parts[0]] = NAME_SCALE * mapped[fields == field].mean(axis=0)
    return list(vectors), np.array(list(vectors.values()))
