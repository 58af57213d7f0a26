"""Finding what was stored: embedders, keywords, each user's index, and the ranker."""
