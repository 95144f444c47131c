"""Reads and edits the messages of Inspect AI."""

from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

from inspect_ai import model as m
from inspect_ai.tool import ToolCall, ToolCallError

from . import _blocks
from ._blocks import Block, Call, Changes, Result
from ._session import Role


class Messages:
    """The blocks of a message are its content, then its calls."""

    def describe(self, message: m.ChatMessage) -> tuple[Role, list[Block]]:
        blocks = [_describe(part) for part in _parts(message)]
        if isinstance(message, m.ChatMessageTool):
            # Blank text keeps the engine from replacing an empty output with a note.
            output = blocks or [_blocks.text("")]
            # Of a call that failed, the model is shown the error alone.
            content = [_blocks.text(message.error.message)] if message.error else output
            return "user", [_blocks.result(message.tool_call_id, content, bool(message.error))]
        calls = (_blocks.call(it.id, it.function, it.arguments) for it in _calls(message))
        return message.role, [*blocks, *calls]

    def edit(self, message: m.ChatMessage, changes: Changes) -> m.ChatMessage:
        parts = _parts(message)
        # Inspect takes two messages with one id to be the same.
        update: dict[str, Any] = {"id": uuid4().hex}
        if isinstance(message, m.ChatMessageTool):
            result = changes[0]
            if not isinstance(result, Result):
                return self.user(cast("str | None", result) or "")
            media = result.kept((part, _describe(part)) for part in parts)
            update["content"] = [m.ContentText(text=result.text), *media] if media else result.text
            update["tool_call_id"] = result.call_id
            update["error"] = message.error and replace(message.error, message=result.text)
            return message.model_copy(update=update)

        kept = _blocks.changed(parts, changes)
        update["content"] = [m.ContentText(text=it) if isinstance(it, str) else it for it in kept]
        if calls := _calls(message):
            made = _blocks.changed(calls, changes, len(parts))
            update["tool_calls"] = [
                _call(it) if isinstance(it, Call) else it for it in made
            ] or None
        return message.model_copy(update=update)

    def user(self, text: str) -> m.ChatMessage:
        return m.ChatMessageUser(content=text)

    def reply(self, calls: list[Call]) -> m.ChatMessage:
        return m.ChatMessageAssistant(content="", tool_calls=[_call(call) for call in calls])

    def result(self, result: Result, tool: str) -> m.ChatMessage:
        error = ToolCallError("unknown", result.text) if result.is_error else None
        return m.ChatMessageTool(
            content=result.text, tool_call_id=result.call_id, function=tool, error=error
        )


def _parts(message: m.ChatMessage) -> list[m.Content]:
    return message.content_list if message.content else []


def _calls(message: m.ChatMessage) -> list[ToolCall]:
    return (message.tool_calls or []) if isinstance(message, m.ChatMessageAssistant) else []


def _call(call: Call) -> ToolCall:
    return ToolCall(call.id, call.name, call.arguments)


def _describe(part: m.Content) -> Block:
    match part:
        case m.ContentText():
            return _blocks.text(part.text)
        case m.ContentReasoning():
            words = (part.summary or "") if part.redacted else part.reasoning
            return _blocks.reasoning(words, part.signature)
        case m.ContentImage():
            return _blocks.image(part.image)
        case (
            m.ContentDocument(document=url) | m.ContentAudio(audio=url) | m.ContentVideo(video=url)
        ):
            return _blocks.document(url)
    return part.model_dump(mode="json", exclude_none=True)
