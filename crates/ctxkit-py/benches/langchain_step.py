"""Times a step of a LangChain agent's middleware, 1,000 steps into a run: ours, and LangChain's own.

Each step adds a call and its result. Both keep 20 results and start to clear at half the window.
Ours includes converting the new messages and serializing its state. Install a release build first.
"""

import statistics
import time
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from ctxkit_py.langchain import ContextMiddleware

WINDOW = 200_000
STEPS = 1_000
TIMED_STEPS = 100


class Agent:
    def __init__(self, middleware: AgentMiddleware[Any, Any]) -> None:
        self.middleware = middleware
        self.model = FakeListChatModel(responses=["The files so far were in order."])
        self.state: Any = {}
        self.seconds: list[float] = []

    def step(self, history: list[AnyMessage]) -> None:
        request = ModelRequest[Any](model=self.model, messages=history, state=self.state)
        response = ModelResponse[Any]([])
        began = time.process_time()
        outcome = self.middleware.wrap_model_call(request, lambda _: response)
        self.seconds.append(time.process_time() - began)
        if isinstance(outcome, ExtendedModelResponse) and outcome.command:
            self.state = outcome.command.update


def exchange(step: int) -> list[AnyMessage]:
    call = {"id": f"call_{step}", "name": "read", "args": {"path": f"src/file_{step}.py"}}
    text = "\n".join(f"    total_{line} = compute(rows[{step}], {line})" for line in range(75))
    return [AIMessage("Next.", tool_calls=[call]), ToolMessage(text, tool_call_id=call["id"])]


def main() -> None:
    ours = Agent(ContextMiddleware(window=WINDOW))
    edit = ClearToolUsesEdit(trigger=WINDOW // 2, keep=20)
    theirs = Agent(ContextEditingMiddleware(edits=[edit]))
    history: list[AnyMessage] = [HumanMessage("Read every file.")]
    for step in range(STEPS + TIMED_STEPS):
        history += exchange(step)
        ours.step(history)
        if step >= STEPS:
            theirs.step(history)

    for name, average in (("mean", statistics.mean), ("median", statistics.median)):
        own, other = (average(agent.seconds[-TIMED_STEPS:]) * 1e3 for agent in (ours, theirs))
        print(f"{name}: ctxkit {own:.2f} ms, LangChain {other:.1f} ms, {other / own:.0f} times")


if __name__ == "__main__":
    main()
