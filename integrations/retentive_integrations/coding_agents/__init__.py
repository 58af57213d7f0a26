"""Memory for Claude Code and Codex, through their hooks. `retentive install` sets it up: see docs/coding-agents.md."""
