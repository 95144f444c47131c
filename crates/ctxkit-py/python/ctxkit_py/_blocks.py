"""The words in which an adapter describes its framework's messages, and is told how to edit them.

A description is a list of content blocks in the form of Anthropic's API, which the engine reads.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

Block: TypeAlias = dict[str, Any]
P = TypeVar("P")


def text(words: str) -> Block:
    return {"type": "text", "text": words}


def image(url: str) -> Block:
    """`url` may be a data URL."""
    return {"type": "image", "source": {"type": "url", "url": url}}


def document(url: str) -> Block:
    """Any other file. `url` may be a data URL."""
    header, comma, data = url.partition(",")
    if not (header.startswith("data:") and comma):
        return {"type": "document", "source": {"type": "url", "url": url}}
    media_type = header.removeprefix("data:").removesuffix(";base64")
    return {
        "type": "document",
        "source": {"type": "base64", "media_type": media_type, "data": data},
    }


def reasoning(words: str, signature: str | None) -> Block:
    return {"type": "thinking", "thinking": words, "signature": signature}


def call(call_id: str | None, name: str | None, arguments: object) -> Block:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id: str | None, content: list[Block], is_error: bool) -> Block:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Result:
    call_id: str
    text: str
    is_error: bool
    has_images: bool
    has_others: bool

    def kept(self, described: Iterable[tuple[P, Block]]) -> list[P]:
        """Those parts of the original result, other than text, that it still has."""
        stays = {"text": False, "image": self.has_images}
        return [part for part, block in described if stays.get(block["type"], self.has_others)]


Change: TypeAlias = str | Call | Result | None
"""What stands in a block's place: text, a call, a result, or nothing."""

Changes: TypeAlias = Mapping[int, Change]
"""The changes of a message, by the index of the block in its description."""


def parse(block: dict[str, Any] | None) -> Change:
    """Reads a block that the engine wrote."""
    match block:
        case {"text": str(words)}:
            return words
        case {"tool_call": {"id": call_id, "name": name, "arguments": arguments}}:
            return Call(call_id, name, json.loads(arguments))
        case {"tool_result": {"call_id": call_id, "content": content} as written}:
            return Result(
                call_id,
                "\n".join(part["text"] for part in content if "text" in part),
                is_error=written.get("is_error", False),
                has_images=any("image" in part for part in content),
                has_others=any("opaque" in part for part in content),
            )
    return None


def changed(parts: Iterable[P], changes: Changes, start: int = 0) -> list[P | str | Call | Result]:
    """`parts`, whose blocks begin at index `start`, with the changes in their places."""
    made = (changes.get(index, part) for index, part in enumerate(parts, start))
    return [part for part in made if part is not None]
