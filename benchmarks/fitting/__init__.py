"""The parts of fit_recall.py."""
