"""The users that the linker and the scorer are fitted on: the written histories, and variations on them."""

import random
import re
from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from fitting import examples
from retentive.search.language.terms import terms

SMALL_PASTS, NEWCOMERS, PROMPTS_PER_CROWD = 6, 12, 50
ABOUT_A_DAY = ("what did we talk about on {:%d %B %Y}?", "recap {:%B %d, %Y}", "What did I ask on {:%Y-%m-%d}?")
ABOUT_YESTERDAY = ("what did we go over yesterday?", "remind me what I was asking about yesterday", "yesterday's chat?")
BY_WORDS = ("{}", "{}?", "what was the {}?", "What did I say about {}?", "what's my {} again", "Find the bit on {}")
ACKNOWLEDGEMENTS = ("Got it.", "OK", "Understood.", "Noted!", "Sure.", "Thanks for telling me.", "I'll remember that.")
APOLOGIES = ("I'm not sure.", "I don't have that information.", "Sorry, an error occurred.", "I can't recall, sorry.")
_EMPTY_REPLIES = ACKNOWLEDGEMENTS + APOLOGIES


class Past(NamedTuple):
    user: dict
    embedder: str
    """"default", "multilingual", "words" or "none"."""
    weight: float = 1.0


def written_pasts(public):
    """Yields each history's variations. What an embedder cannot read is needed only by a request that shares a word."""
    for past in _variations(public):
        unread = past.user["language"] != "en" and past.embedder != "multilingual"
        yield past._replace(user=_by_likeness(past.user)) if unread else past


def _variations(public):
    """Yields each history alone, among real prompts, cut down to half, a few threads or a few messages, and with other
    embedders."""
    generator = random.Random(0)
    users = examples.histories()
    asked = [each for each in (*examples.requests(), *examples.in_fields()) if each.request_kinds]
    pastes = [piece.text for each in examples.messages() for piece in each.pieces if piece.label == "paste"]
    for number, user in enumerate(users):
        requests = _Requests(user["language"], asked, pastes, public, generator)
        usual, other = "default", ("multilingual", "none", "words")[number % 3]
        if user["language"] != "en":
            usual, other = "multilingual", "default"
        yield Past(requests.added_to(user), usual)
        yield Past(requests.added_to(_with_empty_replies(user, generator)), other, 0.5)
        yield Past(requests.added_to(_crowded(user, public.prompt_threads, generator)), usual)
        half = _few_threads(user, generator, len(user["threads"]) // 2, len(user["requests"]))
        yield Past(requests.added_to(_crowded(half, public.prompt_threads, generator), few=True), usual)
        for small in range(SMALL_PASTS):
            part = _few_threads(user, generator, generator.choice((1, 2, 4, 8)), 4)
            part["requests"] += _of_strangers(users, user, generator)
            part = _with_empty_replies(part, generator) if small % 3 else part
            yield Past(requests.added_to(part, few=True), usual if small > 1 else other, 0.7)
        needed = _needed_messages(user)
        for newcomer in range(NEWCOMERS if needed["threads"] else 0):
            part = _few_threads(needed, generator, generator.choice((1, 1, 2, 3)), 3)
            part["requests"] += _of_strangers(users, user, generator)[:8] + requests.any_tasks(user, 6)
            part = _with_empty_replies(part, generator) if newcomer % 2 else part
            part = requests.asked_again(part) if newcomer % 3 == 0 else part
            yield Past(requests.added_to(part, few=True), usual if newcomer > 2 else other, 0.7)


def lives(public):
    """Yields Memora's users. A need there is a whole sentence."""
    generator = random.Random(0)
    asked = [each for each in examples.requests() if each.request_kinds == ("general",)]
    for user in public.lives:
        requests = [each | {"needs": [need["sentence"] for need in each["needs"]]} for each in user["requests"]]
        unrelated = [
            {"text": text}
            for text in (*generator.sample(public.commands, 15), *(e.text for e in generator.sample(asked, 10)))
        ]
        stale = {(each["value"], each["sentence"]) for request in user["requests"] for each in request["stale"]}
        yield Past(user | {"requests": requests + unrelated, "withdrawals": sorted(stale)}, "default", 2.0)


def with_changes(pairs):
    """Yields users who make some statements among others, and take some of them back, at once or later."""
    generator = random.Random(0)
    others = [each.text for each in examples.in_fields() if each.pieces[0].tells and "!" not in each.pieces[0].label]
    for count, embedder in [(1, "default"), (1, "default"), (3, "default"), (20, "default"), (10, "none")] * 40:
        chosen = generator.sample(pairs, count)
        at_once = chosen[: generator.randint(0, count // 4 + 1)]
        in_time = chosen[len(at_once) :]
        lasting = generator.sample(others, generator.randint(0, 2 * count))
        repeated = [generator.choice((text, text.lower(), f"{text.rstrip('.')}!")) for text in lasting[::3]]
        earlier = [[old.text, new.text] for old, new in at_once] + [[old.text] for old, _ in in_time]
        earlier += [[text] for text in lasting]
        later = [[new.text] for _, new in in_time] + [[text] for text in repeated]
        later += [generator.sample(others, 2) for _ in range(generator.randint(0, count))]
        said = generator.sample(earlier, len(earlier)) + generator.sample(later, len(later))
        threads = {
            f"t{day}": [
                {"role": "user", "text": text, "at": datetime(2025, 1, 1) + timedelta(days=day, minutes=minute)}
                for minute, text in enumerate(texts)
            ]
            for day, texts in enumerate(said)
        }
        yield Past({"threads": threads, "withdrawals": [(old.text, new.text) for old, new in chosen]}, embedder, 0.7)


class _Requests:
    """The requests that any user might make, whose needs follow from their kind."""

    def __init__(self, language, asked, pastes, public, generator):
        self._asked = [each for each in asked if each.language == language]
        self._pastes, self._public, self._generator = pastes, public, generator

    def added_to(self, user, *, few=False):
        generator, threads = self._generator, list(user["threads"].values())
        known = {quote for each in user["requests"] for quote in each["needs"] + each["helps"]}
        said = "\n".join(each["text"] for thread in threads for each in thread)
        prompts = [thread[0]["text"] for thread in self._public.prompt_threads if thread[0]["text"] not in said]
        unrelated = generator.sample(prompts, 2 if few else 10) + generator.sample(
            self._public.commands, 1 if few else 5
        )
        unrelated += self._of_kind("general", 3 if few else 6) + self._of_kind("pleasantry", 1 if few else 2)
        last = [each["text"] for each in max(threads, key=lambda thread: thread[-1]["at"])]
        day = generator.choice(threads)[0]["at"][:10]
        next_day = datetime.fromisoformat(day) + timedelta(days=1, hours=12)
        that_day = [each["text"] for thread in threads for each in thread if each["at"].startswith(day)]
        silent = datetime.fromisoformat(max(each["at"] for thread in threads for each in thread)) + timedelta(days=40)
        answered = [pair for thread in threads for pair in [thread[:2]] if _is_question_and_answer(pair)]
        needy = [each for each in user["requests"] if each["needs"] and not each["before"]]
        more = [
            *(self._beside_a_paste(each) for each in generator.sample(needy, min(len(needy), 1 if few else 4))),
            *({"text": text} for text in unrelated),
            *({"text": text, "messages": last[-4:], "helps": last[-8:]} for text in self._of_kind("resume", 1)),
            *({"text": text, "needs": user["profile"], "helps": sorted(known)} for text in self._of_kind("self", 1)),
            {"text": generator.choice(ABOUT_A_DAY).format(datetime.fromisoformat(day)), "messages": that_day},
            generator.choice(
                [
                    {"text": generator.choice(ABOUT_A_DAY).format(silent)},
                    {"text": generator.choice(ABOUT_YESTERDAY), "at": silent},
                    {"text": generator.choice(ABOUT_YESTERDAY), "at": next_day, "messages": that_day},
                ]
            ),
            *self._by_their_words(user, 2 if few else 5),
            *(
                {"text": one["text"], "helps": [two["text"]]}
                for one, two in generator.sample(answered, min(len(answered), 2))
            ),
        ]
        return user | {"requests": user["requests"] + more}

    def asked_again(self, user):
        """Adds one-off tasks that got no answer, and requests that are the same or nearly so."""
        threads, requests = dict(user["threads"]), list(user["requests"])
        at = min(thread[0]["at"] for thread in threads.values())
        for number, text in enumerate(self._of_kind("general", 3) + self._of_kind("task", 1)):
            threads[f"once{number}"] = [{"role": "user", "text": text, "at": at}]
            words = text.split()
            again = " ".join(words[: max(len(words) - self._generator.randint(0, 2), 2)])
            requests.append(_needless(again, user))
        return user | {"threads": threads, "requests": requests}

    def any_tasks(self, user, count):
        """Returns tasks from any field, on which a message or two will hardly ever bear."""
        return [_needless(text, user) for text in self._of_kind("task", count)]

    def _beside_a_paste(self, request):
        paste = "\n".join(self._generator.sample(self._pastes, self._generator.randint(2, 6)))
        return request | {"text": "\n\n".join(self._generator.sample([request["text"], paste], 2))}

    def _by_their_words(self, user, count):
        """Asks for things by two words that stand together in them, and in nothing else."""
        texts = [each["text"] for thread in (user["facts"], *user["threads"].values()) for each in thread]
        said = "\n".join(texts).casefold()
        for text in self._generator.sample(texts, min(count, len(texts))):
            pairs = [pair for pair in re.findall(r"\b\w{4,} \w{4,}\b", text) if len(terms(pair)) == 2]
            if pairs := [pair for pair in pairs if said.count(pair.casefold()) == 1]:
                pair = self._generator.choice(pairs)
                yield {"text": self._generator.choice(BY_WORDS).format(pair), "needs": [pair]}

    def _of_kind(self, kind, count):
        asked = [each for each in self._asked if each.request_kinds == (kind,)]
        return [each.text for each in self._generator.sample(asked, min(count, len(asked)))]


def _needless(text, user):
    return {"text": text, "at": user["requests"][-1]["at"], "needs": [], "helps": [], "before": []}


def _is_question_and_answer(messages):
    if [each["role"] for each in messages] != ["user", "assistant"] or messages[1]["text"] in _EMPTY_REPLIES:
        return False
    return messages[0]["text"].endswith("?") and len(messages[0]["text"]) < 100


def _crowded(user, prompt_threads, generator):
    """Adds real one-off prompts between the user's own threads."""
    days = [datetime.fromisoformat(thread[0]["at"]) for thread in user["threads"].values() if thread]
    added = {}
    for number, thread in enumerate(generator.sample(prompt_threads, PROMPTS_PER_CROWD)):
        at = generator.choice(days) - timedelta(hours=1, minutes=2 * number)
        added[f"p{number}"] = [each | {"at": (at + timedelta(minutes=n)).isoformat()} for n, each in enumerate(thread)]
    return user | {"threads": user["threads"] | added}


def _of_strangers(users, user, generator):
    """Returns other people's requests, on which a few threads of this user's will hardly ever bear."""
    strangers = (each for each in users if each is not user and each["language"] == user["language"])
    requests = [each for stranger in strangers for each in stranger["requests"] if not each["before"]]
    chosen = generator.sample(requests, min(len(requests), 14))
    return [each | {"at": user["requests"][-1]["at"], "needs": [], "helps": []} for each in chosen]


def _with_empty_replies(user, generator):
    """Adds replies that tell nothing: acknowledgements, and earlier askings of its requests that got no answer."""

    def replied(thread):
        for message, following in pairwise([*thread, {"role": "user"}]):
            yield message
            if message["role"] == following["role"] == "user" and not message["name"]:
                yield message | {"role": "assistant", "text": generator.choice(ACKNOWLEDGEMENTS)}

    threads = {name: list(replied(thread)) for name, thread in user["threads"].items()}
    for number, request in enumerate(generator.sample(user["requests"], len(user["requests"]) // 4)):
        at = (datetime.fromisoformat(request["at"]) - timedelta(hours=12, minutes=number)).isoformat()
        said = {"user": request["text"], "assistant": generator.choice(APOLOGIES)}
        threads[f"asked{number}"] = [{"role": role, "text": text, "at": at} for role, text in said.items()]
    return user | {"threads": threads}


def _by_likeness(user):
    """Keeps the needs whose message shares a word with the request, if few others have that word.

    A request for a whole conversation is left out, as nothing shows that it is one.
    """
    said = [each["text"] for thread in user["threads"].values() for each in thread]
    keywords = [{term for term in terms(text) if len(term) > 4} for text in said]
    counts = Counter(term for each in keywords for term in each)

    def alike(request):
        rare = {term for term in terms(request["text"]) if counts[term] <= 3}
        found = "\n".join(text for text, each in zip(said, keywords, strict=True) if each & rare)
        return request | {
            key: [quote for quote in request.get(key, ()) if quote in found] for key in ("needs", "helps")
        }

    return user | {"requests": [alike(each) for each in user["requests"] if "messages" not in each]}


def _needed_messages(user):
    """Keeps only the user's messages that some request needs, each in a thread of its own."""
    needs = {quote for each in user["requests"] for quote in each["needs"]}
    said = (each for thread in user["threads"].values() for each in thread if each["role"] == "user")
    needed = (each for each in said if any(quote in each["text"] for quote in needs))
    return user | {"threads": {f"t{number}": [each] for number, each in enumerate(needed)}, "facts": []}


def _few_threads(user, generator, count, unserved):
    """Keeps `count` threads, and up to `unserved` of the requests that then need nothing."""
    spoken = [name for name, thread in user["threads"].items() if thread]
    kept = generator.sample(spoken, min(max(count, 1), len(spoken)))
    threads = {name: thread for name, thread in user["threads"].items() if name in kept}
    facts = generator.sample(user["facts"], min(len(user["facts"]), len(kept)))
    said = "\n".join(each["text"] for each in (*facts, *(each for thread in threads.values() for each in thread)))
    served = [each for each in user["requests"] if any(quote in said for quote in each["needs"])]
    others = [each for each in user["requests"] if each not in served]
    requests = served[: 3 * unserved] + generator.sample(others, min(len(others), unserved))
    return user | {"threads": threads, "facts": facts, "requests": requests}
