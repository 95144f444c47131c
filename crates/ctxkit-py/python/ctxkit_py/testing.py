"""Tests an agent without a provider, whether or not it uses ctxkit."""

import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from . import _native, _options
from ._options import Dialect

__all__ = ["Call", "Request", "StrictProvider", "Violation", "check"]


class Violation(NamedTuple):
    """One thing that is wrong with a request."""

    rule: str
    """The rule, named for the way in which it is broken, such as `OrphanResult`."""
    path: str
    """Where, as keys and indices joined by dots: `messages.3.content.0`."""
    message: str


def check(body: Mapping[str, Any], dialect: Dialect) -> list[Violation]:
    """All that a provider would reject in the shape of a request's body."""
    return [Violation(*found) for found in _native.check(_native.dumps(body, "body"), dialect)]


@dataclass(frozen=True)
class Request:
    """A request that a `StrictProvider` accepted."""

    system: str | None
    texts: list[str]
    """The text of each message and each tool result, oldest first."""
    tools: list[str]
    """The names of the tools on offer."""


@dataclass(frozen=True)
class Call:
    """A reply that calls a tool."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    reasoning: str | None = None
    """What the model thinks first. The provider signs it, and checks it when it comes back."""


class StrictProvider:
    """A server on `127.0.0.1` that speaks every dialect, and refuses what providers refuse.

    Give a client `url` as its base URL, with `/v1` added for OpenAI's SDK, and any key. Each
    request that is valid and fits `window` goes to `answer`, which returns the reply. Use the
    provider in a `with` statement, which stops it and raises the first exception of `answer`.
    """

    def __init__(
        self, answer: Callable[[Request], str | Call], *, window: int, model: str = "model"
    ) -> None:
        self._answer = answer
        self._numbers = itertools.count(1)
        self._raised: Exception | None = None
        self._server = _native.Server(model, _options.checked_window(window), self._reply)
        self.url = self._server.url

    @property
    def violations(self) -> list[Violation]:
        """All that was wrong with the requests so far, overflows included."""
        return [Violation(*found) for found in self._server.violations()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
        if self._raised is not None:
            raise self._raised

    def _reply(self, request: str) -> str:
        try:
            return json.dumps(self._blocks(self._answer(Request(**json.loads(request)))))
        except Exception as error:
            self._raised = self._raised or error
            raise

    def _blocks(self, reply: str | Call) -> list[dict[str, Any]]:
        if isinstance(reply, str):
            return [{"text": reply}]
        arguments = _native.dumps(reply.arguments, "arguments")
        call = {"id": f"call_{next(self._numbers)}", "name": reply.name, "arguments": arguments}
        thought = {"issuer": {"provider": "strict", "name": ""}, "text": reply.reasoning}
        return [*([{"reasoning": thought}] if reply.reasoning else []), {"tool_call": call}]
