"""What goes into a chat, and what comes out."""

import json
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar, cast

from . import _native

Record = TypeVar("Record")
Part = Literal["reasoning", "text", "call", "arguments"]
Ending = Literal["end_of_text", "token_limit", "context_full", "stop_string"]


@dataclass
class Tool:
    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    """A JSON schema."""


@dataclass
class ToolCall:
    name: str
    arguments: dict[str, Any]
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:9])


@dataclass
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    reasoning: str = ""
    calls: Sequence[ToolCall] = ()
    call_id: str = ""
    """Of the call that a tool's message answers."""


@dataclass(kw_only=True)
class Reply(Message):
    """The assistant's message. A call that was broken off is left out."""

    ending: Ending
    cached_tokens: int
    prompt_tokens: int
    """Those that were not cached."""
    generated_tokens: int


class Piece(NamedTuple):
    """For a "call", the text is the tool's whole name. Its "arguments" follow as pieces of JSON."""

    part: Part
    text: str


Messages = str | Sequence[Message | Mapping[str, Any]]


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def made(kind: type[Record], given: Record | Mapping[str, Any]) -> Record:
    return given if isinstance(given, kind) else kind(**cast(Mapping[str, Any], given))


def native_message(given: Message | Mapping[str, Any]) -> _native.Message:
    message = made(Reply if isinstance(given, Mapping) and "ending" in given else Message, given)
    if message.role not in _native.Role.__members__:
        raise ValueError(f"a role is system, user, assistant or tool, not {message.role!r}")
    if not isinstance(message.content, str):
        raise TypeError(f"a message's content must be a str, not {type(message.content).__name__}")
    given_calls = (made(ToolCall, call) for call in message.calls)
    calls = [_native.ToolCall(call.name, to_json(call.arguments), call.id) for call in given_calls]
    return _native.Message(_native.Role[message.role], message.content, message.reasoning, calls, message.call_id)


def native_conversation(messages: Messages, options: dict[str, Any]) -> _native.Conversation:
    """Takes the options that belong to a conversation out of `options`."""
    if isinstance(messages, str):
        messages = [Message("user", messages)]
    given_tools = (made(Tool, tool) for tool in options.pop("tools", ()))
    tools = [_native.Tool(tool.name, tool.description, to_json(tool.parameters)) for tool in given_tools]
    conversation = _native.Conversation(list(map(native_message, messages)), tools, options.pop("must_call", False))
    if (schema := options.pop("schema", None)) is not None:
        conversation.schema = to_json(schema)
    if (reasoning := options.pop("reasoning", None)) is not None:
        conversation.reasoning = reasoning
    return conversation


def reply_from(reply: _native.Reply) -> Reply:
    calls = []
    for call in reply.calls:
        with suppress(json.JSONDecodeError):
            calls.append(ToolCall(call.name, json.loads(call.arguments)))
    return Reply(
        role="assistant",
        content=reply.text,
        reasoning=reply.reasoning,
        calls=calls,
        ending=cast(Ending, reply.ending.name),
        cached_tokens=reply.cached_tokens,
        prompt_tokens=reply.prompt_tokens,
        generated_tokens=reply.generated_tokens,
    )
