"""What the adapters share: fits a framework's own messages, and converts each only once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeAlias, TypedDict, TypeVar

from . import _blocks, _native, _overview, _recall, _refusal, _summaries
from ._blocks import Block, Call, Changes, Result
from ._summaries import Summarizer

M = TypeVar("M")
Role: TypeAlias = Literal["system", "user", "assistant"]

# Each recovery makes the request smaller, so this only ends a dispute with an odd server.
MAX_RECOVERIES = 4


class Codec(Protocol[M]):
    """Reads and writes the messages of one framework."""

    def describe(self, message: M) -> tuple[Role, list[Block]]: ...
    def edit(self, message: M, changes: Changes) -> M:
        """A copy of `message` with these changes, and all else as it was."""

    def user(self, text: str) -> M: ...
    def reply(self, calls: list[Call]) -> M: ...
    def result(self, result: Result, tool: str) -> M: ...


@dataclass(frozen=True)
class Head:
    """All that a request has beside its messages."""

    model: str
    system: str | None = None
    tools: Sequence[object] = ()
    """Each in the form of any provider's API."""
    max_output: int | None = None

    def body(self) -> str:
        fields = {"model": self.model, "system": self.system, "max_tokens": self.max_output}
        messages = [{"role": "user", "content": "."}]
        return _native.dumps({**fields, "tools": self.tools, "messages": messages}, "request")


def function(name: str, description: str | None, parameters: object) -> dict[str, Any]:
    described = {"name": name, "description": description or "", "parameters": parameters}
    return {"type": "function", "function": described}


class Saved(TypedDict):
    """A session in the form that a framework stores."""

    model: str
    state: str


class Session(Generic[M]):
    """One conversation. `options` must have been parsed for the dialect `openai-chat`."""

    def __init__(self, codec: Codec[M], options: _native.Options, saved: Saved | None) -> None:
        self._codec = codec
        self._options = options
        self._state = _native.State(saved["state"] if saved else None)
        self._model = saved["model"] if saved else ""
        self._head: tuple[str, _native.Settings] | None = None
        self._history: list[M] = []
        self._described: list[_native.Message] = []
        # The last request, as the engine placed it and as it was sent.
        self._places: list[tuple[int | None, str | None]] = []
        self._fitted: list[tuple[int | None, M]] = []
        self._edited: dict[tuple[_native.Message, str], M] = {}

    def fit(
        self, head: Head, history: Sequence[M], summarizer: Summarizer | None
    ) -> list[tuple[int | None, M]]:
        """The messages to send, each with its index in `history` unless it is new."""
        return self._finish(*_summaries.run(self._start(head, history, summarizer), summarizer))

    async def afit(
        self, head: Head, history: Sequence[M], summarizer: Summarizer | None
    ) -> list[tuple[int | None, M]]:
        work = self._start(head, history, summarizer)
        return self._finish(*await _summaries.arun(work, summarizer))

    def observe(self, prompt: int, output: int, reasoning: int = 0) -> None:
        self._state.observe_counts(prompt, output, reasoning)

    def recover(self, error: BaseException) -> bool:
        return self._state.recover(*_refusal.read(error))

    def recall(self, history: Sequence[M], arguments: object) -> str:
        settings = self._options.read(Head(self._model).body())
        described = list(map(self._describe, history))
        return self._state.recall(settings, described, _recall.arguments(arguments))

    def save(self) -> Saved:
        return {"model": self._model, "state": self._state.to_json()}

    def _describe(self, message: M) -> _native.Message:
        role, blocks = self._codec.describe(message)
        return _native.Message(_native.dumps({"role": role, "content": blocks}, "message"))

    def _start(
        self, head: Head, history: Sequence[M], summarizer: Summarizer | None
    ) -> _native.Fitting:
        body = head.body()
        if self._head is None or self._head[0] != body:
            self._head, self._model = (body, self._options.read(body)), head.model
        known = zip(history, self._history, self._described, strict=False)
        described = [was if new is old else self._describe(new) for new, old, was in known]
        if described != self._described:
            self._places, self._fitted = [], []
        described.extend(map(self._describe, history[len(described) :]))
        self._history, self._described = list(history), described
        return self._state.fit_messages(self._head[1], described, summarizer is not None)

    def _finish(
        self, places: list[tuple[int | None, str | None]], overview: str
    ) -> list[tuple[int | None, M]]:
        _overview.logged(overview)
        earlier = self._edited
        # Between rewrites a request starts with the last one, so only its end has to be made.
        if not self._places or places[: len(self._places)] != self._places:
            self._places, self._fitted, self._edited = [], [], {}
        fitted = list(self._fitted)
        for index, written in places[len(self._places) :]:
            if index is None:
                fitted.extend((None, new) for new in self._write(json.loads(written or ""), fitted))
            elif written is None:
                fitted.append((index, self._history[index]))
            else:
                key = (self._described[index], written)
                edited = earlier.get(key)
                if edited is None:
                    changes = {at: _blocks.parse(block) for at, block in json.loads(written)}
                    edited = self._codec.edit(self._history[index], changes)
                self._edited[key] = edited
                fitted.append((index, edited))
        self._places, self._fitted = places, fitted
        return fitted

    def _write(self, message: dict[str, Any], before: list[tuple[int | None, M]]) -> list[M]:
        """A message that the engine adds: a summary, a pin, or results that were missing."""
        blocks = [_blocks.parse(block) for block in message["blocks"]]
        if message["role"] == "assistant":
            return [self._codec.reply([block for block in blocks if isinstance(block, Call)])]
        results = [block for block in blocks if isinstance(block, Result)]
        written = [self._codec.result(it, self._tool(it.call_id, before)) for it in results]
        if texts := [block for block in blocks if isinstance(block, str)]:
            written.append(self._codec.user("\n\n".join(texts)))
        return written

    def _tool(self, call_id: str, before: list[tuple[int | None, M]]) -> str:
        blocks = (block for _, it in reversed(before) for block in self._codec.describe(it)[1])
        calls = (block for block in blocks if block["type"] == "tool_use")
        return next((call["name"] for call in calls if call["id"] == call_id), "")
