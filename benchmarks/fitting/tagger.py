"""Fitting the part of the reader that tells kinds. `Tagger` mirrors the NumPy in retentive.search.language.reader."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from retentive.search.language.passage import Passage
from retentive.search.language.reader import DILATIONS, FLAGS, OUTPUTS, REQUEST_KINDS, SENTENCE_KINDS, pooled_states

SPELLING_SIZE, HIDDEN_SIZE, CUE_SIZE, OPINION_SIZE = 48, 96, 32, 128
EPOCHS, WORDS_PER_BATCH, LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 7, 1200, 3e-3, 0.1, 0.13
TUNING_RATE = 4e-4
WORD_WEIGHT, UNKNOWN_WORDS = 0.08, 0.1
VECTOR_SCALE = 6.0
"""A unit vector's parts are small, and would be learnt from more slowly than the rest."""
STATES, DEFAULT_VECTORS, MULTILINGUAL_VECTORS, SPELLING_ALONE = VIEWS = range(4)
SHARES = {"english": (0.5, 0.12, 0.2, 0.18), "foreign": (0.2, 0.08, 0.65, 0.07), "request": (0, 0.55, 0.25, 0.2)}
"""How often an example is seen in each view."""
UNKNOWN = float("nan")


class Case(NamedTuple):
    """An example as numbers. A unit is a sentence, or all of a request."""

    features: torch.Tensor
    states: torch.Tensor
    word_kinds: torch.Tensor
    """These have a row for each word. A kind is 1 if it is allowed."""
    unit_of_word: torch.Tensor
    """-1 for a word that is in none."""
    first_words: torch.Tensor
    vector_rows: torch.Tensor
    targets: torch.Tensor
    pooled_states: torch.Tensor | None
    """These have a row for each unit. A flag is NaN if it is not known."""
    sort: str


def case_of(example, feature_rows, text_rows, embedder, *, as_request):
    """Encodes an example. `text_rows` numbers the texts that have to be embedded, and gains those that are new."""
    passage = Passage(example.text, () if as_request else example.earlier[-3:])
    ends = np.cumsum([len(piece.text) for piece in example.pieces])
    pieces = np.searchsorted(ends, [start for start, _ in passage.spans], "right")
    kinds = np.array([[kind in piece.kinds for kind in SENTENCE_KINDS] for piece in example.pieces])
    requests = [as_request and kind in example.request_kinds for kind in REQUEST_KINDS]
    foreign = UNKNOWN if example.language is None else example.language != "en"
    units = [((0, len(example.text)), slice(0, len(pieces)))] if as_request else passage.sentences
    unit_of_word, rows, targets, last = np.full(len(pieces), -1), [], [], None
    for number, (span, words) in enumerate(units):
        unit_of_word[words] = number
        rows.append(text_rows.setdefault(example.text[slice(*span)].rstrip("."), len(text_rows)))
        main = max(pieces[words], key=lambda at, own=pieces[words]: (example.pieces[at].rank, (own == at).sum()))
        piece = example.pieces[main]
        leans = piece.tells and (main == last if number else example.leans)
        targets.append([*kinds[main], *requests, piece.changes, UNKNOWN if piece.may_lean else leans, foreign])
        last = pieces[words][-1]
    states = np.zeros((len(pieces), 0), np.float16) if as_request else embedder.word_states(passage.words)
    earlier = (0, 0, passage.start, 0)
    return Case(
        torch.tensor([[feature_rows.get(each, 0) for each in word] for word in passage.features]),
        functional.pad(torch.from_numpy(states), earlier),
        functional.pad(torch.from_numpy(kinds[pieces]), earlier),
        functional.pad(torch.from_numpy(unit_of_word), earlier[2:], value=-1),
        torch.tensor([passage.start + words.start for _, words in units]),
        torch.tensor(rows),
        torch.tensor(np.array(targets, np.float32)),
        None if as_request else torch.from_numpy(pooled_states(passage, states.astype(np.float32))).half(),
        "foreign" if foreign == 1 else "request" if as_request else "english",
    )


class Tagger(nn.Module):
    def __init__(self, feature_count, dimension):
        super().__init__()
        self.features = nn.Embedding(feature_count, SPELLING_SIZE)
        nn.init.normal_(self.features.weight, std=0.05)
        self.spelling = nn.Linear(SPELLING_SIZE, HIDDEN_SIZE, bias=False)
        self.states = nn.Linear(2 * dimension, HIDDEN_SIZE, bias=False)
        self.meaning = nn.Linear(dimension, HIDDEN_SIZE)
        self.around = nn.ModuleList(nn.Linear(3 * HIDDEN_SIZE, HIDDEN_SIZE) for _ in DILATIONS)
        self.cues = nn.Linear(HIDDEN_SIZE, CUE_SIZE)
        self.whole = nn.Linear(HIDDEN_SIZE + 2 * CUE_SIZE, HIDDEN_SIZE)
        self.word_kinds = nn.Linear(HIDDEN_SIZE, len(SENTENCE_KINDS))
        self.outputs = nn.Linear(3 * HIDDEN_SIZE, len(OUTPUTS))

    def forward(self, features, present, added):
        hidden = (self.spelling(self.features(features).sum(dim=2)) + added) * present
        for layer, reach in zip(self.around, DILATIONS, strict=True):
            padded = functional.pad(_thinned(hidden), (0, 0, reach, reach))
            around = torch.cat([padded[:, : -2 * reach], padded[:, reach:-reach], padded[:, 2 * reach :]], dim=2)
            hidden = (hidden + layer(around).relu()) * present
        cues = self.cues(hidden := _thinned(hidden)).relu() * present
        before, after = cues.cummax(1)[0], cues.flip(1).cummax(1)[0].flip(1)
        return self.whole(torch.cat([hidden, before, after], dim=2)).relu()

    def arrays(self):
        meaning = torch.vstack([self.meaning.weight.T * VECTOR_SCALE, self.meaning.bias])
        return {name: each.detach().numpy() for name, each in (self._views() | {"meaning": meaning}).items()}

    @torch.no_grad()
    def load(self, arrays):
        for name, view in self._views().items():
            view.copy_(torch.from_numpy(arrays[name]))
        meaning = torch.from_numpy(arrays["meaning"])
        self.meaning.weight.copy_(meaning[:-1].T / VECTOR_SCALE)
        self.meaning.bias.copy_(meaning[-1])

    def _views(self):
        layers = {f"around{number}": layer for number, layer in enumerate(self.around)}
        layers |= {name: getattr(self, name) for name in ("cues", "whole", "word_kinds", "outputs")}
        views = {"features": self.features.weight, "spelling": self.spelling.weight.T, "states": self.states.weight.T}
        for name, layer in layers.items():
            views |= {name: layer.weight.T, f"{name}_bias": layer.bias}
        return views


def fit_tagger(cases, feature_count, vectors, generator):
    """Returns the weights. `vectors` has the texts' vectors by the default embedder, and by the multilingual one."""
    model, vectors = Tagger(feature_count, vectors.shape[2]), torch.from_numpy(vectors)
    batches = [batch for _ in range(EPOCHS) for batch in _batches(cases, generator)]
    _train(model, batches, lambda batch: _loss(model, batch, vectors, generator))
    return model.arrays() | _fit_second_opinion([case for case in cases if case.pooled_states is not None])


def tune_tagger(arrays, cases, vectors, generator):
    """Returns the weights after one more pass, taken in small steps from `arrays`."""
    model, vectors = Tagger(len(arrays["features"]), vectors.shape[2]), torch.from_numpy(vectors)
    model.load(arrays)
    _train(model, _batches(cases, generator), lambda batch: _loss(model, batch, vectors, generator), TUNING_RATE)
    return model.arrays() | _fit_second_opinion([case for case in cases if case.pooled_states is not None], arrays)


def _fit_second_opinion(cases, start=None):
    """It is fitted apart from the tagger, so that their mistakes differ."""
    states, targets = (torch.cat([getattr(case, name) for case in cases]) for name in ("pooled_states", "targets"))
    mean = states.float().mean(dim=0)
    first, second = nn.Linear(len(mean), OPINION_SIZE), nn.Linear(OPINION_SIZE, len(OUTPUTS))
    model = nn.Sequential(nn.Dropout(0.2), first, nn.ReLU(), nn.Dropout(0.3), second)

    def loss(rows):
        of_meaning, of_language = _unit_losses(model(states[rows].float() - mean), targets[rows])
        return (of_meaning * (targets[rows, -1] != 1) + of_language).mean()

    if start:
        for layer, name in ((first, "pooled"), (second, "opinion")):
            layer.weight.data, layer.bias.data = torch.tensor(start[name].T.copy()), torch.tensor(start[f"{name}_bias"])
        first.bias.data += first.weight.data @ mean
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(states)).split(256)]
    _train(model, batches, loss, TUNING_RATE if start else LEARNING_RATE)
    weights = {"pooled": first.weight.T, "pooled_bias": first.bias - first.weight @ mean}
    weights |= {"opinion": second.weight.T, "opinion_bias": second.bias}
    return {name: each.detach().numpy() for name, each in weights.items()}


def _train(model, batches, loss, rate=LEARNING_RATE):
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        optimizer.zero_grad()
        loss(batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()


def _loss(model, cases, vectors, generator):
    views = np.array([generator.choice(VIEWS, p=SHARES[case.sort]) for case in cases])
    views[(views == STATES) & [not case.states.numel() for case in cases]] = DEFAULT_VECTORS
    foreign = np.array([case.sort == "foreign" for case in cases])
    # With the multilingual embedder, English whose words are unknown stands in for any other language.
    wordless = torch.tensor((views == MULTILINGUAL_VECTORS) & ~foreign & (generator.random(len(cases)) < 0.5))
    legible = torch.tensor(~foreign | (views == MULTILINGUAL_VECTORS))

    counts = torch.tensor([len(case.targets) for case in cases])
    case_of_unit = torch.repeat_interleave(counts)
    units = pad_sequence([case.unit_of_word for case in cases], True, -1)
    in_unit, units = units >= 0, units + (counts.cumsum(0) - counts)[:, None]
    encoded = model(*_inputs(model, cases, views, wordless, vectors, units, in_unit))
    own, index = encoded[in_unit], units[in_unit][:, None].expand(-1, HIDDEN_SIZE)
    pooled = [
        own.new_zeros(len(case_of_unit), HIDDEN_SIZE).scatter_reduce(0, index, own, how, include_self=False)
        for how in ("amax", "mean")
    ]
    pooled.append(encoded[case_of_unit, torch.cat([case.first_words for case in cases])])

    outputs = model.outputs(functional.dropout(torch.cat(pooled, dim=1), DROPOUT))
    of_meaning, of_language = _unit_losses(outputs, torch.cat([case.targets for case in cases]))
    by_word = _any_of(model.word_kinds(encoded), pad_sequence([case.word_kinds for case in cases], True))
    total = (of_meaning * legible[case_of_unit] + of_language * ~wordless[case_of_unit]).sum()
    return (total + WORD_WEIGHT * (by_word.sum(dim=1) * legible).sum()) / 100


def _inputs(model, cases, views, wordless, vectors, units, in_unit):
    """Returns the words' features with some made unknown, which words are no padding, and what the embedder adds."""
    features = pad_sequence([case.features for case in cases], True)
    unknown = torch.rand(features.shape[:2]) < torch.where(wordless, 0.9, UNKNOWN_WORDS)[:, None]
    features[..., 0] *= ~unknown
    features[..., 1:3] *= ~(unknown & (wordless[:, None] | (torch.rand(unknown.shape) < 0.3)))[..., None]
    present = torch.arange(features.shape[1]) < torch.tensor([len(case.features) for case in cases])[:, None]
    added = torch.zeros(*features.shape[:2], HIDDEN_SIZE)
    if len(chosen := np.flatnonzero(views == STATES)):
        states = pad_sequence([cases[at].states for at in chosen], True).float()
        added[chosen, : states.shape[1]] = model.states(_thinned(states))
    if len(chosen := np.flatnonzero(np.isin(views, (DEFAULT_VECTORS, MULTILINGUAL_VECTORS)))):
        view_of_unit = np.repeat(views == MULTILINGUAL_VECTORS, [len(case.targets) for case in cases]).astype(int)
        seen = vectors[view_of_unit, torch.cat([case.vector_rows for case in cases])]
        meanings = model.meaning(functional.dropout(seen, DROPOUT) * VECTOR_SCALE)
        added[chosen] = meanings[units[chosen]] * in_unit[chosen][..., None]
    return features, present[..., None], added


def _unit_losses(outputs, targets):
    """Returns each unit's loss on what it means, and on whether it is in English."""
    sizes = [len(SENTENCE_KINDS), len(REQUEST_KINDS), len(FLAGS)]
    (kinds, requests, flags), (allowed, allowed_requests, wanted) = outputs.split(sizes, 1), targets.split(sizes, 1)
    by_flag = (
        functional.binary_cross_entropy_with_logits(flags, wanted.nan_to_num(), reduction="none") * ~wanted.isnan()
    )
    of_kinds = _any_of(kinds, allowed == 1) + _any_of(requests, allowed_requests == 1)
    return of_kinds + by_flag[:, :-1].sum(dim=1), by_flag[:, -1]


def _any_of(scores, allowed):
    """Returns the loss for a kind that is any of those allowed. There is none if nothing is known."""
    allowed = allowed | ~allowed.any(dim=-1, keepdim=True)
    return scores.logsumexp(-1) - scores.masked_fill(~allowed, -1e4).logsumexp(-1)


def _thinned(values):
    """Drops the same parts of every word of a message, which is far quicker than drawing for each."""
    return values * (torch.rand(len(values), 1, values.shape[2]) >= DROPOUT) / (1 - DROPOUT)


def _batches(cases, generator):
    batches = [[]]
    for case in sorted(cases, key=lambda case: len(case.features) * generator.uniform(1, 1.2)):
        if (len(batches[-1]) + 1) * len(case.features) > WORDS_PER_BATCH and batches[-1]:
            batches.append([])
        batches[-1].append(case)
    return [batches[at] for at in generator.permutation(len(batches))]
