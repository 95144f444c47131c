"""The options that `Context` and every adapter take."""

import os
from collections.abc import Mapping
from typing import Literal, TypeAlias, TypedDict

from . import _native
from .errors import InvalidBody, InvalidSetting

Dialect: TypeAlias = Literal["anthropic", "openai", "openai-chat", "gemini"]

Policy: TypeAlias = (
    Literal["default", "lean", "off", "sliding-window", "keep-last-results", "summarize-only"]
    | Mapping[str, int | bool]
)
"""The name of a policy, or the settings of one, such as `{"clear_at": 40}`."""


class Options(TypedDict, total=False):
    """What `Context` and every adapter can be told."""

    window: int | None
    """The model's window, in tokens. It may be left out for a model that ctxkit knows."""
    policy: Policy
    """What leaves the window, and when."""
    workspace: str | os.PathLike[str] | None
    """A project that you trust, whose guidance, such as `AGENTS.md`, is added to the history."""
    pins: Mapping[str, str]
    """Instructions that no compaction removes, each under a name."""
    path_arguments: Mapping[str, str]
    """For each tool that takes a path, the argument that holds it. Rules for that file then enter."""


def parse(options: Options, dialect: Dialect | None) -> _native.Options:
    for name in options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise InvalidSetting(f"`{name}` is not an option. The options are {known}.")
    window, workspace = options.get("window"), options.get("workspace")
    given = {
        "window": None if window is None else checked_window(window),
        "policy": options.get("policy", "default"),
        "dialect": dialect,
        "workspace": None if workspace is None else os.fspath(workspace),
        "pins": options.get("pins", {}),
        "path_arguments": options.get("path_arguments", {}),
    }
    try:
        return _native.Options(_native.dumps(given, "options"))
    except InvalidBody as error:
        raise InvalidSetting(str(error)) from None


def checked_window(window: object) -> int:
    if not isinstance(window, int) or not 0 < window < 2**64:
        raise InvalidSetting(f"`window` is {window!r}, and must be a whole number of tokens")
    return window
