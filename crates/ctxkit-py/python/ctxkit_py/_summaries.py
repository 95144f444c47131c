"""Runs native work to its end, and has the user's callable write each summary that it asks for."""

import asyncio
import inspect
import traceback
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeAlias

from . import _native, _refusal
from .errors import ContextWarning, InvalidSetting

Summarizer: TypeAlias = Callable[[str], str | Awaitable[str]]
"""Is given a whole prompt, and returns a model's answer to it. It may be plain or async."""


def checked(summarizer: Summarizer | None) -> Summarizer | None:
    if summarizer is not None and not callable(summarizer):
        raise InvalidSetting("`summarizer` must be a callable that takes a prompt and returns text")
    return summarizer


def run(work: _native.Fitting, summarizer: Summarizer | None) -> tuple[Any, ...]:
    with closing(work):
        while isinstance(step := work.advance(), str):
            assert summarizer is not None
            with _failure_reported(work):
                text = summarizer(step)
                _answer(work, _wait_for(text) if inspect.isawaitable(text) else text)
        return step


async def arun(work: _native.Fitting, summarizer: Summarizer | None) -> tuple[Any, ...]:
    with closing(work):
        while isinstance(step := work.advance(), str):
            assert summarizer is not None
            with _failure_reported(work):
                text = summarizer(step)
                _answer(work, await text if inspect.isawaitable(text) else text)
        return step


def _wait_for(text: Awaitable[str]) -> str:
    async def wait() -> str:
        return await text

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # This thread's loop, such as a notebook's, cannot run while a plain call blocks it.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(lambda: asyncio.run(wait())).result()
    return asyncio.run(wait())


def _answer(work: _native.Fitting, text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"a summarizer returns the summary as a str, not {type(text).__name__}")
    work.answer(text)


@contextmanager
def _failure_reported(work: _native.Fitting) -> Iterator[None]:
    """The work goes on without the summary. Ctrl-C and cancellation pass through, and end it."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        will_ask_again = work.fail(*_refusal.read(error), repr(error))
        if not will_ask_again:
            warnings.warn(f"the summarizer failed:\n{traceback.format_exc()}", ContextWarning, 2)
