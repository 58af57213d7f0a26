"""Recall is one pipeline: sources offer candidates, one model scores them, and what is worth its tokens is packed."""
