"""The four model APIs on the wire: how each carries a conversation in, and a reply out."""

import json
from typing import NamedTuple

from tests.live.steps import Call


class Message(NamedTuple):
    role: str  # system, user, assistant or tool
    text: str


ROLES = {"developer": "system", "model": "assistant"}
RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")
NOT_TEXT = ("type", "role", "id", "call_id", "tool_use_id", "tool_call_id", "cache_control")


def text_of(value):
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key not in NOT_TEXT]
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value if isinstance(value, str) else ""


def read_messages(body):
    """All that the model was shown, one message for each block, in any of the four APIs."""
    system = body.get("system") or body.get("instructions") or body.get("systemInstruction")
    messages = [Message("system", text_of(system))]
    for item in body.get("messages") or body.get("input") or body.get("contents") or []:
        role = item.get("role", "assistant")
        blocks = item.get("content") or item.get("parts")
        if role == "tool" or not isinstance(blocks, list):
            blocks = [item]
        for block in blocks:
            if "functionResponse" in block:
                messages.append(Message("tool", text_of(block["functionResponse"]["response"])))
            elif block.get("type") in RESULT_TYPES:
                messages.append(Message("tool", text_of(block)))
            else:
                messages.append(Message(ROLES.get(role, role), text_of(block)))
    return messages


def read_tools(body):
    """Map the name of each tool on offer to its namespace, or to None."""
    tools = {}
    for entry in body.get("tools") or []:
        namespace = entry["name"] if entry.get("type") == "namespace" else None
        for tool in entry.get("tools") or entry.get("functionDeclarations") or [entry.get("function", entry)]:
            tools[tool.get("name") or tool.get("type", "")] = namespace
    return tools


def _stream(events):
    named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))


def anthropic_messages(reply, number, body):
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": reply.arguments}
        blank, stop = {"input": {}}, {"stop_reason": "tool_use"}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block = {"type": "text", "text": reply.text}
        blank, stop = {"text": ""}, {"stop_reason": "end_turn"}
        delta = {"type": "text_delta", "text": reply.text}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    if not body.get("stream"):
        return {**message, **stop, "content": [block], "usage": usage}
    return _stream(
        [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block | blank},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def openai_responses(reply, number, _body):
    if isinstance(reply, Call):
        item = {"call_id": f"call_{number}", "name": reply.name, "namespace": reply.namespace}
        if isinstance(reply.arguments, str):
            item |= {"type": "custom_tool_call", "input": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    else:
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    response = {"id": f"resp_{number}", "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
    return _stream(
        [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]
    )


def chat_completions(reply, number, _body):
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        calls = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
        delta, finish = {"tool_calls": calls}, "tool_calls"
    else:
        delta, finish = {"content": reply.text}, "stop"
    choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return _stream([{"id": f"chat_{number}", "choices": [choice], "usage": usage}]) + "data: [DONE]\n\n"


def gemini(reply, _number, _body):
    if isinstance(reply, Call):
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
    else:
        part = {"text": reply.text}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2},
    }


# By the end of the URL's path. Each returns an event stream as a string, or a JSON document as a dict.
ENDPOINTS = {
    "/messages": anthropic_messages,
    "/responses": openai_responses,
    "/chat/completions": chat_completions,
    ":generateContent": gemini,
    ":streamGenerateContent": lambda *arguments: _stream([gemini(*arguments)]),
}
