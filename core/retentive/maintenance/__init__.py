"""Looking after a store: erasure, retention, health checks and the schedule of background work."""
