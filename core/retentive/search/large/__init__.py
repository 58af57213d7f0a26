"""Searching a partition that is too large to hold in memory."""
