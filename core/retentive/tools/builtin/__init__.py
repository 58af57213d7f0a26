"""The memory tools that Retentive offers to agents."""
