"""The tests must not ask recall's models what they were taught."""

import ast
import re

from fitting import examples
from histories import UNTIDY
from retentive.search.language.sentences import sentences
from support import ROOT, TESTS

SHORTEST = 4
"""In words. Anything shorter, such as "yes please", is not anyone's sentence."""


def normalised(texts):
    found = (re.findall(r"\w+", re.sub("['’]", "", text[a:b].lower())) for text in texts for a, b in sentences(text))
    return {" ".join(words) for words in found if len(words) >= SHORTEST}


def taught():
    labelled = [*examples.messages(), *examples.frames(), *examples.in_fields(), *examples.requests()]
    yield from (each.text for each in (*labelled, *(each for pair in examples.changes() for each in pair)))
    yield from (text for each in examples.chores() for text in (*each.tasks, each.result, each.question))
    yield from (text for each in (*examples.asides(), *examples.fixes()) for text in each)
    for user in examples.histories():
        said = [each for thread in user["threads"].values() for each in thread]
        yield from (each["text"] for each in (*said, *user["facts"], *user["requests"]))


def asked():
    for file in (*TESTS.rglob("*.py"), ROOT / "benchmarks/corrections.py", *ROOT.glob("examples/*.py")):
        nodes = ast.walk(ast.parse(file.read_bytes()))
        yield from (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    for file in (UNTIDY, ROOT / "README.md", *ROOT.glob("docs/*.md")):
        yield from re.findall(r'"([^"\n]*)"', file.read_text("utf-8"))


def test_no_sentence_is_in_both_the_examples_and_the_tests():
    known = normalised(taught())
    assert len(known) > 10_000 and known & normalised(asked()) == set()
