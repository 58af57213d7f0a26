"""A small file of each format that is imported, written from its description or made with its library."""

import json

MAY = 1716197400  # 2024-05-20 09:30 UTC


def node(parent, role, said, recipient="all", at=MAY, **content):
    content = content or {"content_type": "text", "parts": [said]}
    message = {"author": {"role": role}, "create_time": at, "content": content, "recipient": recipient}
    return {"parent": parent, "message": message}


def chatgpt(id="c1"):
    mapping = {
        "root": {"parent": None, "message": None},
        "a": node("root", "user", "Weather in Oslo?"),
        "old": node("a", "assistant", "An answer that was retried"),
        "b": node("a", "assistant", "", "browser", None, content_type="code", text='search("Oslo")'),
        "c": node("b", "tool", "", content_type="tether_quote", text="Oslo: 9 degrees"),
        "d": node("c", "assistant", "Nine degrees.\ue200cite\ue202turn0\ue201"),
    }
    return {"id": id, "title": "Oslo", "create_time": MAY, "mapping": mapping, "current_node": "d"}


def claude_ai():
    blocks = [
        {"type": "tool_use", "name": "web_search", "input": {"query": "Oslo"}},
        {"type": "tool_result", "name": "web_search", "content": [{"type": "text", "text": "Oslo: 9 degrees"}]},
        {"type": "text", "text": "Nine degrees."},
    ]
    said = [
        {"uuid": "a", "sender": "human", "text": "Weather in Oslo?", "parent_message_uuid": "0000"},
        {"uuid": "old", "sender": "assistant", "text": "An answer that was retried", "parent_message_uuid": "a"},
        {"uuid": "b", "sender": "assistant", "text": "", "content": blocks, "parent_message_uuid": "a"},
    ]
    return {"uuid": "c1", "name": "Oslo", "created_at": "2024-05-20T09:30:00Z", "chat_messages": said}


def claude_code():
    def line(uuid, parent, role, content, **more):
        message = {"role": role, "content": content, "id": more.pop("reply", None)}
        where = {"sessionId": "c1", "uuid": uuid, "parentUuid": parent, "timestamp": "2024-05-20T09:30:00Z"}
        return {"type": role, "message": message, **where, **more}

    return [
        {"type": "summary", "summary": "Oslo", "leafUuid": "e"},
        {"type": "file-history-snapshot"},
        line("m", None, "user", "I am allergic to meta", isMeta=True),
        line("n", "m", "user", "<command-name>/clear</command-name>"),
        line("a", "n", "user", "Weather in Oslo?<system-reminder>I am allergic to reminders</system-reminder>"),
        line("b", "a", "assistant", [{"type": "thinking", "thinking": "hm", "signature": "s"}], reply="r"),
        line("c", "b", "assistant", [{"type": "tool_use", "id": "t", "name": "Fetch", "input": {}}], reply="r"),
        line("d", "c", "user", [{"type": "tool_result", "tool_use_id": "t", "content": "Oslo: 9 degrees"}]),
        line("e", "d", "assistant", [{"type": "text", "text": "Nine degrees."}], reply="s"),
        line("x", None, "user", "I am allergic to sub-agents", isSidechain=True, agentId="1"),
    ]


def codex():
    def said(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    items = [
        said("user", "<environment_context>I am allergic to context</environment_context>"),
        said("user", "Weather in Oslo?"),
        {"type": "something_new"},
        {"type": "function_call", "name": "shell", "call_id": "t", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t", "output": "Oslo: 9 degrees"},
        said("assistant", "Nine degrees."),
    ]
    lines = [("session_meta", {"id": "c1"}), ("event_msg", {"type": "user_message", "message": "Weather in Oslo?"})]
    lines += [("response_item", item) for item in items]
    return [{"timestamp": "2024-05-20T09:30:00Z", "type": kind, "payload": payload} for kind, payload in lines]


def sharegpt():
    turns = ["human", "function_call", "observation", "gpt"]
    values = ["Weather in Oslo?", '{"name": "find", "arguments": {}}', "Oslo: 9 degrees", "Nine degrees."]
    return {
        "id": "c1",
        "conversations": [{"from": turn, "value": value} for turn, value in zip(turns, values, strict=True)],
    }


def langchain():
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

    asking = AIMessage("", tool_calls=[{"name": "find", "args": {}, "id": "t"}])
    found = ToolMessage("Oslo: 9 degrees", tool_call_id="t")
    return messages_to_dict([HumanMessage("Weather in Oslo?"), asking, found, AIMessage("Nine degrees.")])


def pydantic_ai():
    from pydantic_ai import messages as m

    history = [
        m.ModelRequest([m.UserPromptPart("Weather in Oslo?")]),
        m.ModelResponse([m.ToolCallPart("find", {}, "t")]),
        m.ModelRequest([m.ToolReturnPart("find", "Oslo: 9 degrees", "t")]),
        m.ModelResponse([m.TextPart("Nine degrees.")]),
    ]
    return json.loads(m.ModelMessagesTypeAdapter.dump_json(history))


def llama_index():
    from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
    from llama_index.core.storage.chat_store import SimpleChatStore

    history = [
        ChatMessage("Weather in Oslo?"),
        ChatMessage(role="assistant", blocks=[ToolCallBlock(tool_call_id="t", tool_name="find")]),
        ChatMessage("Oslo: 9 degrees", role="tool", additional_kwargs={"tool_call_id": "t"}),
        ChatMessage("Nine degrees.", role="assistant"),
    ]
    store = {"c1": [message.model_dump(mode="json") for message in history]}
    return {"store": store, "class_name": SimpleChatStore.class_name()}


def gemini():
    call, found = {"name": "find", "args": {}}, {"name": "find", "response": {"output": "Oslo: 9 degrees"}}
    parts = [
        {"text": "Weather in Oslo?"},
        {"functionCall": call},
        {"functionResponse": found},
        {"text": "Nine degrees."},
    ]
    return {"contents": [{"role": ("user", "model")[at % 2], "parts": [part]} for at, part in enumerate(parts)]}


def mem0():
    said = {"id": "1", "memory": "Likes jazz", "user_id": "ada", "categories": ["music"], "created_at": MAY}
    return {"results": [said, {"id": "2", "memory": "Likes opera", "user_id": "bob"}]}


def graph():
    entity = {"type": "entity", "name": "Heron", "entityType": "Project", "observations": ["Ships in May", "Uses Rust"]}
    return [entity, {"type": "relation", "from": "Ada", "to": "Heron", "relationType": "works_on"}]


DATED, AS_LINES = (chatgpt, claude_ai, claude_code, codex), (claude_code, codex, graph)


def saved(folder, make, value=None):
    value = make() if value is None else value
    path = folder / f"{make.__name__}.json"
    path.write_text("\n".join(map(json.dumps, value)) if make in AS_LINES else json.dumps(value))
    return path
