"""Giving a memory a past, for the tests of recall."""

from datetime import datetime, timedelta

from support import assistant, user

CHAT = [
    ("How do I descale a kettle?", "Boil equal parts of water and vinegar, leave it for an hour, then rinse twice."),
    ("What is the capital of Mongolia?", "Ulaanbaatar, which is also the coldest capital in the world."),
    ("Why is the sky blue?", "Short wavelengths scatter more in air, so blue reaches you from every direction."),
    ("Can you explain compound interest?", "Interest is added to the balance, and then earns interest itself."),
    ("ok thanks, that makes sense", "You're welcome!"),
]
OLD_TASKS = [
    "I want you to act as a logo designer. You will ask me questions about my company, and then sketch three ideas.",
    "pandas",
    "write a python function that flattens a nested list",
    "You are a seasoned interviewer. I will be the candidate, and you will ask me one question at a time.",
    "why does my regex match across lines? I have a file with about 4000 rows",
    "Write a short poem about a lighthouse. I want it to rhyme.",
    "difference between left join and inner join",
    "Translate this into Italian: I would like to cancel my subscription.",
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


def chat(memory):
    """Stores a few exchanges that tell nothing of the user."""
    for number, (question, answer) in enumerate(CHAT):
        memory.thread(f"chat{number}").add([user(question, at="2023-06-01"), assistant(answer, at="2023-06-01")])
    return memory
