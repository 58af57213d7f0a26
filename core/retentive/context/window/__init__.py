"""Fitting a thread to a token budget, with summaries and previews in place of what does not fit."""
