"""Writing traces as runs happen."""
