"""Statements: the sentences in which users tell something of themselves. They are derived, and can be rebuilt."""
