import json
import re

import pytest

import corrections
from common import read_locomo
from retentive import InvalidInputError, evaluate
from retentive.search.ranking.signals import SIGNALS
from retentive.search.ranking.weights import DEFAULT
from support import assistant, call, needs_torch, result, texts, user

SMALL_TALK = [
    "Lovely weather today",
    "The printer is out of toner",
    "I watched a film",
    "Lunch was good",
    "See you soon",
]


@pytest.fixture
def real(real):
    real.thread("small talk").add(map(user, SMALL_TALK))
    return real


def test_why_adds_up_to_the_order(real):
    assert DEFAULT.keys() - {"reranker"} == SIGNALS.keys()
    hits = real.search("is the printer working?")
    totals = [sum(hit.why.values()) for hit in hits]
    assert totals == sorted(totals, reverse=True) and hits[0].why["meaning"] > 0


def test_an_unknown_weight_is_refused(open_memory):
    with pytest.raises(InvalidInputError, match="meaning"):
        open_memory(weights={"meening": 1})


def test_a_fact_outranks_chat_that_mentions_its_topic(real):
    chat = ["The seats on that plane were awful", "Seats are often narrow.", "Which seat was mine?", "You had a seat."]
    real.thread("t").add((assistant if number % 2 else user)(text) for number, text in enumerate(chat))
    real.remember("Prefers the aisle", title="Seat")
    real.remember("Likes jazz")
    found = texts(real.search("seat preference"))
    assert found[0] == "Prefers the aisle" and "Likes jazz" not in found[:4]


def test_archive_ranks_below_durable(real):
    real.remember("The office wifi is slow upstairs", tier="durable")
    real.remember("The office wifi is slow", tier="archive")
    assert [hit.tier for hit in real.search("office wifi is slow", k=2)] == ["durable", "archive"]


@pytest.mark.parametrize(
    ("held", "near", "asked"),
    [
        ("ORD-4417-B", "ORD-4417-C", "ord-4417-b"),
        ("kim.ops@example.com", "kim@ops.example.com", "kim.ops@example.com"),
        ("ERR_4012", "ERR 4012", "ERR_4012"),
        ("/srv/app/models/user.py:42", "/srv/app/user/models.py", "models/user.py"),
        ("#482", "pages", "order #482"),
        ("getUserById", "get user by id", "getUserById"),
        ("QMAFXA", "QMAFXB", "QMAFXA"),
    ],
)
def test_an_exact_identifier_puts_its_holder_first(real, held, near, asked):
    real.remember(f"What is the status of {near}? The status of {near} is fine", title="status")
    real.thread("t").add(result("c", json.dumps({"padding": ["filler text"] * 150, "ref": held})))
    for query in (asked, f"what is the status of {asked}?"):
        assert held in real.search(query)[0].text


def test_an_earlier_question_does_not_crowd_out_its_answer(real):
    question = "What is the baggage allowance on my ticket?"
    real.thread("t").add(
        [user(question), assistant(None, call("c")), result("c", "{}"), assistant("Two pieces, 23 kg each.")]
    )
    assert real.context(question).items[0].text == "Two pieces, 23 kg each."


def test_an_old_or_empty_answer_does_not_bury_the_truth(real):
    question = "Where do I live?"
    for day, answer in enumerate(["You live in Lisbon.", *["I don't know where you live."] * 3], 1):
        real.thread(f"t{day}").add([user(question, at=f"2024-01-0{day}"), assistant(answer, at=f"2024-01-0{day}")])
    real.remember("Lives in Oslo")
    assert texts(real.context(question).items) == ["Lives in Oslo"]
    assert real.context("thanks!", profile_tokens=0).items == []


def test_a_phrase_deep_inside_a_tool_result_is_the_snippet(real):
    lines = [f"line {number}: heartbeat received from worker" for number in range(1500)]
    lines[1234] = "the flux capacitor overheated"
    real.thread("t").add(result("c", "\n".join(lines)))
    hit = real.search("flux capacitor overheated")[0]
    assert hit.partial and lines[1234] in hit.text and len(hit.text) <= 800


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("仓库", "仓库周五关门"),
        ("ラーメン", "昨日ラーメンを食べた"),
        ("cafe zurich", "Café in Zürich"),
        ("مدرسة", "مَدْرَسَة"),
        ("שלום", "שָׁלוֹם"),
        ("서울", "서울에서 살아요"),
    ],
)
def test_keywords_work_in_any_script(open_memory, query, wanted):
    memory = open_memory(embedder=False)
    memory.remember_many(["会议室在三楼", "仓库周五关门", "昨日ラーメンを食べた", "Café in Zürich", "서울에서 살아요"])
    memory.remember_many(["مَدْرَسَة", "שָׁלוֹם"])
    assert texts(memory.search(query)) == texts(memory.context(query).items) == [wanted]


@pytest.mark.slow
@needs_torch
def test_the_multilingual_model_finds_across_languages(open_memory):
    memory = open_memory(embedder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    memory.remember_many(["仓库周五关门", "Je suis allergique aux cacahuètes", "Der Zug fährt um acht"])
    assert memory.search("when is the warehouse closed?")[0].text == "仓库周五关门"
    assert memory.search("peanut allergy")[0].text == "Je suis allergique aux cacahuètes"


@pytest.mark.slow
@needs_torch
def test_a_model_that_puts_all_texts_close_together_is_still_quiet(open_memory):
    memory = open_memory(embedder="intfloat/e5-small-v2")
    memory.thread("t").add(map(user, SMALL_TALK))
    assert memory.context("integrate x squared from 0 to 1").items == []
    assert "toner" in memory.context("what is wrong with the printer?").text


@pytest.mark.slow
@needs_torch
def test_a_cross_encoder_is_blended_in(open_memory):
    memory = open_memory(embedder=None, reranker="cross-encoder/ms-marco-MiniLM-L6-v2")
    memory.remember_many(SMALL_TALK)
    hits = memory.search("what does the printer need?")
    assert hits[0].text == SMALL_TALK[1] and hits[0].why["reranker"] > 0 and hits[0].why["meaning"] > 0


def test_any_function_can_rerank(open_memory):
    memory = open_memory(reranker=lambda query, found: ["blue" in text for text in found], weights={"reranker": 50})
    memory.remember_many(["red kite", "blue kite"])
    assert texts(memory.search("red kite")) == ["blue kite", "red kite"]


@pytest.mark.parametrize("as_facts", [False, True])
def test_corrections_follow_what_they_correct(real, as_facts):
    """A regression check, on the set that the ranker was tuned with."""
    shown, corrected = corrections.rate(real, corrections.TUNING, as_facts)
    assert shown >= 15 and corrected / shown >= 0.85
    contexts = [
        real.context("Where do I live?", max_tokens=budget, profile_tokens=0).text for budget in range(30, 120, 6)
    ]
    assert "Lisbon" in contexts[-1]
    for text in contexts:  # a budget too small for both must leave the outdated statement out
        assert "Lisbon" not in text or re.search(r"(?s)2024-01-01.*Lisbon.*2024-02-18.*Oslo", text)


def test_remember_points_to_close_memories_and_retires_none(real):
    old, _ = real.remember("Lives in Lisbon"), real.remember("Likes jazz")
    assert real.remember("Lives in Oslo").similar == (old,)
    assert len(real.list()) == 3


def test_an_unrelated_request_brings_no_chat_while_a_short_fact_still_arrives(real):
    real.remember("Lives in Lisbon")
    real.remember("Answer in metres", pinned=True)
    assert texts(real.context("Convert this PDF to a spreadsheet", profile_tokens=0).items) == ["Answer in metres"]
    assert texts(real.context("Where do I live?").items) == ["Answer in metres", "Lives in Lisbon"]


def test_a_context_repeats_nothing_and_a_run_nothing_in_its_window(real):
    for thread in "abc":
        real.thread(thread).add(user("My bike is a green Brompton"))
    context = real.context("what bike do I have?")
    assert context.text.count("Brompton") == 1 and "repeats another item" in {hit.reason for hit in context.dropped}

    real.thread("d").add(user("The shed key is under the flowerpot"))
    assert "flowerpot" not in real.before_run("where is the shed key?", thread="d").context.text
    assert "flowerpot" in real.before_run("where is the shed key?", thread="e").context.text
    assert "flowerpot" not in real.before_run("and the shed key again?", thread="e").context.text


def test_recall_on_a_real_conversation(real, data):
    conversation = read_locomo(data / "locomo.json")[0]
    assert evaluate(conversation.store_in(real), conversation.questions).recall(10) >= 0.8


@pytest.mark.slow
def test_every_code_and_user_id_in_real_transcripts_finds_its_holder(real, data, airline):
    real.import_files([data / "airline.jsonl"])
    said = json.dumps([message for line in airline for message in line["messages"][1:]])
    codes = set(re.findall(r'reservation_id\\": ?\\"(\w{6})\\', said)) | set(
        re.findall(r"\b[a-z]+_[a-z]+_\d{4}\b", said)
    )
    assert len(codes) > 60
    for code in codes:
        for query in (code, f"Can you help me change the flight for {code} tomorrow?"):
            assert code in real.search(query, k=1)[0].text
