"""Adapters between Retentive and agent frameworks. Each needs its extra, and none is imported here."""
