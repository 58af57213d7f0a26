"""The kinds of thing that are stored: facts, threads, traces, checkpoints and key-value items."""
