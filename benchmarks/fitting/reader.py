"""Fitting the reader, and putting its parts together as reader.npz holds them."""

import hashlib
import random
from collections import Counter

import numpy as np
import torch

from fitting import examples
from fitting.fields import fit_fields, with_names
from fitting.tagger import case_of, fit_tagger
from fitting.variations import filled, varied
from retentive.search.indexing.alignment import fit_map
from retentive.search.language.passage import Passage
from retentive.search.language.sentences import sentences

ENGLISH_ANCHORS, FOREIGN_ANCHORS = 2000, 150


def fit_reader(written, public, embedder, multilingual):
    """Returns the arrays of reader.npz. Its words and its anchors come from nothing that is `public`."""
    torch.manual_seed(0)
    chooser, generator = random.Random(0), np.random.default_rng(0)
    frames = list(examples.frames())
    unvaried = [*filled(frames, written, chooser), *examples.in_histories()]
    features, anchors = _features(written + frames), _anchors(written, chooser)
    feature_rows, text_rows = ({each: row for row, each in enumerate(some)} for some in (features, ["", *anchors]))
    messages = [each for each in (*varied(written + public, chooser), *unvaried) if sentences(each.text)]
    requests = [each for each in written + public if each.request_kinds and sentences(each.text)]
    cases = [case_of(each, feature_rows, text_rows, embedder, as_request=False) for each in messages]
    cases += [case_of(each, feature_rows, text_rows, embedder, as_request=True) for each in requests] * 2

    default, other = embedder.embed(list(text_rows)), multilingual.embed(list(text_rows))
    english, foreign = slice(1, 1 + ENGLISH_ANCHORS), slice(1 + ENGLISH_ANCHORS, 1 + len(anchors))
    alignment = fit_map(other[english], default[english])
    other = other @ alignment[:-1] + alignment[-1]
    arrays = fit_tagger(cases, len(features), np.stack([default, other]), generator)

    in_fields = [each for each in written if each.area]
    vectors = embedder.embed([each.text for each in in_fields])
    to_field, stems, table = fit_fields(in_fields, vectors, generator)
    fields, mapped = np.array([each.field for each in in_fields]), vectors @ to_field[:-1] + to_field[-1]
    stems, arrays["stems"] = with_names(stems, table, examples.names(), fields, mapped)
    meaning = arrays["meaning"] = np.hstack([arrays["meaning"], to_field])
    arrays["anchor_meanings"] = np.vstack([default[english], other[foreign]]) @ meaning[:-1] + meaning[-1]
    arrays = {name: each.astype(np.float16) for name, each in arrays.items()}
    lists = {"feature_names": features, "stem_names": stems, "anchors": anchors}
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
