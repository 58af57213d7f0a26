"""Data in and out: documents, chat logs, exports and tables."""
