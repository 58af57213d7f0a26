"""Learning from failed calls: their causes, the steps that got past them, and advice for the next time."""

from retentive.data.traces.lessons.grouping import Lesson

__all__ = ["Lesson"]  # the pickles of version 0.2 name it here
