"""Middleware for LangChain's agents. It needs the extra `langchain`."""

import threading
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired, Unpack, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
)
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from . import _options, _recall, _summaries
from ._langchain_messages import Messages
from ._options import Options
from ._session import MAX_RECOVERIES, Head, Saved, Session
from ._summaries import Summarizer

__all__ = ["ContextMiddleware"]

# A conversation that is not among the latest is read again from its messages and its stored state.
_WARM_SESSIONS = 32
# Keeps a summary's text out of the agent's stream.
_SUMMARY_CONFIG: RunnableConfig = {"tags": [TAG_NOSTREAM]}


class _State(AgentState[Any]):
    ctxkit: NotRequired[Annotated[Saved, PrivateStateAttr]]


class ContextMiddleware(AgentMiddleware[_State, Any]):
    """Keeps each of an agent's requests valid and inside the window.

        agent = create_agent(model, tools, middleware=[ContextMiddleware(window=200_000)])

    The agent's messages stay whole, and only what is sent is edited. What the middleware remembers
    is in the agent's state, so a checkpointer stores it and one middleware serves any number of
    threads. The agent's own model writes the summaries, unless you give a `summarizer` or set
    `digests`. The agent is given the tool `recall`, unless that is false.
    """

    state_schema = _State

    def __init__(
        self,
        *,
        summarizer: Summarizer | None = None,
        digests: bool = False,
        recall: bool = True,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._options = _options.parse(options, "openai-chat")
        self._summarizer = _summaries.checked(summarizer)
        self._digests = digests
        self._lock = threading.Lock()
        self._warm: dict[str, Session[AnyMessage]] = {}
        self._definitions: dict[int, tuple[object, object]] = {}
        self.tools = [self._recall_tool()] if recall else []

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        def summarize(prompt: str) -> str:
            return request.model.invoke(prompt, _SUMMARY_CONFIG).text

        if not request.messages:
            return handler(request)
        session, head, recoveries = self._take_session(request), self._head(request), 0
        while True:
            fitted = session.fit(head, request.messages, self._choose(summarize))
            try:
                response = handler(request.override(messages=[it for _, it in fitted]))
            except Exception as error:
                recoveries += 1
                if recoveries > MAX_RECOVERIES or not session.recover(error):
                    raise
            else:
                return self._record(session, response)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        async def summarize(prompt: str) -> str:
            return (await request.model.ainvoke(prompt, _SUMMARY_CONFIG)).text

        if not request.messages:
            return await handler(request)
        session, head, recoveries = self._take_session(request), self._head(request), 0
        while True:
            fitted = await session.afit(head, request.messages, self._choose(summarize))
            try:
                response = await handler(request.override(messages=[it for _, it in fitted]))
            except Exception as error:
                recoveries += 1
                if recoveries > MAX_RECOVERIES or not session.recover(error):
                    raise
            else:
                return self._record(session, response)

    def _choose(self, own_model: Summarizer) -> Summarizer | None:
        return None if self._digests else self._summarizer or own_model

    def _take_session(self, request: ModelRequest[Any]) -> Session[AnyMessage]:
        """A session is found by the state that it saved, so forks and rewinds get the right one."""
        saved = cast("_State", request.state).get("ctxkit")
        with self._lock:
            warm = self._warm.pop(saved["state"], None) if saved else None
        return warm or Session(Messages(), self._options, saved)

    def _record(
        self, session: Session[AnyMessage], response: ModelResponse[Any]
    ) -> ExtendedModelResponse[Any]:
        replies = (it for it in response.result if isinstance(it, AIMessage))
        if usage := next((reply.usage_metadata for reply in replies), None):
            reasoning = usage.get("output_token_details", {}).get("reasoning") or 0
            session.observe(usage["input_tokens"], usage["output_tokens"], reasoning)
        else:
            session.observe(0, 0)
        saved = session.save()
        with self._lock:
            self._warm[saved["state"]] = session
            if len(self._warm) > _WARM_SESSIONS:
                del self._warm[next(iter(self._warm))]
        return ExtendedModelResponse(response, Command(update={"ctxkit": saved}))

    def _head(self, request: ModelRequest[Any]) -> Head:
        # Making a tool's definition takes longer than all the rest of a step.
        known = self._definitions
        definitions = {
            id(tool): known.get(id(tool))
            or (tool, tool if isinstance(tool, dict) else convert_to_openai_tool(tool))
            for tool in request.tools
        }
        self._definitions = definitions
        names = (getattr(request.model, it, None) for it in ("model_name", "model", "model_id"))
        caps = (request.model_settings.get("max_tokens"), getattr(request.model, "max_tokens", 0))
        return Head(
            model=next((name for name in names if isinstance(name, str)), ""),
            system=request.system_prompt,
            tools=[definition for _, definition in definitions.values()],
            max_output=next(filter(None, caps), None),
        )

    def _recall_tool(self) -> StructuredTool:
        def recall(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            session = Session(Messages(), self._options, runtime.state.get("ctxkit"))
            return session.recall(runtime.state["messages"], arguments)

        return StructuredTool(
            name=_recall.NAME,
            description=_recall.DESCRIPTION,
            args_schema=_recall.schema(),
            func=recall,
        )
