import asyncio
from pathlib import Path
from typing import Any

from agents import Agent, OpenAIResponsesModel, Runner, SQLiteSession, function_tool
from agents.run import CallModelData, ModelInputData
from openai import AsyncOpenAI

from ctxkit_py.openai_agents import ContextFilter
from ctxkit_py.testing import StrictProvider
from long_task import TASK, WINDOW, Reader, read


def test_200_steps_pass_across_a_restart_from_a_session(tmp_path: Path) -> None:
    async def run(words: str, state: str | None) -> str:
        async with AsyncOpenAI(base_url=f"{provider.url}/v1", api_key="key") as client:
            llm = OpenAIResponsesModel("model", client)
            agent = Agent[None]("reader", model=llm, tools=[function_tool(read)])
            context = ContextFilter(window=WINDOW, state=state)
            session = SQLiteSession("1", tmp_path / "sessions")
            await Runner.run(input=words, session=session, max_turns=200, **context.on(agent))
            session.close()
            return context.to_json()

    model = Reader(reasoning="One more.")
    with StrictProvider(model, window=WINDOW) as provider:
        asyncio.run(run("Go on.", asyncio.run(run(TASK, None))))
        assert provider.violations == []
    model.check()


def test_results_for_calls_that_the_server_holds_are_left_alone() -> None:
    items: Any = [{"type": "function_call_output", "call_id": "call_1", "output": "Done."}]
    data = CallModelData(ModelInputData(items, None), Agent[None]("reader"), None)
    assert asyncio.run(ContextFilter(window=WINDOW)(data)).input == items
