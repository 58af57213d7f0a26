"""What a model is shown: token counts, recalled context, and a thread's window."""
