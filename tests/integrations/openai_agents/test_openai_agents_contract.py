from openai_agents_driver import OpenAIAgents, OpenAIAgentsWithoutSession
from retentive.testing import AdapterContract, FaultContract, StreamingContract, TransparencyContract


class TestWithSession(AdapterContract, FaultContract, TransparencyContract, StreamingContract):
    driver, setups = OpenAIAgents, ("reasoning", "structured", "retry", "approval", "handoff", "edit_before")
    media_types = ("image/png", "application/pdf")
    handoff_order = "call transfer_to_helper {}"


class TestWithoutSession(TestWithSession):
    driver, setups = OpenAIAgentsWithoutSession, ("approval", "handoff", "edit_before")
