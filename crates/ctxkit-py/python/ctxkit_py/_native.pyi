from collections.abc import Callable, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, Self, final

__all__ = [
    "Fitting",
    "Item",
    "Message",
    "Options",
    "Part",
    "Plan",
    "Server",
    "Settings",
    "State",
    "View",
    "check",
    "dumps",
    "recall_tool",
    "replay",
]

def dumps(value: object, place: str) -> str: ...
def recall_tool() -> str: ...
def check(json: str, dialect: str) -> list[tuple[str, str, str]]: ...
def replay(
    paths: Sequence[str | PathLike[str]],
    window: int,
    policies: Sequence[tuple[str, object]],
    has_summarizer: bool,
) -> Fitting: ...

@final
class Options:
    def __new__(cls, json: str) -> Self: ...
    def read(self, json: str) -> Settings: ...

@final
class Settings:
    @property
    def dialect(self) -> str: ...

@final
class Message:
    def __new__(cls, json: str) -> Self: ...

@final
class Fitting:
    def advance(self) -> str | tuple[Any, ...]: ...
    def answer(self, text: str) -> None: ...
    def fail(self, status: int, body: str, exception: str) -> bool: ...
    def close(self) -> None: ...

@final
class State:
    def __new__(cls, json: str | None = None) -> Self: ...
    def to_json(self) -> str: ...
    def fit_body(self, settings: Settings, has_summarizer: bool) -> Fitting: ...
    def fit_messages(
        self, settings: Settings, history: Sequence[Message], has_summarizer: bool
    ) -> Fitting: ...
    def observe_counts(self, prompt: int, output: int, reasoning: int) -> None: ...
    def observe(self, json: str, dialect: str | None) -> bool: ...
    def recover(self, status: int, body: str) -> bool: ...
    def paused(self, pause: timedelta) -> None: ...
    def recall(
        self, settings: Settings, history: Sequence[Message] | None, arguments: str
    ) -> str: ...

@final
class Server:
    def __new__(cls, model: str, window: int, answer: Callable[[str], str]) -> Self: ...
    @property
    def url(self) -> str: ...
    def violations(self) -> list[tuple[str, str, str]]: ...
    def close(self) -> None: ...

@final
class View:
    """What the next request would hold if nothing more were removed."""

    @property
    def size(self) -> int:
        """The request's size, in tokens."""
    @property
    def window(self) -> int:
        """The model's window, in tokens."""
    @property
    def items(self) -> list[Item]:
        """What the request holds, oldest first."""

@final
class Item:
    """A message, a note, a pin, a summary, or a step: one reply with the results of its calls."""

    @property
    def kind(self) -> Literal["message", "note", "pin", "step", "summary"]: ...
    @property
    def tokens(self) -> int: ...
    @property
    def is_seen(self) -> bool:
        """Whether the model has read it. A result that it has not read cannot be cleared."""
    @property
    def is_protected(self) -> bool:
        """Whether it has to stay, as the user's latest message does."""
    @property
    def results(self) -> list[Part]: ...

@final
class Part:
    """The result of one tool call."""

    @property
    def tool(self) -> str: ...
    @property
    def text(self) -> str:
        """The result as the model sees it now."""
    @property
    def tokens(self) -> int: ...
    @property
    def is_cleared(self) -> bool: ...

@final
class Plan:
    """The changes that a strategy asks for. Each method returns a plan with more of them."""

    def __new__(cls) -> Self: ...
    def clear(self, *results: Part) -> Plan:
        """Replaces these results by placeholders."""
    def shorten(self, result: Part, tokens: int) -> Plan:
        """Keeps only the start and the end of a result."""
    def drop(self, *items: Item) -> Plan:
        """Removes these items, and leaves nothing in their place."""
    def summarize(self, through: Item) -> Plan:
        """Replaces everything up to and including this item by a summary."""
