"""Fitting the reader, and putting its parts together as reader.npz holds them."""

import hashlib
import random
from collections import Counter

import numpy as np
import torch

from fitting import examples
from fitting.fields import fit_fields, with_names
from fitting.tagger import case_of, fit_tagger, tune_tagger
from fitting.variations import filled, introductions, varied
from retentive.search.indexing.alignment import fit_map
from retentive.search.language.passage import Passage
from retentive.search.language.reader import FIELD_SIZE
from retentive.search.language.sentences import sentences

ENGLISH_ANCHORS, FOREIGN_ANCHORS = 2000, 150
_ENGLISH = slice(1, 1 + ENGLISH_ANCHORS)
_FOREIGN = slice(_ENGLISH.stop, _ENGLISH.stop + FOREIGN_ANCHORS)
_TUNING_PARTS = 3
_SCARCE_FILES, _SCARCE_REPEATS = ("plain.txt", "plain-lookalikes.txt", "coding-remarks.txt"), 5
"""These kinds of message are far commoner in life than among the examples."""


def fit_reader(written, public, embedder, multilingual):
    """Returns the arrays of reader.npz. Its words and its anchors come from nothing that is `public`."""
    torch.manual_seed(0)
    chooser, generator = random.Random(0), np.random.default_rng(0)
    features, anchors = _features([*written, *examples.frames()]), _anchors(written, chooser)
    cases, vectors = _cases(*_examples(written, public, chooser), features, anchors, embedder, multilingual)
    arrays = fit_tagger(cases, len(features), vectors, generator)

    in_fields = [each for each in written if each.area]
    field_vectors = embedder.embed([each.text for each in in_fields])
    to_field, stems, table = fit_fields(in_fields, field_vectors, generator)
    fields, mapped = np.array([each.field for each in in_fields]), field_vectors @ to_field[:-1] + to_field[-1]
    stems, arrays["stems"] = with_names(stems, table, examples.names(), fields, mapped)
    return _packed(arrays, to_field, vectors, {"feature_names": features, "stem_names": stems, "anchors": anchors})


def tune_reader(saved, written, added, public, embedder, multilingual):
    """Returns the arrays of a reader that has gone on from `saved`, on the `added` examples and a share of the others.

    Its words and its fields stay as they are, so the linker and the scorer still fit it.
    """
    torch.manual_seed(0)
    chooser, generator = random.Random(0), np.random.default_rng(0)
    lists = {name: bytes(saved[name]).decode().split("\n") for name in ("feature_names", "stem_names", "anchors")}
    messages, requests = (
        chooser.sample(some, len(some) // _TUNING_PARTS) for some in _examples(written, public, chooser)
    )
    messages += added * _TUNING_PARTS
    cases, vectors = _cases(messages, requests, lists["feature_names"], lists["anchors"], embedder, multilingual)
    weights = {name: each.astype(np.float32) for name, each in saved.items() if each.dtype.kind == "f"}
    weights["meaning"], to_field = np.split(weights["meaning"], [-FIELD_SIZE], axis=1)
    return _packed(
        tune_tagger(weights, cases, vectors, generator) | {"stems": weights["stems"]}, to_field, vectors, lists
    )


def _examples(written, public, chooser):
    """Returns the examples that are read as messages, and those that are read as requests."""
    unvaried = [
        *filled(examples.frames(), written, chooser),
        *introductions(written, chooser),
        *examples.in_histories(),
        *[each for name in _SCARCE_FILES for each in examples.messages(f"messages/{name}")] * _SCARCE_REPEATS,
    ]
    messages = [each for each in (*varied(written + public, chooser), *unvaried) if sentences(each.text)]
    return messages, [each for each in written + public if each.request_kinds and sentences(each.text)]


def _cases(messages, requests, features, anchors, embedder, multilingual):
    """Returns the cases, and the vectors of the anchors and then of their texts, by each embedder."""
    feature_rows, text_rows = ({each: row for row, each in enumerate(some)} for some in (features, ["", *anchors]))
    cases = [case_of(each, feature_rows, text_rows, embedder, as_request=False) for each in messages]
    cases += [case_of(each, feature_rows, text_rows, embedder, as_request=True) for each in requests] * 2
    default, other = embedder.embed(list(text_rows)), multilingual.embed(list(text_rows))
    alignment = fit_map(other[_ENGLISH], default[_ENGLISH])
    return cases, np.stack([default, other @ alignment[:-1] + alignment[-1]])


def _packed(arrays, to_field, vectors, lists):
    meaning = np.hstack([arrays["meaning"], to_field])
    anchors = np.vstack([vectors[0, _ENGLISH], vectors[1, _FOREIGN]])
    arrays = arrays | {"meaning": meaning, "anchor_meanings": anchors @ meaning[:-1] + meaning[-1]}
    arrays = {name: each.astype(np.float16) for name, each in arrays.items()}
    return {
        **arrays,
        **{name: np.frombuffer("\n".join(each).encode(), np.uint8) for name, each in lists.items()},
        "english_anchors": np.array(ENGLISH_ANCHORS),
        "version": np.array(hashlib.sha256(b"".join(each.tobytes() for each in arrays.values())).hexdigest()[:6]),
    }


def _features(written):
    counts = Counter(each for one in written for word in Passage(one.text, one.earlier).features for each in word)
    return ["", *sorted(feature for feature, count in counts.items() if count >= (4 if "~" in feature else 2))]


def _anchors(written, chooser):
    def sample(some, count):
        texts = {each.text[slice(*span)].rstrip(".") for each in some for span in sentences(each.text)}
        return chooser.sample(sorted(text for text in texts if 15 < len(text) < 120), count)

    english, others = ([each for each in written if (each.language == "en") is wanted] for wanted in (True, False))
    return sample(english, ENGLISH_ANCHORS) + sample(others, FOREIGN_ANCHORS)
