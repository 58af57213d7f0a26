"""Writing a coding agent's session as Claude Code logs it."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from uuid import uuid4

_SECONDS = count()


class Log:
    """A log that grows. Each method adds to it, and returns it."""

    def __init__(self, folder, cwd):
        self.session, self.cwd = str(uuid4()), str(cwd)
        self.path, self._last = folder / f"{self.session}.jsonl", None
        folder.mkdir(parents=True, exist_ok=True)

    def asks(self, text):
        return self._line("user", text)

    def answers(self, text):
        return self._line("assistant", [{"type": "text", "text": text}])

    def runs(self, command, output="", *, fails=False):
        return self.calls("Bash", {"command": command}, f"Exit code 1\n{output}" if fails else output, fails=fails)

    def edits(self, file, old="a", new="b"):
        return self.calls("Edit", {"file_path": f"{self.cwd}/{file}", "old_string": old, "new_string": new}, "Updated")

    def calls(self, tool, arguments, output, *, fails=False):
        id = f"toolu_{uuid4().hex}"
        self._line("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
        return self._line("user", [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": fails}])

    def event(self, name, **fields):
        """Returns what a hook is told of an event of this session."""
        place = {"session_id": self.session, "cwd": self.cwd, "transcript_path": str(self.path)}
        return place | {"hook_event_name": name, **fields}

    def _line(self, role, content):
        at, id = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(seconds=next(_SECONDS)), str(uuid4())
        line = {"type": role, "uuid": id, "parentUuid": self._last, "sessionId": self.session, "cwd": self.cwd}
        with self.path.open("a") as file:
            print(
                json.dumps(line | {"timestamp": at.isoformat(), "message": {"role": role, "content": content}}),
                file=file,
            )
        self._last = id
        return self
