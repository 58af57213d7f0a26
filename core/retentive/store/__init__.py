"""Rows in, rows out: LanceDB, the journal in front of it, and the resident partitions above."""
