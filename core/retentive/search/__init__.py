"""Finding what was stored: reading a query, matching it against a user's rows, and ranking them."""
