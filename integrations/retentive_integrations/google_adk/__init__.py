"""Retentive for Google's Agent Development Kit."""

from retentive.adapters import needs_extra, require_private_names

with needs_extra("google-adk"):
    require_private_names(
        "google-adk",
        "google.adk",
        "agents.invocation_context:InvocationContext._parent_invocation_id",
        "events._rewind_events:get_active_events",
        "flows.llm_flows.context._contents:_get_contents",
        "flows.llm_flows.context._contents:_get_current_turn_contents",
        "flows.llm_flows.context._contents:_should_include_event_in_context",
        "sessions._session_util:extract_json_safe_state_delta",
        "tools.base_tool:BaseTool._get_declaration",
    )
    from retentive_integrations.google_adk.events import session_thread
    from retentive_integrations.google_adk.memory_service import RetentiveMemoryService
    from retentive_integrations.google_adk.plugin import RetentivePlugin
    from retentive_integrations.google_adk.session_service import RetentiveSessionService

__all__ = ["RetentiveMemoryService", "RetentivePlugin", "RetentiveSessionService", "session_thread"]
