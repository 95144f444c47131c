"""Reads and edits LangChain's messages."""

import json
from typing import Any, cast

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage

from . import _blocks
from ._blocks import Block, Call, Changes, Result
from ._session import Role

_Part = str | dict[str, Any]

# Some providers' calls are in a reply's content as well as in its `tool_calls`. Each type of such
# a copy has its own name for the arguments.
_CALL_COPIES = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}


class Messages:
    """The blocks of a message are its content, then its calls, then its invalid calls."""

    def describe(self, message: AnyMessage) -> tuple[Role, list[Block]]:
        blocks = [_describe(part) for part in _parts(message) if not _is_call_copy(part)]
        if isinstance(message, ToolMessage):
            # An empty string is a valid result. An empty list is not, so the engine gives it a note.
            blocks = [_blocks.text("")] if message.content == "" else blocks
            return "user", [_blocks.result(message.tool_call_id, blocks, message.status == "error")]
        if isinstance(message, AIMessage):
            blocks += [_blocks.call(it["id"], it["name"], it["args"]) for it in message.tool_calls]
            for invalid in message.invalid_tool_calls:
                blocks.append(_blocks.call(invalid["id"], invalid["name"], {"": invalid["args"]}))
            return "assistant", blocks
        role = "system" if isinstance(message, SystemMessage) else getattr(message, "role", "user")
        return cast("Role", role) if role in ("system", "assistant") else "user", blocks

    def edit(self, message: AnyMessage, changes: Changes) -> AnyMessage:
        if isinstance(message, ToolMessage):
            return self._edit_result(message, changes[0])
        calls = message.tool_calls if isinstance(message, AIMessage) else []
        invalid = message.invalid_tool_calls if isinstance(message, AIMessage) else []
        own = [at for at, part in enumerate(_parts(message)) if not _is_call_copy(part)]
        of_parts = {at: changes[block] for block, at in enumerate(own) if block in changes}
        numbered = enumerate([*calls, *invalid], len(own))
        of_calls = {call["id"]: changes[block] for block, call in numbered if block in changes}

        content: list[_Part] = []
        for at, part in enumerate(_parts(message)):
            if at in of_parts:
                if isinstance(text := of_parts[at], str):
                    content.append(_blocks.text(text))
            elif isinstance(part, dict) and _is_call_copy(part):
                content += _edit_call_copy(part, of_calls)
            else:
                content.append(part)
        update: dict[str, Any] = {"content": content or ""}
        if isinstance(message.content, str) and content:
            update["content"] = _describe(content[0])["text"]
        if of_calls:
            kept = _blocks.changed(calls, changes, len(own))
            update["tool_calls"] = [_call(it) if isinstance(it, Call) else it for it in kept]
            update["invalid_tool_calls"] = [it for it in invalid if it["id"] not in of_calls]
            replaced = (of_calls.get(it["id"]) for it in invalid)
            update["tool_calls"] += [_call(it) for it in replaced if isinstance(it, Call)]
            # Without `tool_calls`, LangChain would send the provider's original ones from here.
            extras = message.additional_kwargs
            update["additional_kwargs"] = {k: v for k, v in extras.items() if k != "tool_calls"}
        return message.model_copy(update=update)

    def user(self, text: str) -> AnyMessage:
        return HumanMessage(text)

    def reply(self, calls: list[Call]) -> AnyMessage:
        return AIMessage("", tool_calls=[_call(call) for call in calls])

    def result(self, result: Result, tool: str) -> AnyMessage:
        status = "error" if result.is_error else "success"
        return ToolMessage(result.text, tool_call_id=result.call_id, name=tool, status=status)

    def _edit_result(self, message: ToolMessage, change: _blocks.Change) -> AnyMessage:
        if not isinstance(change, Result):
            return self.user(cast("str | None", change) or "")
        media = change.kept((part, _describe(part)) for part in _parts(message))
        content = [_blocks.text(change.text), *media] if media else change.text
        return message.model_copy(update={"content": content, "tool_call_id": change.call_id})


def _parts(message: AnyMessage) -> list[_Part]:
    if isinstance(message.content, str):
        return [message.content] if message.content else []
    return message.content


def _is_call_copy(part: _Part) -> bool:
    return isinstance(part, dict) and part.get("type") in _CALL_COPIES


def _edit_call_copy(part: dict[str, Any], changes: dict[Any, _blocks.Change]) -> list[_Part]:
    id_key = "call_id" if "call_id" in part else "id"
    if part.get(id_key) not in changes:
        return [part]
    call = changes[part[id_key]]
    if not isinstance(call, Call):
        return []
    key = _CALL_COPIES[part["type"]]
    arguments = json.dumps(call.arguments) if key == "arguments" else call.arguments
    return [{**part, id_key: call.id, "name": call.name, key: arguments}]


def _call(call: Call) -> dict[str, Any]:
    return {"type": "tool_call", "id": call.id, "name": call.name, "args": call.arguments}


def _describe(part: _Part) -> Block:
    """A part is one of LangChain's standard blocks, or one in a provider's own form."""
    match part:
        case str():
            return _blocks.text(part)
        case {"type": "text", "text": str(text)}:
            return _blocks.text(text)
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return _blocks.image(url)
        case {"type": "reasoning"}:
            summary = (it.get("text", "") for it in part.get("summary") or [])
            return _blocks.reasoning(part.get("reasoning") or "".join(summary), part.get("id"))
        case {"type": "image" | "file" | "audio" | "video" as kind} if url := _url(part):
            return _blocks.image(url) if kind == "image" else _blocks.document(url)
    return {"type": "unknown", **part}


def _url(part: dict[str, Any]) -> str:
    data = part.get("base64") or part.get("data")
    return f"data:{part.get('mime_type', '')};base64,{data}" if data else part.get("url", "")
