"""What an agent did and how it went: traces, tool statistics and lessons."""
