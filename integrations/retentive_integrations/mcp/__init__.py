"""The `retentive-mcp` server."""
