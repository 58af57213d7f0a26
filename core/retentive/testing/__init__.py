"""Tests an adapter against the contract that Retentive's own adapters keep. It needs the `testing` extra."""

from retentive.errors import needs_extra

with needs_extra("testing"):
    import pytest

    # pytest explains a failed assert only in modules that it was told of before their import.
    pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in ("contract", "signed_reasoning", "streaming")))

from retentive.testing.contract import AdapterContract
from retentive.testing.driver import PNG, PNG_URL, SYSTEM, Driver, StreamingDriver, look_up
from retentive.testing.provider import ScriptedProvider
from retentive.testing.script import Refusal
from retentive.testing.signed_reasoning import SignedReasoningContract
from retentive.testing.streaming import StreamingContract

__all__ = [
    "PNG",
    "PNG_URL",
    "SYSTEM",
    "AdapterContract",
    "Driver",
    "Refusal",
    "ScriptedProvider",
    "SignedReasoningContract",
    "StreamingContract",
    "StreamingDriver",
    "look_up",
]
