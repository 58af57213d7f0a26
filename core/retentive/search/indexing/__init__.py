"""Preparing text for search as it is written: passages, keywords, traits and vectors."""
