"""Conversations as trees of messages, in which nothing is ever overwritten."""
