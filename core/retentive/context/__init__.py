"""What a model is shown: recalled memories, and a thread fitted to a token budget."""
