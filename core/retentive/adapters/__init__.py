"""The interface for writing an adapter."""
