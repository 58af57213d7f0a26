"""Reading a tool call and its output once, for digests, previews and traces: command, files, exit code and verdict."""
