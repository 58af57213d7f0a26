"""The interface for writing an adapter. With `retentive` itself, it is all that one needs: see docs/adapters.md."""

from typing import TYPE_CHECKING

from retentive.lazy import lazy_names

if TYPE_CHECKING:
    from retentive.adapters.address import Address, address_of, reopen
    from retentive.adapters.app_memories import AppMemories
    from retentive.adapters.base import (
        INCOGNITO,
        AdapterBase,
        Options,
        ToolOptions,
        api_keys,
        as_memory,
        capped_result,
        framed_data,
        load_embedder,
        names_in_choice,
        open_run,
        recalled_hits,
        run_tenant,
        run_user,
        served_tools,
        tool_context,
    )
    from retentive.adapters.call_outcomes import FailureWatch, ToolTimer
    from retentive.adapters.edits import Edits
    from retentive.adapters.framework_messages import (
        awaited_results,
        edits_between,
        originals,
        with_call_ids,
        with_inline_system,
    )
    from retentive.adapters.framework_state import Checkpoints, file_tree, forget_last_message, key_value_store
    from retentive.adapters.payloads import packed, payload_text, unpacked
    from retentive.adapters.private_names import require_private_names
    from retentive.adapters.sessions import Sessions, SessionState, StoredSession
    from retentive.coding.session import CodingSession
    from retentive.command_line import run_command
    from retentive.concurrency import in_thread
    from retentive.context.window.previews import mark_of
    from retentive.context.window.scaffolding import BRIDGE, is_summary, without_advice
    from retentive.conversation.new_messages import HistoryMode
    from retentive.data.api_keys import ApiKey, ApiKeys
    from retentive.data.checkpoints.threads import CheckpointThread, Saved, Write
    from retentive.data.checkpoints.values import Codec
    from retentive.data.file_tree import FileTree
    from retentive.data.key_value import Change, KeyValueItem, KeyValueStore, Namespace
    from retentive.data.threads.entries import sub_thread
    from retentive.errors import needs_extra
    from retentive.storage.ids import derived_id
    from retentive.tools.needed import Need
    from retentive.tools.replies import RESULT_TOKENS, Reply
    from retentive.tools.schema import strict_ready
    from retentive.types.content import read_blocks
    from retentive.types.limits import one_of
    from retentive.types.openai_message import HIDDEN_REASONING, read_content
    from retentive.types.plain import as_text, jsonable
    from retentive.workspace.repository import project_of
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "adapters.address": ["Address", "address_of", "reopen"],
            "adapters.app_memories": ["AppMemories"],
            "adapters.base": [
                "INCOGNITO",
                "AdapterBase",
                "Options",
                "ToolOptions",
                "api_keys",
                "as_memory",
                "capped_result",
                "framed_data",
                "load_embedder",
                "names_in_choice",
                "open_run",
                "recalled_hits",
                "run_tenant",
                "run_user",
                "served_tools",
                "tool_context",
            ],
            "adapters.call_outcomes": ["FailureWatch", "ToolTimer"],
            "adapters.edits": ["Edits"],
            "adapters.framework_messages": [
                "awaited_results",
                "edits_between",
                "originals",
                "with_call_ids",
                "with_inline_system",
            ],
            "adapters.framework_state": ["Checkpoints", "file_tree", "forget_last_message", "key_value_store"],
            "adapters.payloads": ["packed", "payload_text", "unpacked"],
            "adapters.private_names": ["require_private_names"],
            "adapters.sessions": ["Sessions", "SessionState", "StoredSession"],
            "coding.session": ["CodingSession"],
            "command_line": ["run_command"],
            "concurrency": ["in_thread"],
            "context.window.previews": ["mark_of"],
            "context.window.scaffolding": ["BRIDGE", "is_summary", "without_advice"],
            "conversation.new_messages": ["HistoryMode"],
            "data.api_keys": ["ApiKey", "ApiKeys"],
            "data.checkpoints.threads": ["CheckpointThread", "Saved", "Write"],
            "data.checkpoints.values": ["Codec"],
            "data.file_tree": ["FileTree"],
            "data.key_value": ["Change", "KeyValueItem", "KeyValueStore", "Namespace"],
            "data.threads.entries": ["sub_thread"],
            "errors": ["needs_extra"],
            "storage.ids": ["derived_id"],
            "tools.needed": ["Need"],
            "tools.replies": ["RESULT_TOKENS", "Reply"],
            "tools.schema": ["strict_ready"],
            "types.content": ["read_blocks"],
            "types.limits": ["one_of"],
            "types.openai_message": ["HIDDEN_REASONING", "read_content"],
            "types.plain": ["as_text", "jsonable"],
            "workspace.repository": ["project_of"],
        },
    )

__all__ = [
    "BRIDGE",
    "HIDDEN_REASONING",
    "INCOGNITO",
    "RESULT_TOKENS",
    "AdapterBase",
    "Address",
    "ApiKey",
    "ApiKeys",
    "AppMemories",
    "Change",
    "CheckpointThread",
    "Checkpoints",
    "Codec",
    "CodingSession",
    "Edits",
    "FailureWatch",
    "FileTree",
    "HistoryMode",
    "KeyValueItem",
    "KeyValueStore",
    "Namespace",
    "Need",
    "Options",
    "Reply",
    "Saved",
    "SessionState",
    "Sessions",
    "StoredSession",
    "ToolOptions",
    "ToolTimer",
    "Write",
    "address_of",
    "api_keys",
    "as_memory",
    "as_text",
    "awaited_results",
    "capped_result",
    "derived_id",
    "edits_between",
    "file_tree",
    "forget_last_message",
    "framed_data",
    "in_thread",
    "is_summary",
    "jsonable",
    "key_value_store",
    "load_embedder",
    "mark_of",
    "names_in_choice",
    "needs_extra",
    "one_of",
    "open_run",
    "originals",
    "packed",
    "payload_text",
    "project_of",
    "read_blocks",
    "read_content",
    "recalled_hits",
    "reopen",
    "require_private_names",
    "run_command",
    "run_tenant",
    "run_user",
    "served_tools",
    "strict_ready",
    "sub_thread",
    "tool_context",
    "unpacked",
    "with_call_ids",
    "with_inline_system",
    "without_advice",
]
