"""Ordering the rows that match a query, by a weighted sum of signals."""
