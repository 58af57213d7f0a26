"""Files in and out: documents, chat logs, and whole stores."""
