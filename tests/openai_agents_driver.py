"""An agent of the OpenAI Agents SDK, on its real client, as a `retentive.testing.TransparentDriver`."""

from contextlib import aclosing

from pydantic import BaseModel

from retentive.testing import PNG, SYSTEM, Medium, look_up


class Answer(BaseModel):
    answer: str


class OpenAIAgents:
    """Uses the Responses API and a `RetentiveSession`."""

    uses_session, uses_responses = True, True

    def __init__(self, memory, url, setup=None, **options):
        import agents
        from agents.run_config import ModelInputData
        from openai import AsyncOpenAI

        from retentive_integrations.openai_agents import RetentiveRunner

        agents.set_tracing_disabled(True)
        kind = agents.OpenAIResponsesModel if self.uses_responses else agents.OpenAIChatCompletionsModel
        model = kind("gpt-4o", AsyncOpenAI(base_url=url, api_key="none", max_retries=0))
        self.memory, self.sessions, self.config = memory, {}, agents.RunConfig()
        self.runner = RetentiveRunner(memory, **options) if memory else agents.Runner
        tool = agents.function_tool(look_up, strict_mode=False, needs_approval=setup == "approval")
        self.agent = agents.Agent("clerk", instructions=SYSTEM, model=model, tools=[tool])

        def edit(data):
            example = [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "4"}]
            return ModelInputData([*example, *data.model_data.input], data.model_data.instructions)

        match setup:
            case "reasoning":
                self.agent.model_settings = agents.ModelSettings(response_include=["reasoning.encrypted_content"])
            case "structured":
                self.agent.output_type = Answer
            case "retry":
                backoff = {"initial_delay": 0, "jitter": False}
                retry = agents.ModelRetrySettings(max_retries=1, backoff=backoff, policy=lambda context: True)
                self.agent.model_settings = agents.ModelSettings(retry=retry)
            case "handoff":
                self.agent.handoffs = [agents.Agent("helper", instructions="Count.", model=model)]
            case "edit_before":
                self.config.call_model_input_filter = edit

    def options(self, thread, user=None):
        from agents import SQLiteSession

        from retentive_integrations.openai_agents import RetentiveSession

        if not self.memory:
            self.sessions[thread] = self.sessions.get(thread) or SQLiteSession(thread)
            return {"run_config": self.config, "session": self.sessions[thread]}
        if self.uses_session:
            return {"run_config": self.config, "session": RetentiveSession(self.memory.bind(user=user), thread)}
        return {"run_config": self.config, "thread": thread, "context": {"user_id": user}}

    async def say(self, text, thread, user=None, image=False):
        await self.turn(self.request([Medium("image/png", PNG)], text) if image else text, thread, user)

    async def show(self, media, text, thread):
        await self.turn(self.request(media, text), thread)

    def request(self, media, text):
        def part(medium):
            url = f"data:{medium.media_type};base64,{medium.base64}"
            if medium.media_type == "image/png":
                return {"type": "input_image", "image_url": url, "detail": "auto"}
            return {"type": "input_file", "file_data": url, "filename": "a"}

        return [{"role": "user", "content": [*map(part, media), {"type": "input_text", "text": text}]}]

    async def turn(self, request, thread, user=None):
        result = await self.runner.run(self.agent, request, **self.options(thread, user))
        while result.interruptions:
            state = result.to_state()
            for interruption in result.interruptions:
                state.approve(interruption)
            result = await self.runner.run(self.agent, state, **self.options(thread, user))
        return result

    async def stream(self, text, thread):
        result = self.runner.run_streamed(self.agent, text, **self.options(thread))
        async with aclosing(result.stream_events()) as events:
            async for event in events:
                if event.type == "raw_response_event":
                    yield event


class OpenAIAgentsWithoutSession(OpenAIAgents):
    """Uses Chat Completions, and names the thread and the user in each run."""

    uses_session, uses_responses = False, False
