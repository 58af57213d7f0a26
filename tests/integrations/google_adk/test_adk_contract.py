from adk_driver import GoogleADK, GoogleADKWithSessions
from retentive.testing import AdapterContract, FaultContract, StreamingContract, TransparencyContract


class TestPlugin(AdapterContract, FaultContract):
    driver = GoogleADK


class TestPluginWithSessions(TransparencyContract, StreamingContract):
    driver = GoogleADKWithSessions
    setups = ("structured", "approval", "handoff", "edit_before", "edit_after")
    handoff_order = 'call transfer_to_agent {"agent_name": "helper"}'
