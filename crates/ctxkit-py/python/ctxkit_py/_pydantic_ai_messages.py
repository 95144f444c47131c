"""Reads and edits pydantic-ai's messages.

One of its requests can hold a system prompt, results and the user's words together, so the engine
is shown each part of a request as a message of its own. A response is one message.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

from pydantic_ai import messages as m

from . import _blocks
from ._blocks import Block, Call, Changes, Result
from ._session import Role

Entry: TypeAlias = m.ModelResponse | m.ModelRequestPart

_SHOWN = (m.SystemPromptPart, m.UserPromptPart, m.ToolReturnPart, m.RetryFeedbackPart)


class Flattened:
    """A history as the engine's list of entries, and the way back."""

    def __init__(self, history: Sequence[m.ModelMessage]) -> None:
        self.entries: list[Entry] = []
        self._requests: list[m.ModelRequest | None] = []
        # Other parts record pydantic-ai's own state, such as the tools that were loaded. They are
        # always kept, each before the entry that followed it.
        self._hidden: list[tuple[int, m.ModelRequest, m.ModelRequestPart]] = []
        for message in history:
            if isinstance(message, m.ModelResponse):
                self.entries.append(message)
                self._requests.append(None)
                continue
            for part in message.parts:
                if isinstance(part, _SHOWN):
                    self.entries.append(part)
                    self._requests.append(message)
                else:
                    self._hidden.append((len(self.entries), message, part))

    def join(self, fitted: list[tuple[int | None, Entry]]) -> list[m.ModelMessage]:
        placed: list[tuple[m.ModelRequest | None, Entry]] = []
        hidden = self._hidden[::-1]
        for index, entry in fitted:
            while hidden and index is not None and hidden[-1][0] <= index:
                placed.append(hidden.pop()[1:])
            placed.append((None if index is None else self._requests[index], entry))
        placed.extend(it[1:] for it in reversed(hidden))

        joined: list[m.ModelMessage] = []
        parts: list[m.ModelRequestPart] = []
        for at, (request, entry) in enumerate(placed):
            if isinstance(entry, m.ModelResponse):
                joined.append(entry)
                continue
            parts.append(entry)
            if request is None or at + 1 == len(placed) or placed[at + 1][0] is not request:
                joined.append(_request(request, parts))
                parts = []
        return joined


def _request(original: m.ModelRequest | None, parts: list[m.ModelRequestPart]) -> m.ModelRequest:
    if original is None:
        return m.ModelRequest(parts)
    is_whole = list(map(id, parts)) == list(map(id, original.parts))
    return original if is_whole else replace(original, parts=parts)


class Entries:
    def describe(self, entry: Entry) -> tuple[Role, list[Block]]:
        match entry:
            case m.ModelResponse():
                return "assistant", [_describe_reply(part) for part in entry.parts]
            case m.SystemPromptPart():
                return "system", [_blocks.text(entry.content)]
            case m.UserPromptPart():
                return "user", [_describe_content(item) for item in _items(entry)]
            case m.ToolReturnPart():
                content = [entry.model_response_str(wrap_if_error=False), *entry.files]
                blocks = [_describe_content(item) for item in content]
                is_error = entry.outcome != "success"
                return "user", [_blocks.result(entry.tool_call_id, blocks, is_error)]
        return "user", [_blocks.text(cast("m.RetryFeedbackPart", entry).model_response())]

    def edit(self, entry: Entry, changes: Changes) -> Entry:
        match entry, changes.get(0):
            case m.ModelResponse(), _:
                parts = (
                    _edit_reply(part, changes[at]) if at in changes else part
                    for at, part in enumerate(entry.parts)
                )
                return replace(entry, parts=[part for part in parts if part is not None])
            case m.UserPromptPart(), _:
                return replace(entry, content=cast("Any", _blocks.changed(_items(entry), changes)))
            case m.SystemPromptPart(), str(text):
                return replace(entry, content=text)
            case m.ToolReturnPart(), Result() as result:
                files = result.kept((file, _describe_content(file)) for file in entry.files)
                content = [result.text, *files] if files else result.text
                # A subclass would hold the content to the type of its own tool.
                return m.ToolReturnPart(
                    entry.tool_name,
                    content,
                    result.call_id,
                    timestamp=entry.timestamp,
                    outcome=entry.outcome,
                    retry=entry.retry,
                )
        return self.user(cast("str | None", changes.get(0)) or "")

    def user(self, text: str) -> Entry:
        return m.UserPromptPart(text)

    def reply(self, calls: list[Call]) -> Entry:
        return m.ModelResponse([m.ToolCallPart(it.name, it.arguments, it.id) for it in calls])

    def result(self, result: Result, tool: str) -> Entry:
        part = m.ToolReturnPart(tool, result.text, result.call_id)
        return replace(part, outcome="failed") if result.is_error else part


def _items(part: m.UserPromptPart) -> Sequence[m.UserContent]:
    return [part.content] if isinstance(part.content, str) else part.content


def _describe_content(item: object) -> Block:
    match item:
        case str():
            return _blocks.text(item)
        case m.TextContent():
            return _blocks.text(item.content)
        case m.BinaryContent():
            return (_blocks.image if item.is_image else _blocks.document)(item.data_uri)
        case m.ImageUrl():
            return _blocks.image(item.url)
        case m.FileUrl():
            return _blocks.document(item.url)
    return {"type": type(item).__name__}


def _describe_reply(part: m.ModelResponsePart) -> Block:
    match part:
        case m.TextPart():
            return _blocks.text(part.content)
        case m.ThinkingPart():
            return _blocks.reasoning(part.content, part.signature)
        case m.ToolCallPart():
            return _blocks.call(part.tool_call_id, part.tool_name, part.args_as_dict())
        case m.NativeToolCallPart():
            return {"type": "server_tool_use", "id": part.tool_call_id, "input": part.args}
        case m.NativeToolReturnPart():
            content = part.model_response_str()
            return {"type": "server_result", "tool_use_id": part.tool_call_id, "content": content}
        case m.FilePart():
            return _describe_content(part.content)
    return {"type": part.part_kind, "content": str(getattr(part, "content", ""))}


def _edit_reply(part: m.ModelResponsePart, change: _blocks.Change) -> m.ModelResponsePart | None:
    if isinstance(part, m.ToolCallPart) and isinstance(change, Call):
        call = cast("m.ToolCallPart[Any]", part)
        return replace(call, tool_call_id=change.id, tool_name=change.name, args=change.arguments)
    return m.TextPart(change) if isinstance(change, str) else None
