from pathlib import Path
from typing import Any

import pytest
from inspect_ai import Task, eval
from inspect_ai.agent import as_solver, react
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample, read_eval_log
from inspect_ai.model import ChatMessage, ChatMessageUser, ModelAPI, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolDef

from ctxkit_py.inspect_ai import ContextCompaction
from ctxkit_py.testing import StrictProvider
from long_task import STEPS, TASK, WINDOW, Reader, read


@pytest.fixture(autouse=True)
def offline(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """Inspect would download a tokenizer, and write to the user's own folders."""

    async def count(self: ModelAPI, text: str) -> int:
        return len(text) // 3

    monkeypatch.setattr(ModelAPI, "count_text_tokens", count)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


async def read_file(number: int) -> str:
    """Reads a file.

    Args:
        number: Which file.
    """
    return read(number)


@solver
def restore(stored: dict[str, Any]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        for name, value in stored.items():
            state.store.set(name, value)
        return state

    return solve


def test_200_steps_pass_across_a_restart_from_the_log(tmp_path: Path) -> None:
    def run(messages: list[ChatMessage], stored: dict[str, Any]) -> EvalSample:
        url = f"{provider.url}/v1"
        llm = get_model("openai-api/strict/model", base_url=url, api_key="key", memoize=False)
        compaction = ContextCompaction(window=WINDOW)
        tools = [ToolDef(read_file, "read"), compaction.recall]
        agent = react(prompt=None, tools=tools, compaction=compaction, submit=False)
        task = Task([Sample(messages)], solver=[restore(stored), as_solver(agent)])
        [log] = eval(task, llm, log_dir=str(tmp_path), max_tokens=1_000)
        assert log.status == "success", log.error
        [sample] = read_eval_log(log.location, resolve_attachments=True).samples or []
        return sample

    model = Reader()
    with StrictProvider(model, window=WINDOW) as provider:
        first = run([ChatMessageUser(content=TASK)], {})
        second = run([*first.messages, ChatMessageUser(content="Go on.")], first.store)
        assert provider.violations == []
    # A new agent starts from all of the messages, so it compacts at once.
    model.check(keeps_cache=False)
    assert len(second.messages) == 2 * STEPS
    ids = [message["id"] for message in second.store["ctxkit"]["history"]]
    assert ids == [message.id for message in second.messages[: len(ids)]]
