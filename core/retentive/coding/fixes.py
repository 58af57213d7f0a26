"""Finding the fix that worked before, for an error that a command printed or that the user pasted."""

from retentive.data.space import Space
from retentive.data.traces.entries import TraceCall, calls_in
from retentive.data.traces.lessons.advice import advice_from
from retentive.data.traces.lessons.error_patterns import masked_cause
from retentive.data.traces.recording.untraced import read_traces
from retentive.storage.labels import Label
from retentive.workspace.outputs import read_output

_FAILURES_BACK, _LINES_AT_EACH_END = 1000, 200
_SHORTEST_CAUSE = 12
"""A shorter one, such as "FAIL", is common to all failures."""


def fix_for(space: Space, text: str, cause: str = "") -> str | None:
    """Returns the project's latest fix for a failure whose cause is `cause`, or is found anywhere in the text.

    The text is searched, since a paste has words around the error, and Codex does not say that a command failed.
    """
    with read_traces(space) as partition:
        failed = partition.latest(TraceCall.TYPE, _FAILURES_BACK, Label.status("error"))
        # An entry's empty fields are not stored, so most rows need not be decoded.
        fixed = calls_in(row for row in failed if row.has(Label.project(space.project)) and '"fix":' in row.body)
    if not fixed:
        return None
    lines = read_output(text).lines
    del lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]
    searched = " ".join(" ".join(masked_cause(line.strip()) for line in lines).split())
    for entry in reversed(fixed):
        assert entry.failure
        pattern, fix = entry.failure.pattern, entry.failure.fix
        is_met = pattern == cause or (len(pattern) >= _SHORTEST_CAUSE and pattern.rstrip("…") in searched)
        if is_met and fix and (fix.steps or fix.changed):  # that a mere retry once worked is no advice
            with space.read() as partition:
                calls = calls_in(partition.get_many([fix.retry, *fix.steps]))
            if advice := advice_from(entry, {each.id: each for each in calls}):
                return advice
    return None
