"""A thread as an application uses it, and one run of an agent on it."""
