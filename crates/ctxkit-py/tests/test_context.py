import asyncio
import copy
import pickle
import sys
import threading
from datetime import timedelta
from pathlib import Path
from typing import Any

import anthropic
import openai
import pytest

from ctxkit_py import Context, ContextWarning, Error
from ctxkit_py.testing import StrictProvider, check
from long_task import NARRATIVE, TASK, WINDOW, Reader, chat_history, read


def long_body(dialect: str) -> dict[str, Any]:
    if dialect == "openai-chat":
        return {"model": "m", "messages": chat_history(60)}
    items: list[Any] = []
    for step in range(60):
        name, text = f"call_{step}", read(step)
        call = {"type": "tool_use", "id": name, "name": "read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": name, "content": text}
        response = {"name": "read", "response": {"output": text}}
        signed = {"functionCall": {"name": "read", "args": {}}, "thoughtSignature": "c2ln"}
        exchanges: dict[str, list[Any]] = {
            "anthropic": [
                {"role": "assistant", "content": [call]},
                {"role": "user", "content": [result]},
            ],
            "openai": [
                {"type": "function_call", "call_id": name, "name": "read", "arguments": "{}"},
                {"type": "function_call_output", "call_id": name, "output": text},
            ],
            "gemini": [
                {"role": "model", "parts": [signed]},
                {"role": "user", "parts": [{"functionResponse": response}]},
            ],
        }
        items += exchanges[dialect]
    if dialect == "gemini":
        return {"contents": [{"role": "user", "parts": [{"text": TASK}]}, *items]}
    items.insert(0, {"role": "user", "content": TASK})
    if dialect == "openai":
        return {"model": "m", "input": items}
    return {"model": "m", "max_tokens": 1_000, "messages": items}


def write_summary(prompt: str) -> str:
    assert TASK in prompt or NARRATIVE in prompt
    return NARRATIVE


async def write_summary_later(prompt: str) -> str:
    await asyncio.sleep(0)
    return write_summary(prompt)


@pytest.mark.parametrize("dialect", ["anthropic", "openai", "openai-chat", "gemini"])
def test_a_body_of_each_dialect_is_fitted_and_the_argument_is_left_alone(dialect: Any) -> None:
    body = long_body(dialect)
    body["tools"] = [Context.recall_tool(dialect)]
    before = copy.deepcopy(body)
    context = Context(window=WINDOW)
    fitted = context.fit(body)
    assert body == before
    assert len(str(fitted)) < len(str(body)) / 2
    assert check(fitted, dialect) == []
    assert context.overview and context.overview.actions and context.overview.size < WINDOW
    assert "swordfish3." in context.recall({"query": "password of file 3 "})


def test_untouched_messages_of_a_bare_list_are_the_same_objects() -> None:
    history = chat_history(60)
    assert Context(window=WINDOW).fit(history)[-1] is history[-1]


def test_arguments_of_an_sdk_that_are_not_json_are_passed_on() -> None:
    extras = {"timeout": openai.Timeout(3), "tools": openai.omit}
    fitted = Context(window=WINDOW).fit({**long_body("openai-chat"), **extras})
    assert all(fitted[name] is value for name, value in extras.items())


def test_a_known_model_needs_no_window() -> None:
    context = Context()
    context.fit({"model": "claude-haiku-4-5", "max_tokens": 9, "messages": chat_history(0)})
    assert context.overview and context.overview.window == 200_000


def test_anthropics_sdk_runs_a_long_task_with_its_own_objects_across_a_pickle() -> None:
    model = Reader(reasoning="One more.")
    with StrictProvider(model, window=WINDOW) as provider:
        client = anthropic.Anthropic(base_url=provider.url, api_key="key")
        context = Context(window=WINDOW, summarizer=write_summary)
        messages: list[Any] = []
        tools = [Context.recall_tool("anthropic")]
        body = {"model": "model", "max_tokens": 1_000, "tools": tools, "messages": messages}
        for words in (TASK, "Go on."):
            messages.append({"role": "user", "content": words})
            while True:
                reply = client.messages.create(**context.fit(body))
                context.observe(reply.usage)
                messages.append({"role": "assistant", "content": reply.content})
                if (call := reply.content[-1]).type != "tool_use":
                    break
                text = read(**call.input) if call.name == "read" else context.recall(call.input)
                result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
                messages.append({"role": "user", "content": [result]})
            context = pickle.loads(pickle.dumps(context))
        assert provider.violations == []
    assert "swordfish3." in model.requests[-2].texts[-1]


def test_an_overflow_is_recovered_from() -> None:
    with StrictProvider(lambda _: "Done.", window=10_000) as provider:
        client = openai.OpenAI(base_url=f"{provider.url}/v1", api_key="key")
        context = Context(window=200_000)
        body = {"model": "model", "messages": chat_history(30)}
        with pytest.raises(openai.BadRequestError) as refused:
            client.chat.completions.create(**context.fit(body))
        assert context.recover(refused.value)
        assert client.chat.completions.create(**context.fit(body)).choices
        assert not context.recover(ConnectionError("the network is down"))


def test_reported_usage_corrects_the_next_count() -> None:
    context = Context(window=WINDOW)
    context.fit(chat_history(2))
    assert context.overview
    reported = context.overview.size + 700
    context.observe({"prompt_tokens": reported, "completion_tokens": 9})
    context.fit([*chat_history(2), {"role": "assistant", "content": "Hm."}, *chat_history(0)])
    assert reported < context.overview.size < reported + 100


def test_a_usage_without_counts_is_warned_of() -> None:
    with pytest.warns(ContextWarning, match="size of the prompt"):
        Context(window=WINDOW).observe({"tokens": 5})


def test_a_pause_that_let_the_cache_expire_allows_an_early_clear() -> None:
    def actions(pause: timedelta) -> list[str]:
        context = Context(window=200_000, policy={"lean": True, "keep_recent": 2})
        context.fit(chat_history(29))
        context.paused(pause)
        context.fit(chat_history(30))
        return context.overview.actions if context.overview else []

    assert not actions(timedelta(seconds=1))
    assert actions(timedelta(hours=2))


@pytest.mark.parametrize("summarizer", [write_summary, write_summary_later])
def test_a_summarizer_is_plain_or_async_wherever_it_is_called_from(summarizer: Any) -> None:
    def context() -> Context:
        return Context(window=WINDOW, summarizer=summarizer)

    async def blocking() -> list[Any]:
        return context().fit(history)

    history = chat_history(60)
    fitted = context().fit(history)
    assert NARRATIVE in str(fitted)
    assert asyncio.run(context().afit(history)) == asyncio.run(blocking()) == fitted


def test_a_state_from_json_gives_the_same_request_without_another_summary() -> None:
    history = chat_history(60)
    first = Context(window=WINDOW, summarizer=write_summary)
    fitted = first.fit(history)
    restored = Context(window=WINDOW, state=first.to_json())
    with pytest.raises(Error, match="pass the body"):
        restored.recall({"query": "swordfish3."})
    assert "swordfish3." in restored.recall('{"query": "swordfish3."}', history)
    assert restored.fit(history) == fitted


def test_a_workspaces_guidance_and_pins_outlast_a_summary(tmp_path: Path) -> None:
    (tmp_path / "AGENTS.md").write_text("Indent with tabs.")
    context = Context(window=WINDOW, workspace=tmp_path, pins={"tone": "Be brief."})
    context.fit(chat_history(0))
    fitted = str(context.fit(chat_history(60)))
    assert fitted.count("Indent with tabs.") == fitted.count("Be brief.") == 1


def test_a_nested_rule_enters_when_a_tool_touches_its_folder(tmp_path: Path) -> None:
    (tmp_path / "src").mkdir()
    (tmp_path / "src/AGENTS.md").write_text("Indent with tabs.")
    context = Context(window=WINDOW, workspace=tmp_path, path_arguments={"read": "path"})
    assert "with tabs" not in str(context.fit(chat_history(0)))
    history = chat_history(1)
    history[1]["tool_calls"][0]["function"]["arguments"] = '{"path": "src/a.py"}'
    assert "with tabs" in str(context.fit(history))


def test_reasoning_is_kept_when_a_bare_list_first_shows_its_dialect() -> None:
    context = Context(window=WINDOW)
    history = long_body("anthropic")["messages"][:3]
    context.fit(history[:1])
    history[1]["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": "s"})
    assert context.fit(history) == history


def test_other_threads_run_while_a_body_is_fitted() -> None:
    history, context = chat_history(200), Context(window=WINDOW)
    go, ran = threading.Event(), threading.Event()

    def run() -> None:
        go.wait()
        ran.set()

    thread = threading.Thread(target=run)
    interval = sys.getswitchinterval()
    # The interpreter now never takes the lock from this thread, so only ctxkit can let go of it.
    sys.setswitchinterval(1_000)
    try:
        thread.start()
        go.set()
        context.fit(history)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        thread.join()
