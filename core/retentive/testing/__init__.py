"""Tests an adapter against the contract that Retentive's own adapters keep. It needs the `testing` extra."""

from retentive.errors import needs_extra

with needs_extra("testing"):
    import pytest

    # pytest explains a failed assert only in modules that it was told of before their import.
    pytest.register_assert_rewrite(
        *(f"{__name__}.{name}" for name in ("contract", "faults", "signed_reasoning", "streaming", "transparency"))
    )

from retentive.testing.contract import AdapterContract
from retentive.testing.driver import (
    PNG,
    PNG_URL,
    SETUPS,
    SYSTEM,
    Driver,
    Medium,
    StreamingDriver,
    TransparentDriver,
    look_up,
)
from retentive.testing.faults import FaultContract
from retentive.testing.provider import ScriptedProvider
from retentive.testing.script import Refusal
from retentive.testing.signed_reasoning import SignedReasoningContract
from retentive.testing.streaming import StreamingContract
from retentive.testing.transparency import TransparencyContract

__all__ = [
    "PNG",
    "PNG_URL",
    "SETUPS",
    "SYSTEM",
    "AdapterContract",
    "Driver",
    "FaultContract",
    "Medium",
    "Refusal",
    "ScriptedProvider",
    "SignedReasoningContract",
    "StreamingContract",
    "StreamingDriver",
    "TransparencyContract",
    "TransparentDriver",
    "look_up",
]
