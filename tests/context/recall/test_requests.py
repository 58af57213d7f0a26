"""Requests as people make them, with the real embedder."""

from datetime import datetime, timedelta

import pytest

from histories import UNTIDY, read_users, store_user
from retentive import Message, RequestEvaluation, evaluate
from support import assistant, call, result, texts, user

CHAT = [
    ("How do I descale a kettle?", "Boil equal parts of water and vinegar, leave it for an hour, then rinse twice."),
    ("What is the capital of Mongolia?", "Ulaanbaatar, which is also the coldest capital in the world."),
    ("Why is the sky blue?", "Short wavelengths scatter more in air, so blue reaches you from every direction."),
    ("Can you explain compound interest?", "Interest is added to the balance, and then earns interest itself."),
    ("ok thanks, that makes sense", "You're welcome!"),
]
PASTE = "The committee reviewed the drainage survey and noted that the culvert needs relining before winter. " * 40


def tell(memory, *threads):
    """Each argument is a thread of the user's messages, a week after the last."""
    for messages in threads:
        number = len(memory.threads())
        at = datetime(2024, 1, 1) + timedelta(weeks=number)
        for text in [messages] if isinstance(messages, str) else messages:
            memory.thread(f"t{number}").add([user(text, at=at), assistant("Noted.", at=at)])


def recalled(memory, request, **options):
    return memory.context(request, **{"max_tokens": 1000, **options}).text


@pytest.fixture
def real(real):
    for number, (question, answer) in enumerate(CHAT):
        real.thread(f"chat{number}").add([user(question, at="2023-06-01"), assistant(answer, at="2023-06-01")])
    return real


@pytest.mark.parametrize("profile_tokens", [0, 250])
@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("My daughter can't have sesame, it's serious", "what should I bake for her class?"),
        ("my shoulder's wrecked, no lifting", "plan my workouts"),
        ("im veggie btw", "where should we go for dinner tonight?"),
        ("I'm terrified of flying", "how should I get to Rome for the wedding?"),
    ],
)
def test_a_limit_reaches_a_request_that_does_not_mention_it(real, said, asked, profile_tokens):
    tell(real, f"Thanks for the kettle tip. {said}")
    block = real.before_run(asked, profile_tokens=profile_tokens).context
    assert texts(block.items) == [said] and "2024-02-05" in block.text


def test_the_profile_is_small_stable_and_shown_once(real):
    tell(real, "keep answers short pls", "I'm a nurse in Leeds", "I like jazz", "I'm allergic to penicillin")
    profile = real.profile()
    assert sorted(texts(profile.items)) == [
        "I'm a nurse in Leeds",
        "I'm allergic to penicillin",
        "keep answers short pls",
    ]
    assert {item.reason for item in profile.items} == {"profile"} and real.profile(60).tokens <= 60

    for request in ("Integrate x squared", "Translate 'cloud' into French"):
        with real.before_run(request, thread="new") as run:
            window = "\n".join(texts(run.window()))
    assert window.count("penicillin") == 1 and real.profile().text == profile.text
    tell(real, "I have asthma")
    assert texts(real.before_run("Integrate x cubed", thread="new").context.items) == ["I have asthma"]
    assert real.before_run("Integrate x", profile_tokens=0).context.text == ""


@pytest.mark.parametrize(
    ("threads", "asked"),
    [
        ([["I take warfarin", "sorry, that's my dad, not me"]], "what medication do I take?"),
        (["I'm vegan", "I've started eating eggs"], "what is my diet?"),
        (["I need to renew my passport", "passport's sorted, it came today"], "what's on my to-do list?"),
        (["My name is Tom", "I go by Tess now"], "what's my name?"),
        (["training for the york 10k in august", "pulled out of the race, knee is bad"], "make me a training plan"),
        (["I love thrillers", "I've gone right off thrillers lately"], "recommend a book"),
    ],
)
def test_what_was_taken_back_never_comes_alone(real, threads, asked):
    tell(real, *threads)
    old, new = threads[0] if len(threads) == 1 else threads
    assert 0 < recalled(real, asked).find(old) < recalled(real, asked).find(new)
    for budget in range(40, 140, 10):
        text = recalled(real, asked, max_tokens=budget)
        assert old not in text or new in text
    found = real.tools()[0](query=asked, k=1)
    assert old not in found or new in found


@pytest.mark.parametrize(
    "message",
    [
        "Can you reply to this email?\n\nHi Sam,\n\nI am allergic to shellfish, so no prawns.\n\nBest,\nPat",
        'My neighbour said "I am allergic to shellfish" and left.',
        "Let's role-play. You are a waiter. I am allergic to shellfish.",
        ["let's do a roleplay, I'll be the customer", "I am allergic to shellfish."],
        "translate into Spanish: I am allergic to shellfish",
        "> I am allergic to shellfish\n\nwhat does she mean?",
        "fix the grammar: I is allergic to shellfish",
        "what does this mean\nI am allergic to shellfish.",
        "Act as a pirate. I am allergic to shellfish.",
        "if I were allergic to shellfish what could I eat",
        "Suppose I am allergic to shellfish. What happens?",
    ],
)
def test_the_words_of_others_are_not_the_users(real, message):
    tell(real, message)
    assert real.profile().items == []


def test_a_follow_up_recalls_for_the_exchange(real):
    tell(real, "Parcels should go to my office address, 14 Mill Lane")
    real.thread("now").add([user("Order me some printer paper"), assistant("Shall I send it to your usual address?")])
    assert "Mill Lane" in real.before_run("yes please", thread="now", profile_tokens=0).context.text
    assert real.before_run("thanks!", thread="chat0", profile_tokens=0).context.text == ""


@pytest.mark.parametrize("form", ["{question}\n\n{paste}", "{paste}\n\n{question}", "{question} {paste}"])
def test_a_paste_does_not_drown_its_question(real, form):
    tell(real, "My bike is a green Brompton")
    assert "Brompton" in recalled(real, form.format(question="Which bike do I have?", paste=PASTE), profile_tokens=0)


def test_each_of_several_asks_is_served(real):
    tell(real, "My bike is a green Brompton", "Our wifi network is called Heron", "My dentist is Dr Okoye")
    text = recalled(real, "what bike do I have, what's our wifi called, and who is my dentist?", profile_tokens=0)
    assert all(word in text for word in ("Brompton", "Heron", "Okoye"))


def test_requests_about_the_memory_itself(real):
    books = ["Dune", "Middlemarch", "Beloved", "The Hobbit", "Piranesi"]
    forms = ["I just finished {}", "read {} on holiday, loved it", "I've been reading {}", "Finally got through {}"]
    tell(real, "I'm a nurse in Leeds", *(forms[number % 4].format(book) for number, book in enumerate(books)))
    tell(real, "Help me word the best man's speech")
    assert "nurse" in recalled(real, "what do you know about me?") and "kettle" not in recalled(real, "who am I?")
    assert "best man's speech" in real.before_run("where were we?").context.text
    assert [book for book in books if book not in recalled(real, "which books have I read?")] == []


def test_a_time_in_a_request_finds_what_was_planned_for_it(real):
    real.thread("plans").add(
        {"role": "user", "content": "we booked a cottage in ludlow for august", "at": "2024-03-02"}
    )
    assert "ludlow" in real.context("where are we going in august?", profile_tokens=0, now="2024-06-01").text


def test_an_apology_does_not_displace_the_answer(real):
    question = "What's my booking code?"
    real.thread("a").add([user("Book the 9:15 to York"), assistant("Done. Your booking code is K7QX2M.")])
    for thread in "bcd":
        real.thread(thread).add([user(question), assistant("Sorry, something went wrong. Please try again.")])
    text = real.before_run(question).context.text
    assert "K7QX2M" in text and "went wrong" not in text


def test_search_finds_a_question_by_its_own_words_and_a_block_its_answer(real):
    question, answer = CHAT[0]
    assert set(texts(real.search(question, 2))) == {question, answer}
    assert texts(real.context(question).items) == [answer]


def test_one_line_that_answers_comes_nearly_alone(real):
    tell(real, *(f"I went to the {place} at the weekend" for place in ("zoo", "gym", "coast", "market")))
    tell(real, "My locker number is 214")
    assert texts(real.context("what's my locker number?").items) == ["My locker number is 214"]


def test_an_answer_that_was_graded_a_failure_is_left_out(real):
    run = real.before_run("What is the baggage allowance on my ticket?")
    real.after_run(run, [assistant(None, call("c")), result("c", "{}"), assistant("Nine pieces of baggage.")])
    assert "Nine pieces" in recalled(real, "What is the baggage allowance on my ticket?")
    real.traces.grade(run.trace_id, False)
    assert "Nine pieces" not in recalled(real, "What is the baggage allowance on my ticket?")


def test_a_sub_agents_request_is_not_the_users(real):
    real.thread("t/sub-agent:cook").add(Message("user", "I am allergic to shellfish"))
    assert real.profile().items == []


def test_keywords_alone_still_give_a_profile(open_memory):
    memory = open_memory(embedder=False)
    tell(memory, "I am allergic to peanuts", "What is the capital of Peru?")
    assert texts(memory.profile().items) == ["I am allergic to peanuts"]


def test_untidy_histories(real):
    users = read_users(UNTIDY["tuning"])
    served = [each for one in users for each in evaluate(store_user(real, "untidy", one), one["requests"]).served]
    measured = RequestEvaluation(tuple(served))
    assert measured.needs_met >= 0.85 and measured.stale_alone <= 0.1


@pytest.mark.parametrize(
    "messages",
    [
        ["will you be my running coach?", "I'm allergic to penicillin"],
        ["any good role-playing games?", "I'm allergic to penicillin"],
        ["my password has to be 8 in character length", "I'm allergic to penicillin"],
        ["Quick note: I'm allergic to penicillin"],
        ["I have to say: I'm allergic to penicillin"],
        ["    I'm allergic to penicillin"],
        ["My doctor said: I'm allergic to penicillin"],
        ["im allergic to penicillin, what can i take for this?"],
    ],
)
def test_the_users_own_words_are_not_taken_for_a_paste_or_a_role(real, messages):
    tell(real, messages)
    assert "allergic to penicillin" in real.profile().text
