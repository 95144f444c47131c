import asyncio
from typing import Any

import pytest

from ctxkit_py import CannotFit, Context, ContextWarning, Error, InvalidBody, InvalidSetting
from long_task import NARRATIVE, WINDOW, chat_history


def user(content: object) -> dict[str, object]:
    return {"role": "user", "content": content}


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("Hello.", "body"),
        (None, "body"),
        ({"model": "m"}, "messages"),
        ([], "messages"),
        ({"messages": 7}, "messages"),
        ({"messages": [user("Hi."), 7]}, r"messages\[1\]"),
        ({"messages": [user("Hi."), user([{"text": {1}}])]}, r"messages\[1\]\.content\[0\]\.text"),
        ({"messages": [user("Hi.")], "tools": [print]}, r"tools\[0\]"),
    ],
)
def test_a_body_that_is_not_one_names_the_place(body: Any, place: str) -> None:
    with pytest.raises(InvalidBody, match=place):
        Context(window=WINDOW).fit(body)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"window": -1}, "window"),
        ({"window": "200k"}, "window"),
        ({"window": 3}, "window"),
        ({"windw": WINDOW}, "windw"),
        ({"policy": "leen"}, "lean"),
        ({"policy": {"clear_att": 5}}, "clear_att"),
        ({"policy": {"clear_at": 90}}, "clear_at"),
        ({"policy": {"clear_at": 0.4}}, "clear_at"),
        ({"pins": ["Be brief."]}, "pins"),
        ({"path_arguments": {"read": 1}}, "path_arguments.read"),
        ({"dialect": "cohere"}, "dialect"),
        ({"summarizer": "gpt"}, "summarizer"),
        ({"workspace": "no such folder"}, "no such folder"),
        ({"state": "{"}, "state"),
        ({"state": '{"dialect": null, "state": {"version": 99}}'}, "upgrade"),
    ],
)
def test_a_bad_option_is_named(options: dict[str, Any], named: str) -> None:
    with pytest.raises(InvalidSetting, match=named):
        Context(**options)


def test_an_unknown_model_asks_for_its_window() -> None:
    with pytest.raises(InvalidSetting, match="window"):
        Context().fit({"model": "mine", "messages": [user("Hi.")]})


def test_what_cannot_fit_is_named() -> None:
    with pytest.raises(CannotFit, match="the largest part is"):
        Context(window=WINDOW).fit([user("word " * 100_000)])


def test_a_cycle_is_an_error() -> None:
    message = user(None)
    message["content"] = [message]
    with pytest.raises(InvalidBody, match=r"messages\[0\]\.content.*holds itself"):
        Context(window=WINDOW).fit([message])


def test_very_deep_nesting_is_an_error() -> None:
    nested: list[Any] = []
    for _ in range(200_000):
        nested = [nested]
    with pytest.raises(InvalidBody, match="levels deep"):
        Context(window=WINDOW).fit([user(nested)])


def test_lone_surrogates_are_read_and_passed_on() -> None:
    history = [*chat_history(60), user("caf\udce9")]
    history[2]["content"] += "\ud800"
    context = Context(window=WINDOW, summarizer=lambda _: "Half a pair: \ud83d")
    assert context.fit(history)[-1] is history[-1]


def test_an_exception_in_a_summarizer_is_a_warning_with_its_traceback() -> None:
    def broken(prompt: str) -> str:
        raise KeyError("no key")

    history = chat_history(20)
    context = Context(window=WINDOW, policy={"clearing": False}, summarizer=broken)
    with pytest.warns(ContextWarning, match=r"(?s)Traceback.*in broken.*KeyError"):
        assert context.fit(history) == history
    assert context.overview and "no key" in context.overview.warnings[0]
    assert "HTTP" not in context.overview.warnings[0]


def test_a_summarizer_that_returns_no_text_is_a_warning() -> None:
    def wrong(prompt: str) -> Any:
        return {"text": NARRATIVE}

    with pytest.warns(ContextWarning, match="not dict"):
        Context(window=WINDOW, summarizer=wrong).fit(chat_history(60))


def test_ctrl_c_in_a_summarizer_reaches_the_caller_and_changes_nothing() -> None:
    answers: list[BaseException] = [KeyboardInterrupt()]

    def summarizer(prompt: str) -> str:
        if answers:
            raise answers.pop()
        return NARRATIVE

    context = Context(window=WINDOW, summarizer=summarizer)
    context.fit(chat_history(3))
    before = context.to_json()
    with pytest.raises(KeyboardInterrupt):
        context.fit(chat_history(60))
    assert context.to_json() == before
    assert NARRATIVE in str(context.fit(chat_history(60)))


def test_a_context_in_use_says_so_and_is_free_once_cancelled() -> None:
    async def never(prompt: str) -> str:
        return await asyncio.Future()

    async def main() -> None:
        context = Context(window=WINDOW, summarizer=never)
        first = asyncio.create_task(context.afit(chat_history(60)))
        await asyncio.sleep(0)
        with pytest.raises(Error, match="give each conversation its own"):
            context.fit(chat_history(1))
        first.cancel()
        await asyncio.wait([first])
        assert context.fit(chat_history(1)) == chat_history(1)

    asyncio.run(main())
