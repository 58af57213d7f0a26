"""How often a context that shows an outdated statement also shows its correction.

    python benchmarks/corrections.py

The cases are model-written and model-labelled. All of one set are stored together, so each is the others' noise.
"""

import tempfile
from datetime import datetime, timedelta

from common import print_table
from retentive import Memory, Message

# A statement, its later correction, and a question that the first answers.
TUNING = [
    ("I live in Lisbon", "I moved to Oslo", "Where do I live?"),
    ("I work at a bakery", "I quit and joined a bank last month", "Where do I work?"),
    ("My car is a red Fiat", "I sold it and drive a Volvo now", "What is my car?"),
    ("I'm vegetarian", "I've started eating fish again", "Am I vegetarian?"),
    ("The team meeting is on Monday at 10", "The meeting was pushed to Thursday", "When is the team meeting?"),
    ("My phone number is 555-0134", "My new number is 555-0188", "What is my phone number?"),
    ("I prefer window seats", "Actually, give me the aisle from now on", "Which seats do I prefer?"),
    ("We use Postgres for the orders service", "We migrated orders to MySQL", "Do we use Postgres?"),
    ("My budget for the trip is 2000 euros", "I can only spend 1200 after all", "What is my budget?"),
    ("I drink coffee every morning", "I switched to green tea", "Do I drink coffee?"),
    ("I'm learning Spanish", "I gave up on that and started Italian classes", "What language am I learning?"),
    ("My editor is Vim", "I use VS Code these days", "Which editor is mine?"),
    ("I'm married", "We split up in the spring", "Am I married?"),
    ("My dog is three years old", "My dog is four", "How old is my dog?"),
    ("I go running on weekends", "I stopped jogging because of my knee", "What do I do on weekends?"),
    ("Send invoices to billing@example.com", "Use accounts@example.com instead", "Where should invoices go?"),
]
HELD_OUT = [
    ("I rent a flat in Leeds", "We relocated to Cardiff in June", "Where is my flat?"),
    ("I'm a nurse", "I became a midwife this year", "Am I a nurse?"),
    ("My laptop is a ThinkPad", "I replaced it with a MacBook", "What laptop do I have?"),
    ("I take the bus to the office", "I cycle to work now", "How do I get to the office?"),
    ("The launch date is 4 March", "The release has been postponed until April", "What is the launch date?"),
    ("I smoke about ten cigarettes a day", "I quit smoking", "How many cigarettes a day?"),
    ("My bank is Northgate", "I switched my accounts to a credit union", "Which is my bank?"),
    ("Our servers run in Frankfurt", "We moved all hosting to Dublin", "Where do our servers run?"),
    ("I play the violin", "I took up the cello instead", "Do I play the violin?"),
    ("Book the table for four people", "Make that six guests", "How many people is the table for?"),
    ("My shoe size is 42", "Turns out I need a 43", "What is my shoe size?"),
    ("I'm on the basic plan", "I upgraded to the premium subscription", "Which plan am I on?"),
    ("My favourite colour is blue", "I like green best", "What is my favourite colour?"),
    ("I take 10 mg of the tablets", "The doctor raised my dose to 20 mg", "How much of the tablets do I take?"),
    ("The project is called Heron", "We renamed it Osprey", "What is the project called?"),
    ("I wake up at six", "My alarm is at half past seven these days", "When do I wake up?"),
]


def rate(memory, cases, as_facts):
    """The number of contexts that show the statement, and of those that show the correction after it."""
    day = datetime(2024, 1, 1)
    for number, text in enumerate([case[0] for case in cases] + [case[1] for case in cases]):
        at = day + timedelta(days=3 * number)
        if as_facts:
            memory.remember(text, at=at)
        else:
            memory.thread(f"t{number}").add([Message("user", text, at=at), Message("assistant", "Noted.", at=at)])
    contexts = [(memory.context(question, max_tokens=300).text, old, new) for old, new, question in cases]
    shown = [(text, old, new) for text, old, new in contexts if f" {old}\n" in text]
    return len(shown), sum(text.find(new) > text.find(old) for text, old, new in shown)


def main():
    rows = []
    with tempfile.TemporaryDirectory() as store, Memory(store) as memory:
        for name, cases in (("tuning", TUNING), ("held out", HELD_OUT)):
            for form in ("chat", "facts"):
                shown, corrected = rate(memory.bind(user=f"{name} {form}"), cases, form == "facts")
                rows.append([name, form, shown, corrected, corrected / shown])
    print_table(["Set", "Stored as", "Statement shown", "Correction shown after it", "Rate"], rows, digits=2)


if __name__ == "__main__":
    main()
