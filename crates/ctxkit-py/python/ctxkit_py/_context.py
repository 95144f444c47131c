"""Fits the request bodies of one conversation."""

import json
import warnings
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Unpack, overload

from . import _native, _options, _overview, _recall, _refusal, _summaries
from ._options import Dialect, Options
from ._overview import Overview
from ._summaries import Summarizer
from .errors import ContextWarning, Error, InvalidBody, InvalidSetting

_Body = Mapping[str, Any] | Sequence[Any]

_HISTORY_KEYS = ("messages", "input", "contents")
_COUNTED_KEYS = (*_HISTORY_KEYS, "system", "instructions", "systemInstruction", "tools")


class Context:
    """Keeps the requests of one conversation valid and inside the model's window.

    Call `fit` before each request with your full history, not with what it returned. You may append
    to the history, edit it or cut it short between calls.

        context = Context(window=200_000, policy="lean")
        reply = client.messages.create(**context.fit(body))
        context.observe(reply.usage)

    Without a `summarizer`, summaries are digests that code writes. `dialect` is told from the body
    unless you give it. `state` is what `to_json` returned. A context can be pickled if its
    summarizer can.
    """

    def __init__(
        self,
        *,
        summarizer: Summarizer | None = None,
        dialect: Dialect | None = None,
        state: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._arguments = {"summarizer": summarizer, "dialect": dialect, **options}
        self._options = _options.parse(options, dialect)
        self._summarizer = _summaries.checked(summarizer)
        self._state, self._dialect = (_native.State(), None) if state is None else _restore(state)
        self._settings: _native.Settings | None = None
        self.overview: Overview | None = None
        """What the last request holds, and what was done to it."""

    @overload
    def fit(self, body: Mapping[str, Any]) -> dict[str, Any]: ...
    @overload
    def fit(self, body: Sequence[Any]) -> list[Any]: ...
    def fit(self, body: _Body) -> Any:
        """The body, or the bare list of messages, to send in place of `body`.

        The argument is not changed. Messages that need no edit are the same objects in the result.
        Raises `InvalidBody` or `CannotFit`, and then remembers what it did before.
        """
        return self._finish(body, *_summaries.run(self._start(body), self._summarizer))

    @overload
    async def afit(self, body: Mapping[str, Any]) -> dict[str, Any]: ...
    @overload
    async def afit(self, body: Sequence[Any]) -> list[Any]: ...
    async def afit(self, body: _Body) -> Any:
        """Like `fit`, but an async summarizer is awaited on the running loop."""
        return self._finish(body, *await _summaries.arun(self._start(body), self._summarizer))

    def observe(self, usage: object) -> None:
        """Takes the usage of the last request, or the whole reply, to make the next count exact."""
        if not self._state.observe(_native.dumps(usage, "usage"), self._dialect) and usage:
            problem = "this usage does not state the size of the prompt, so counts stay estimates"
            warnings.warn(problem, ContextWarning, 2)

    def recover(self, error: BaseException) -> bool:
        """Learns from the exception that the last request raised, such as an overflow.

        Returns whether fitting again will give a different request, which may pass.
        """
        return self._state.recover(*_refusal.read(error))

    def paused(self, pause: timedelta) -> None:
        """Says how long ago the last request was sent. An expired cache makes a rewrite free."""
        self._state.paused(pause)

    @staticmethod
    def recall_tool(dialect: Dialect) -> dict[str, Any]:
        """The entry for a body's `tools` that lets the model read what has left the window."""
        return _recall.tool(dialect)

    def recall(self, arguments: str | Mapping[str, Any], body: _Body | None = None) -> str:
        """Answers the model's call of `recall`. Bad arguments give a text that tells it so.

        It reads the history that was last fitted. A context that was just restored needs `body`.
        """
        settings = self._settings if body is None else self._read(body)
        if settings is None:
            raise Error("nothing has been fitted since this context was made: pass the body too")
        return self._state.recall(settings, None, _recall.arguments(arguments))

    def to_json(self) -> str:
        """The summary, the placeholders and some hashes, but no copy of the history."""
        return json.dumps({"dialect": self._dialect, "state": json.loads(self._state.to_json())})

    def __getstate__(self) -> dict[str, Any]:
        return {**self._arguments, "state": self.to_json()}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        Context.__init__(self, **arguments)

    def _read(self, body: _Body) -> _native.Settings:
        if isinstance(body, Mapping):
            return self._options.read(_dumps_body(body))
        if not isinstance(body, list | tuple):
            kind = type(body).__name__
            raise InvalidBody(f"body: it is a `{kind}`, and must be a dict or a list of messages")
        return self._options.read(_native.dumps(body, "messages"))

    def _start(self, body: _Body) -> _native.Fitting:
        settings = self._read(body)
        if self._dialect not in (None, settings.dialect):
            # A list of plain text shows its dialect only later. The engine would take that for a
            # change of model, and remove the model's reasoning.
            self._state = _native.State()
        work = self._state.fit_body(settings, self._summarizer is not None)
        self._settings, self._dialect = settings, settings.dialect
        return work

    def _finish(self, body: _Body, edited: str | None, overview: str) -> Any:
        self.overview = _overview.logged(overview)
        if not isinstance(body, Mapping):
            return list(body) if edited is None else _reuse(body, json.loads(edited))
        key = next((key for key in _HISTORY_KEYS if body.get(key)), None)
        if key is None:
            return dict(body)
        history = body[key]
        if edited is None:
            return {**body, key: list(history) if isinstance(history, list) else history}
        originals = history if isinstance(history, list | tuple) else [history]
        return {**body, key: _reuse(originals, json.loads(edited)[key])}


def _restore(stored: str) -> tuple[_native.State, str | None]:
    try:
        fields = json.loads(stored)
        state, dialect = json.dumps(fields["state"]), fields["dialect"]
    except (ValueError, TypeError, KeyError) as error:
        raise InvalidSetting("`state` must be what `to_json` returned") from error
    return _native.State(state), dialect


def _dumps_body(body: Mapping[str, Any]) -> str:
    """Leaves out what an SDK takes beside JSON, such as a timeout, or its marker for "not given"."""
    members = []
    for key, value in body.items():
        try:
            members.append(f"{json.dumps(str(key))}:{_native.dumps(value, str(key))}")
        except InvalidBody:
            if key in _COUNTED_KEYS and value:
                raise
    return f"{{{','.join(members)}}}"


def _reuse(originals: Sequence[Any], edited: list[Any]) -> list[Any]:
    """The edited messages, with the caller's own object for each that is as it was."""
    known = {_native.dumps(message, "message"): message for message in originals}
    return [known.get(_native.dumps(message, "message"), message) for message in edited]
