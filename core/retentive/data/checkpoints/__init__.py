"""A graph's saved states. They are stored verbatim, apart from all that search and tools can reach."""
