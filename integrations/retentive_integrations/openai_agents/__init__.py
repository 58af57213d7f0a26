"""Retentive for the OpenAI Agents SDK."""

from retentive.adapters import needs_extra, require_private_names

with needs_extra("openai-agents"):
    require_private_names(
        "openai-agents",
        "agents",
        "memory.session:SessionABC._take_history_window",
        "memory.session:SessionABC._windowed_get_items",
        "run_state:RunState._current_agent",
        "run_state:RunState._context",
        "run_state:RunState._conversation_id",
        "run_state:RunState._previous_response_id",
        "run_state:RunState._auto_previous_response_id",
    )
    from retentive_integrations.openai_agents.runner import RetentiveRunner
    from retentive_integrations.openai_agents.session import RetentiveSession

__all__ = ["RetentiveRunner", "RetentiveSession"]
