"""Checks requests and writes replies for Google's Gemini API, with thought signatures."""

import base64
import hashlib
import json

from retentive.formats import gemini
from retentive.testing.messages import Json
from retentive.testing.script import Call, Refusal


def _signature(call: Json) -> str:
    digest = hashlib.sha256(json.dumps([call["name"], call.get("args") or {}], sort_keys=True).encode()).digest()
    return base64.urlsafe_b64encode(digest).decode()


def read_request(body: Json) -> list[Json]:
    """Returns the request's messages in OpenAI's form. Refuses invalid ones, and a signature that it did not give."""
    if problems := gemini.check(body["contents"], signatures=True):
        raise Refusal(" ".join(problems))
    for part in (part for content in body["contents"] for part in content["parts"] if "functionCall" in part):
        if part.get("thoughtSignature") not in (None, gemini.PLACEHOLDER_SIGNATURE, _signature(part["functionCall"])):
            raise Refusal("A call or its thought signature was changed.")
    prompt = body.get("systemInstruction", {}).get("parts", ())
    messages: list[Json] = [{"role": "system", "content": part["text"]} for part in prompt]
    for message in gemini.read(body["contents"]):
        parts = (message.native or {})["gemini"]["parts"]
        files = [_file_block(part["inlineData"]) for part in parts if "inlineData" in part]
        with_files = {"content": [*files, {"type": "text", "text": message.text}]} if files else {}
        messages.append(message.to_openai() | with_files)
    return messages


def _file_block(file: Json) -> Json:
    data = base64.b64encode(base64.urlsafe_b64decode(file["data"])).decode()
    return {
        "type": "image_url",
        "image_url": {"url": f"data:{file.get('mimeType') or file['mime_type']};base64,{data}"},
    }


def write_reply(body: Json, text: str, calls: list[Call]) -> tuple[Json, list[str]]:
    """Returns the reply both whole and as server-sent events. Calls have no ids, and only the first is signed."""
    parts: list[Json] = [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in calls]
    if parts:
        parts[0]["thoughtSignature"] = _signature(parts[0]["functionCall"])

    def response(said: list[Json], *, last: bool = True) -> Json:
        candidate = {"content": {"role": "model", "parts": said}, **({"finishReason": "STOP"} if last else {})}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}

    whole = response(parts or [{"text": text}])
    chunks = [whole] if parts else [response([{"text": text[:3]}], last=False), response([{"text": text[3:]}])]
    return whole, [f"data: {json.dumps(chunk)}" for chunk in chunks]
