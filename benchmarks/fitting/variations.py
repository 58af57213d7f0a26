"""Recombining the examples, so that the reader learns which context changes a sentence and which does not."""

from dataclasses import replace

from fitting.examples import Example, Piece
from retentive.search.language.reader import PROFILE_KINDS
from retentive.search.language.sentences import sentences

_PRETENDED = ("paste", "role")
_FILLINGS, _INTRODUCTIONS = 6, 2000
_INTRODUCING = (*PROFILE_KINDS, "taste", "fact")


def filled(frames, examples, generator):
    """Yields each frame around several statements, so that only the frame can tell whether one is meant."""
    alone = (each.pieces[0] for each in examples if len(each.pieces) == 1 and each.language == "en")
    own = [each for each in alone if each.label in PROFILE_KINDS and len(each.text) < 70]
    own = [Piece(label, text.rstrip(". ")) for label, text in own if len(sentences(text)) == 1]
    for frame in frames:
        for statement in generator.sample(own, _FILLINGS if "{}" in frame.text else 1):
            pieces = (
                Piece(
                    statement.label if label == "told" and "{}" in text else label, text.replace("{}", statement.text)
                )
                for label, text in frame.pieces
            )
            earlier = tuple(text.replace("{}", statement.text) for text in frame.earlier)
            yield replace(frame, pieces=tuple(pieces), earlier=earlier)


def introductions(examples, generator):
    """Yields runs of short statements and nothing else.

    Frames are filled with such statements, so without these the reader takes any plain run of them for a paste.
    """
    alone = [each for each in examples if len(each.pieces) == 1 and each.language == "en" and not each.earlier]
    short = [each for each in alone if each.pieces[0].label in _INTRODUCING and len(sentences(each.text)) == 1]
    for longest in (30, 70):
        some = [each for each in short if len(each.text) < longest]
        for _ in range(_INTRODUCTIONS):
            yield _joined(generator.sample(some, generator.randint(2, 5)), generator)


def varied(examples, generator):
    """Yields the examples, some after unrelated messages, and then new ones made of their parts."""
    english = [each for each in examples if each.language == "en"]
    sincere = [
        each
        for each in english
        if not each.earlier and all(p.label not in (*_PRETENDED, "passing") for p in each.pieces)
    ]
    unrelated = [each.text for each in examples if all(piece.label != "role" for piece in each.pieces[-1:])]
    unrelated = [text for text in unrelated if len(text) < 400]
    about_oneself = [piece.text for each in sincere for piece in each.pieces if piece.label in PROFILE_KINDS]
    for each in examples:
        if each.request_kinds and len(each.text) < 200 and generator.random() < 0.5:
            continue  # there are more than enough plain requests
        if not each.earlier and generator.random() < 0.4:
            each = replace(each, earlier=tuple(generator.sample(unrelated, generator.randint(1, 3))))
        yield each
    for _ in range(len(sincere) // 4):
        yield _joined(generator.sample(sincere, generator.choice((2, 2, 2, 3, 4, 7))), generator)
    greetings = [each for each in sincere if each.pieces[0].label == "chat" and each.pieces[0].text[:2] in ("Hi", "He")]
    own = [each for each in sincere if all(piece.label in PROFILE_KINDS for piece in each.pieces)]
    for _ in range(len(own) // 3):  # several statements in a row are no paste, even after a greeting
        greeting = [Example(generator.choice(greetings).pieces[:1])] * (generator.random() < 0.5)
        yield _joined(
            [*greeting, *generator.sample(own, generator.randint(1, 3)), generator.choice(sincere)], generator
        )
    for each in english:
        if any(piece.label in _PRETENDED for piece in each.pieces):
            yield from (_with_borrowed_words(each, generator.choice(about_oneself), generator) for _ in range(2))
        yield from _split_in_two(each)


def _joined(examples, generator):
    """Makes one message of several, in which each sentence keeps its label."""
    pieces = []
    for each in examples:
        *first, last = each.pieces
        text = last.text.rstrip()
        ending = generator.choice((" ", " ", " ", "\n", "\n\n"))
        pieces += [*first, Piece(last.label, text + ("" if text[-1] in ".?!" else ".") + ending)]
    return Example(tuple(pieces))


def _with_borrowed_words(example, words, generator):
    """Puts a sincere statement in the place of a pasted or pretended sentence, where it tells nothing."""
    pieces = list(example.pieces)
    at = generator.choice([at for at, piece in enumerate(pieces) if piece.label in _PRETENDED])
    label, text = pieces[at]
    # The first sentence stays, if it is all that shows the message for what it is.
    if spans := sentences(text)[0 if at else 1 :]:
        start, end = generator.choice(spans)
        pieces[at] = Piece(label, f"{text[:start]}{words.rstrip('. ')}.{text[end:]}")
    return replace(example, pieces=tuple(pieces))


def _split_in_two(example):
    """Sends the later sentences of a statement as a message of their own, which then leans on the first."""
    for piece in example.pieces:
        if piece.tells and len(spans := sentences(piece.text)) > 1:
            yield Example((Piece(piece.label, piece.text[spans[1][0] :]),), (piece.text[: spans[0][1]],), leans=True)
