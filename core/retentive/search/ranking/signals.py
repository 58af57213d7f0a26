"""Everything that moves a row up or down. Each signal gives a number for every candidate; `weights` prices it."""

from collections.abc import Callable

import numpy as np

from retentive.search.indexing import traits
from retentive.search.ranking.candidates import Candidates
from retentive.search.ranking.matching import Values
from retentive.storage.labels import Label
from retentive.storage.owners import is_shared

Signal = Callable[[Candidates], Values | float]
SIGNALS: dict[str, Signal] = {}


def signal(function: Signal) -> Signal:
    """Registers a function as a ranking signal, under its own name."""
    SIGNALS[function.__name__] = function
    return function


@signal
def meaning(c: Candidates) -> Values:
    """Scores how close the row's meaning is to the query's."""
    return c.meaning[c.slots]


@signal
def wording(c: Candidates) -> Values:
    """Scores how well the row's keywords match the query's."""
    return c.match.wording[c.slots]


@signal
def previous_meaning(c: Candidates) -> Values:
    """Scores the previous turn's meaning.

    A reply such as "yes, last spring" means something only after the turn that it answers.
    """
    return c.meaning[c.before]


@signal
def next_meaning(c: Candidates) -> Values:
    return c.meaning[c.after]


@signal
def earlier_meaning(c: Candidates) -> Values:
    return c.meaning[c.two_before]


@signal
def later_meaning(c: Candidates) -> Values:
    return c.meaning[c.two_after]


@signal
def earlier_wording(c: Candidates) -> Values:
    return c.match.wording[c.two_before]


@signal
def question_before(c: Candidates) -> Values:
    """Scores a message whose previous turn asks about the query's subject."""
    asks = c.index.traits[c.before] & traits.QUESTION > 0
    return np.where(asks & c.is_message, c.match.wording[c.before] + 0.5 * c.meaning[c.before], 0)


@signal
def keywords_with_previous(c: Candidates) -> Values:
    return c.share_with_previous


@signal
def keywords_nearby(c: Candidates) -> Values:
    """Scores the share of the query's keywords found within two turns, for a subject that is spread over several."""
    return c.share_nearby


@signal
def thread_wording(c: Candidates) -> Values:
    """Scores how much the whole thread dwells on the keywords."""
    match, threads = c.match, c.index.thread
    wanted, back = np.unique(threads[c.slots], return_inverse=True)
    column = np.full(c.index.thread_count, len(wanted))
    column[wanted] = np.arange(len(wanted))
    shape = (len(match.shares), len(wanted) + 1)
    cells = match.keyword * shape[1] + column[threads[match.slot]]
    counts = np.bincount(cells, match.count, shape[0] * shape[1]).reshape(shape)
    return np.where(c.is_message, (match.shares @ (counts / (counts + 1.2)))[back], 0.6 * c.share)


@signal
def speaker_named(c: Candidates) -> Values | float:
    return sum(c.named, start=0.0)


@signal
def speaker_named_first(c: Candidates) -> Values | float:
    """Marks what the first-named speaker said. In "what did Ada tell Bob?", Ada is the one who spoke."""
    return c.named[0] if c.named else 0.0


@signal
def in_period(c: Candidates) -> Values:
    return c.during


@signal
def near_period(c: Candidates) -> Values:
    """Marks rows from the query's period or soon after it, since people tell of a day in the week after."""
    return c.during_or_soon_after


@signal
def tells_when(c: Candidates) -> Values | float:
    return c.has(traits.TIME_WORD) if c.query.wants_time else 0.0


@signal
def tells_a_name(c: Candidates) -> Values | float:
    return names(c) if c.query.wants_name else 0.0


@signal
def tells_a_number(c: Candidates) -> Values | float:
    return c.has(traits.NUMBER) if c.query.wants_number else 0.0


@signal
def names(c: Candidates) -> Values:
    return 0.5 * c.has(traits.NAME) + 0.5 * c.has(traits.NAMES)


@signal
def first_person(c: Candidates) -> Values:
    return 0.5 * c.has(traits.FIRST_PERSON) + 0.5 * c.has(traits.VERY_PERSONAL)


@signal
def time_word(c: Candidates) -> Values:
    return c.has(traits.TIME_WORD)


@signal
def ends_in_question(c: Candidates) -> Values:
    return c.has(traits.ENDS_IN_QUESTION)


@signal
def new_words(c: Candidates) -> Values:
    """Scores the words that a turn is the first to use, since such a turn tends to bring news."""
    return np.where(c.is_message, np.log1p(np.minimum(c.index.novelty[c.slots], 8)), 1.0)


@signal
def identifier(c: Candidates) -> Values | float:
    return c.identifiers


@signal
def only_time(c: Candidates) -> Values | float:
    """Ranks a period's conversation in order, for a query that names nothing but a time."""
    if not c.query.only_time:
        return 0.0
    return c.during * (2 - np.lexsort((c.slots, c.index.at[c.slots])).argsort() / len(c.slots))


@signal
def remembered(c: Candidates) -> Values:
    """Lifts a remembered fact above chat, in step with how well it matches."""
    return c.labelled(Label.FACT) * np.maximum(c.match.cosine[c.slots] + 0.5 * c.share - 0.2, 0)


@signal
def archived(c: Candidates) -> Values | float:
    return c.labelled(Label.tier("archive"))


@signal
def digest(c: Candidates) -> Values | float:
    """Marks a thread's summaries, which repeat its messages and are a worse answer than they are."""
    return c.labelled(Label.SUMMARY) * (1 + 3 * c.share)


@signal
def bare_call(c: Candidates) -> Values | float:
    """Marks a call with no words beside it. It sits next to the question, but its result is what informs."""
    return c.labelled(Label.BARE_CALL)


@signal
def said_by_user(c: Candidates) -> Values | float:
    """Marks the user's own messages when the query is about "me"."""
    return c.labelled(Label.USER) if c.query.about_me else 0.0


@signal
def same_question(c: Candidates) -> Values | float:
    return c.echo(c.slots) if c.query.asks else 0.0


@signal
def answers_same_question(c: Candidates) -> Values | float:
    """Scores the answer to an earlier asking of the query.

    Tool calls may lie between a question and its answer, so this looks further back than the neighbours do.
    """
    if not c.query.asks:
        return 0.0
    # An answer that repeats the question's words is found by them already.
    answers = c.labelled(Label.ANSWER) * ~c.has(traits.NON_ANSWER) * (1 - c.share)
    return c.echo(c.index.request[c.slots]) * answers


@signal
def non_answer(c: Candidates) -> Values:
    """Marks answers such as "I don't know your address", which match well and tell nothing."""
    return c.labelled(Label.ANSWER) * c.has(traits.NON_ANSWER) * (1 + 2 * c.share_with_previous)


@signal
def shared(c: Candidates) -> float:
    """Marks shared rows, so that what is true of this user beats what is true of everyone."""
    return float(is_shared(c.index.rows[c.slots[0]].owner))
