"""Choosing which memories bear on a request, and writing them out for a model."""
