"""Requests as people make them, with the real embedder."""

import pytest

from histories import UNTIDY, read_users, store_user
from pasts import CHAT, OLD_TASKS, PASTE, chat, recalled, tell
from retentive import RequestEvaluation, ToolCall, evaluate
from support import assistant, call, result, texts, user


@pytest.fixture
def real(real):
    return chat(real)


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
    in_order = recalled(real, asked, profile_tokens=0)
    assert 0 < in_order.find(old) < in_order.find(new) and old in recalled(real, asked) and new in recalled(real, asked)
    for budget in range(40, 140, 10):
        text = recalled(real, asked, max_tokens=budget)
        assert old not in text or new in text
    found = real.tools()[0](query=asked, k=1)
    assert old not in found or new in found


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


@pytest.mark.parametrize(
    ("before", "told", "after", "asked"),
    [
        (
            "That's a good idea.",
            "Those trendy cocktails never did much for me.",
            "Any tips for the weekend?",
            "Which cocktails should I try?",
        ),
        (
            "That helps. I'm after a bag for the trip.",
            "It's important that a bag lasts, even if it costs more.",
            "Any ideas?",
            "Which bag should I buy?",
        ),
    ],
)
def test_a_sentence_that_may_only_be_small_talk_is_not_taken_for_an_old_task(real, before, told, after, asked):
    tell(real, f"{before} {told} {after}")
    assert texts(real.context(asked).items) == [told]


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("repo is poetry only, no pip", "add httpx to the api"),
        ("we use flyway", "migration to add a column to orders"),
        ("moved off bash, on nushell now", "set EDITOR permanently"),
        ("new rates from may. half day 180 full day 320. travel same", "draft a quote with my rates"),
        ("I stayed at the Thon Opera in Oslo", "Which hotel did I stay at in Oslo last time?"),
    ],
)
@pytest.mark.parametrize("crowded", [False, True])
def test_a_terse_request_gets_all_of_what_it_rests_on(real, said, asked, crowded):
    tell(real, said, *OLD_TASKS * crowded)
    assert texts(real.context(asked).items) == [said]


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("I act as treasurer for our allotment society", "Draft a notice for the allotment society's members"),
        ("I pretend to like opera for my wife's sake, but really I only enjoy jazz", "Pick a concert for me"),
        ("You are not going to believe this, but I passed my forklift licence", "Which licences do I hold?"),
        ("Dear me, I can't have lactose any more", "Find me a dessert recipe"),
        ("I translate Polish contracts for a living", "What is my job?"),
        ("My dentist is Dr Okafor on Mill Lane", "Who did I see last time my tooth hurt, which dentist?"),
        ("My bike has 650b wheels", "Where were we with tyres for my bike, which size?"),
        ("My mum's birthday is on the 9th of March", "Thanks! And when is my mum's birthday?"),
    ],
)
def test_a_cue_in_an_innocent_sentence_loses_nothing(real, said, asked):
    tell(real, said, *OLD_TASKS)
    assert said in real.context(asked).text


@pytest.mark.parametrize("asked", ["Suggest a restaurant for tonight", "Who painted The Night Watch?"])
def test_old_tasks_are_not_recalled_when_nothing_bears(real, asked):
    tell(real, *OLD_TASKS)
    assert recalled(real, asked) == ""


def test_an_old_role_prompt_is_not_offered_as_guidance(real):
    tell(real, *OLD_TASKS, "I've been a payroll clerk at a haulage firm for nine years")
    assert texts(real.context("write a cover letter for me").items) == [
        "I've been a payroll clerk at a haulage firm for nine years"
    ]


def test_an_earlier_block_is_never_recalled(real):
    tell(real, "My locker number is 214")
    block = recalled(real, "what's my locker number?")
    real.forget(real.search("locker number")[0].ref)
    tell(real, f"{block}\n\nwhat's my locker number?")
    assert "214" in block and "214" not in recalled(real, "what's my locker number?")


def test_what_followed_an_edited_first_message_is_left_behind(real):
    thread = real.thread("trip")
    thread.sync([user("Plan a trip to Oslo", id="first"), assistant("Gladly."), user("My locker number is 214")])
    assert "214" in recalled(real, "what's my locker number?")
    thread.sync([user("Plan a trip to Rome", id="first"), assistant("Gladly.")])
    assert "214" not in real.before_run("what's my locker number?", thread="trip").context.text


def test_the_fix_that_followed_an_error_comes_back_with_it(real):
    error = "sqlalchemy.exc.TimeoutError: QueuePool limit reached, connection timed out, timeout 30.00"
    tell(real, *OLD_TASKS[:4], [f"getting this in prod\n{error}", "found it, the pool size was 5"], *OLD_TASKS[4:])
    assert "pool size was 5" in recalled(real, error)


def test_a_task_comes_with_the_word_that_it_was_done(real):
    tell(real, "need to send the attendance allowance form for mum", *OLD_TASKS, "AA form sent thank god")
    text = recalled(real, "did i do that benefits form")
    assert "attendance allowance" in text and "form sent" in text


def test_a_figure_that_changed_within_long_messages_is_found_old_and_new(real):
    filler = "I keep going back and forth on how to structure the modules, and I would like a second opinion on it. "
    tell(
        real,
        f"I'm working on the booking app. {filler * 3}The first sprint ends on March 14. Can you review my plan?",
        f"I'm working on the login page. {filler * 3}How should I hash the passwords?",
        f"I'm working on the tests. {filler * 3}We pushed the end of the sprint to March 21. What should I cut?",
    )
    text = recalled(real, "When does the sprint end?")
    assert 0 < text.find("March 14") < text.find("March 21") and "hash the passwords" not in text


def test_every_candidate_has_a_score_and_a_reason(real):
    tell(real, "My locker number is 214", "I went to the zoo at the weekend")
    context = real.context("what's my locker number?")
    [zoo] = [hit for hit in context.dropped if "zoo" in hit.text]
    assert zoo.reason == "not relevant enough" and 0 < zoo.score < 0.05 < 0.5 < context.items[0].score < 1
    assert zoo.text in texts(real.before_run("what's my locker number?").context.dropped)


@pytest.mark.slow
def test_recall_on_untidy_histories_does_not_fall(real):
    """A regression check: these histories were in view when recall was tuned."""
    served = [
        each
        for one in read_users(UNTIDY)
        for each in evaluate(store_user(real.bind(user=one["user"]), one), one["requests"]).served
    ]
    measured = RequestEvaluation(tuple(served))
    assert measured.needs_met >= 0.85 and measured.stale_alone <= 0.1


def test_an_earlier_task_like_this_one_is_shown_only_to_a_question_about_it(real):
    tell(real, "Write a limerick about a heron")
    context = real.context("Write a limerick about an otter")
    assert "heron" not in context.text and any("heron" in each.text for each in context.dropped)
    assert "heron" in recalled(real, "What was the limerick that I asked you for last time about?")


def test_a_named_speakers_turn_is_no_old_task(real):
    real.thread("talk").add(
        [user("Could you book the hall for the quiz night?", name="Ines"), user("Will do", name="Bo")]
    )
    assert "book the hall" in recalled(real, "Book the hall for the quiz night, as Ines wanted")


def test_a_sentence_deep_in_a_long_message_is_recalled_for_a_request_much_like_it(real):
    tell(
        real,
        "I spent the morning with our warehouse team. We went through last month's returns. Most were sizing problems. "
        "I am not sure what to make of that. Why would the loading dock's scanner drop every third barcode? "
        "We also talked about the rota. My deputy wants more weekends off. I said that I would think about it.",
    )
    assert "every third barcode" in recalled(real, "what was wrong with the scanner on the loading dock")


@pytest.mark.parametrize("asked", ["book a table for two", "write a poem about my cat"])
def test_past_runs_that_are_nothing_like_the_request_stay_out(real, asked):
    for task in ("Please fix these lint errors", "Migrate the recorder to AudioWorklet"):
        real.traces.record(task, [ToolCall("look_up", {}, result="found")], success=True)
    assert recalled(real, asked) == ""
    assert "look_up" in recalled(real, "sort out those lint errors again")


def test_a_long_message_in_a_script_that_the_embedder_cannot_read_is_not_taken_to_be_like_all_in_it(real):
    tell(real, "".join(f"第{number}号仓库每天早上清点货物，然后把记录交给经理。" for number in range(8)))
    assert recalled(real, "请写一首关于春天彩虹的短诗") == ""
