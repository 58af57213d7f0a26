"""Using the application's own model, if it has one to spare: for summaries, and to distil facts from a thread."""
