"""The definition of the `recall` tool, which reads or searches what has left the window."""

import json
from typing import Any

from . import _native
from ._options import Dialect
from .errors import InvalidSetting

NAME: str = json.loads(_native.recall_tool())["name"]
DESCRIPTION: str = json.loads(_native.recall_tool())["description"]


def schema() -> dict[str, Any]:
    parameters: dict[str, Any] = json.loads(_native.recall_tool())["parameters"]
    return parameters


def tool(dialect: Dialect) -> dict[str, Any]:
    named = {"name": NAME, "description": DESCRIPTION}
    function = {**named, "parameters": schema()}
    tools: dict[str, dict[str, Any]] = {
        "anthropic": {**named, "input_schema": schema()},
        "openai": {"type": "function", **function, "strict": False},
        "openai-chat": {"type": "function", "function": function},
        "gemini": {"functionDeclarations": [function]},
    }
    if dialect not in tools:
        raise InvalidSetting(f"`dialect` is {dialect!r}, and must be one of {', '.join(tools)}")
    return tools[dialect]


def arguments(given: object) -> str:
    """A call's arguments as JSON. Some APIs give them as that already."""
    return given if isinstance(given, str) else _native.dumps(given, "arguments")
