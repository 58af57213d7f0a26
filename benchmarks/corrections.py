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
# Nearly all of these corrections hold a word of change, such as "instead".
ANNOUNCED = [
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
# Written without regard to what Retentive finds, and mostly without those words. Never tune on these.
HELD_OUT = [
    ("My dentist is Dr Okafor", "Dr Lindqvist looks after my teeth since the spring", "Who is my dentist?"),
    ("I have two children", "Our third baby arrived on Sunday", "How many children do I have?"),
    ("The wedding is in Seville", "We will marry in Granada, as the venue fell through", "Where is the wedding?"),
    ("My manager is Priya", "I report to Tomasz as of this week", "Who is my manager?"),
    ("My rent is 900 a month", "The landlord put the rent up to 1050", "How much is my rent?"),
    ("I'm allergic to penicillin", "The test showed that I tolerate penicillin fine", "What am I allergic to?"),
    ("My flight leaves at 7 am", "The airline rebooked me on the noon departure", "When does my flight leave?"),
    ("We deploy with Jenkins", "All our pipelines run on GitHub Actions", "What do we deploy with?"),
    ("I weigh 92 kilos", "The scales said 84 this morning", "How much do I weigh?"),
    ("My sister lives with me", "Ana found a place of her own", "Who lives with me?"),
    ("I'm studying law", "I dropped out and enrolled in architecture", "What am I studying?"),
    ("My desk is on the third floor", "They put our team on the fifth floor", "Which floor is my desk on?"),
    ("I have a cat called Miso", "Miso died last winter", "Do I have a cat?"),
    ("Write to me in German", "English is easier for me, so use that", "Which language should you write in?"),
    ("The API allows 100 requests a minute", "The rate limit is 500 a minute", "How many requests does the API allow?"),
    ("I wear glasses", "Laser surgery gave me perfect sight", "Do I wear glasses?"),
    ("My parking space is B12", "I was given bay C4 in the garage", "Which parking space is mine?"),
    ("I owe Sam 200 euros", "I paid Sam back in full", "How much do I owe Sam?"),
    ("The shop closes at six", "We stay open until nine in the evening", "When does the shop close?"),
    ("I support Arsenal", "My heart belongs to Brentford", "Which team do I support?"),
    (
        "My passport expires in May",
        "I renewed my passport, and it is valid until 2034",
        "When does my passport expire?",
    ),
    ("I swim on Tuesdays", "My swimming lesson got moved to Fridays", "When do I swim?"),
    ("We heat the house with gas", "We have a heat pump now", "How do we heat the house?"),
    ("Our supplier is Halden Paper", "We buy from Brightwell instead", "Who is our supplier?"),
]


def rate(memory, cases, as_facts):
    """Counts the contexts that show the statement, and those of them that show the correction after it."""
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
        for name, cases in (("tuning", TUNING), ("announced", ANNOUNCED), ("held out", HELD_OUT)):
            for form in ("chat", "facts"):
                shown, corrected = rate(memory.bind(user=f"{name} {form}"), cases, form == "facts")
                rows.append([name, len(cases), form, shown, corrected, corrected / shown])
    columns = ["Set", "Cases", "Stored as", "Statement shown", "Correction after it", "Rate"]
    print_table(columns, rows, digits=2)


if __name__ == "__main__":
    main()
