"""Memory for coding agents, which keep their own history and can only be handed a few lines through hooks."""
