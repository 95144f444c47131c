import asyncio
from pathlib import Path
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver

from ctxkit_py.langchain import ContextMiddleware
from ctxkit_py.testing import StrictProvider
from long_task import STEPS, TASK, WINDOW, Reader, chat_history, read


def connect(api: str, provider: StrictProvider) -> BaseChatModel:
    options: dict[str, Any] = {"model": "model", "api_key": "key", "max_tokens": 1_000}
    if api == "anthropic":
        return ChatAnthropic(base_url=provider.url, **options)
    if api == "openai":
        options.update(use_responses_api=True, store=False, include=["reasoning.encrypted_content"])
    return ChatOpenAI(base_url=f"{provider.url}/v1", **options)


def sent(middleware: ContextMiddleware, history: list[Any]) -> list[Any]:
    requests = []

    def handler(request: ModelRequest[Any]) -> ModelResponse[Any]:
        requests.append(request.messages)
        return ModelResponse([AIMessage("Done.")])

    model = FakeListChatModel(responses=["A summary."])
    middleware.wrap_model_call(ModelRequest(model=model, messages=history), handler)
    return requests[0]


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai"])
def test_200_steps_pass_across_a_restart_from_the_checkpointer(api: str, tmp_path: Path) -> None:
    model = Reader(reasoning=None if api == "openai-chat" else "One more.")
    config: RunnableConfig = {"configurable": {"thread_id": "1"}, "recursion_limit": 1_000}
    with StrictProvider(model, window=WINDOW) as provider:
        for words in (TASK, "Go on."):
            with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints")) as checkpointer:
                agent = create_agent(
                    connect(api, provider),
                    [read],
                    system_prompt="Be careful.",
                    middleware=[ContextMiddleware(window=WINDOW)],
                    checkpointer=checkpointer,
                )
                question: Any = {"messages": [HumanMessage(words)]}
                state = agent.invoke(question, config, durability="exit")
        assert provider.violations == []
    model.check()
    assert len(state["messages"]) == 2 * STEPS
    assert state["messages"][2].content == read(1)


@pytest.mark.parametrize("is_async", [False, True])
def test_an_overflow_is_recovered_from(is_async: bool) -> None:
    with StrictProvider(lambda _: "Done.", window=10_000) as provider:
        middleware = [ContextMiddleware(window=200_000)]
        agent = create_agent(connect("openai-chat", provider), [read], middleware=middleware)
        question: Any = {"messages": chat_history(30)}
        state = asyncio.run(agent.ainvoke(question)) if is_async else agent.invoke(question)
        assert state["messages"][-1].text == "Done."
        assert provider.violations


def test_untouched_messages_are_the_same_objects_and_edited_ones_keep_their_fields() -> None:
    history = convert_to_messages(chat_history(20))
    history[2] = ToolMessage(read(0), tool_call_id="call_0", artifact="rows", id="mine")
    fitted = sent(ContextMiddleware(window=WINDOW, policy={"keep_recent": 2}), history)
    assert fitted[1] is history[1] and fitted[-1] is history[-1]
    assert (fitted[2].artifact, fitted[2].id) == ("rows", "mine")
    assert len(fitted[2].content) < 200 and history[2].content == read(0)


def test_a_long_result_is_shortened_and_keeps_its_image() -> None:
    image = {"type": "image", "url": "https://example.com/a.png"}
    history = convert_to_messages(chat_history(1))
    history[2] = ToolMessage([read(0) * 20, image], tool_call_id="call_0")
    text, kept = sent(ContextMiddleware(window=WINDOW), history)[2].content
    assert len(text["text"]) < len(read(0) * 5) and kept == image


def test_a_call_without_a_result_is_given_one() -> None:
    history = [*convert_to_messages(chat_history(1))[:2], HumanMessage("Stop.")]
    result = sent(ContextMiddleware(window=WINDOW), history)[2]
    assert (result.tool_call_id, result.name, result.status) == ("call_0", "read", "error")


def test_an_empty_string_stays_as_a_result_and_an_empty_list_gets_a_note() -> None:
    history = convert_to_messages(chat_history(1))
    history[2] = ToolMessage("", tool_call_id="call_0")
    assert sent(ContextMiddleware(window=WINDOW), history)[2] is history[2]
    history[2] = ToolMessage([], tool_call_id="call_0")
    assert sent(ContextMiddleware(window=WINDOW), history)[2].content == "(no output)"


def test_long_arguments_are_shortened_in_both_places_that_hold_them() -> None:
    history = convert_to_messages(chat_history(1))
    arguments = {"text": read(0) * 60}
    history[1] = AIMessage(
        [{"type": "tool_use", "id": "call_0", "name": "write", "input": arguments}],
        tool_calls=[{"id": "call_0", "name": "write", "args": arguments}],
    )
    reply = sent(ContextMiddleware(window=WINDOW), history)[1]
    assert reply.content[0]["input"] == reply.tool_calls[0]["args"] != arguments
