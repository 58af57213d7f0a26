"""Retentive for Google's Agent Development Kit."""

from retentive.adapters import needs_extra

with needs_extra("google-adk"):
    from retentive_integrations.google_adk.events import session_thread
    from retentive_integrations.google_adk.memory_service import RetentiveMemoryService
    from retentive_integrations.google_adk.plugin import RetentivePlugin
    from retentive_integrations.google_adk.session_service import RetentiveSessionService

__all__ = ["RetentiveMemoryService", "RetentivePlugin", "RetentiveSessionService", "session_thread"]
