"""An ADK agent on the real Gemini client, as a `retentive.testing.TransparentDriver`."""

from contextlib import aclosing

from pydantic import BaseModel

from retentive.testing import PNG, SYSTEM, Medium, look_up


class Answer(BaseModel):
    answer: str


def gemini(url):
    from google.adk.models import Gemini
    from google.genai import Client

    return Gemini(model="gemini-3-flash", client=Client(api_key="none", vertexai=False, http_options={"base_url": url}))


def by_session(app, session):
    return session


class GoogleADK:
    """The plugin, on ADK's own sessions."""

    stores_sessions = False

    def __init__(self, memory, url, setup=None, **options):
        from google.adk import Agent, Runner
        from google.adk.apps import App
        from google.adk.plugins import BasePlugin
        from google.adk.sessions import InMemorySessionService
        from google.adk.tools import FunctionTool
        from google.genai import types

        from retentive_integrations.google_adk import RetentivePlugin, RetentiveSessionService

        class Edit(BasePlugin):
            async def before_model_callback(self, *, callback_context, llm_request):
                llm_request.contents[:0] = [types.UserContent("2+2"), types.ModelContent("4")]

        def only_the_prompt(callback_context, llm_request):
            llm_request.config.system_instruction = SYSTEM  # ADK adds the agent's name

        model, settings = gemini(url), {"tools": [look_up], "before_model_callback": only_the_prompt}
        plugins = [RetentivePlugin(memory, thread=by_session, **options)] if memory else []
        match setup:
            case "structured":
                settings["output_schema"] = Answer
            case "approval":
                settings["tools"] = [FunctionTool(look_up, require_confirmation=True)]
            case "edit_before" | "edit_after":
                plugins.insert(len(plugins) if setup == "edit_after" else 0, Edit("edit"))
            case "handoff":
                settings["sub_agents"] = [Agent(name="helper", model=model, instruction="Count.")]
        stored = memory and self.stores_sessions
        self.runner = Runner(
            app=App(name="shop", root_agent=Agent(name="clerk", model=model, **settings), plugins=plugins),
            session_service=RetentiveSessionService(memory, thread=by_session) if stored else InMemorySessionService(),
            auto_create_session=True,
        )
        self.user = memory.user if memory else "ada"

    async def say(self, text, thread, user=None, image=False):
        await self.show([Medium("image/png", PNG)] * image, text, thread, user)

    async def show(self, media, text, thread, user=None):
        from google.genai import types

        parts = [*(types.Part.from_bytes(data=each.data, mime_type=each.media_type) for each in media), text]
        while parts:
            events = [event async for event in self.events(parts, thread, user)]
            calls = [call for event in events for call in event.get_function_calls()]
            parts = [
                types.Part(function_response={"id": call.id, "name": call.name, "response": {"confirmed": True}})
                for call in calls
                if call.name == "adk_request_confirmation"
            ]

    async def stream(self, text, thread):
        from google.adk.agents.run_config import RunConfig, StreamingMode

        async with aclosing(self.events([text], thread, config=RunConfig(streaming_mode=StreamingMode.SSE))) as events:
            async for event in events:
                yield event

    def events(self, parts, thread, user=None, config=None):
        from google.genai import types

        message = types.UserContent(parts)
        return self.runner.run_async(
            user_id=user or self.user, session_id=thread, new_message=message, run_config=config
        )


class GoogleADKWithSessions(GoogleADK):
    """The plugin and the session service."""

    stores_sessions = True
