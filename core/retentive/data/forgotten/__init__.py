"""Keeping what was forgotten or corrected out of the store."""
