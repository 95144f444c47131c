"""A capability for pydantic-ai's agents. It needs the extra `pydantic-ai`."""

import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from pydantic_ai import FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestContext

from . import _options, _recall, _summaries
from ._options import Options
from ._pydantic_ai_messages import Entries, Entry, Flattened
from ._session import MAX_RECOVERIES, Head, Saved, Session, function
from ._summaries import Summarizer

__all__ = ["ContextCapability"]

_KEY = "ctxkit"


class ContextCapability(AbstractCapability[Any]):
    """Keeps each of an agent's requests valid and inside the window.

        agent = Agent(model, capabilities=[ContextCapability(window=200_000)])

    The agent's messages stay whole, and only what is sent is edited. What the capability remembers
    is in the `metadata` of each run's last response, so it is stored with the history. The agent's
    own model writes the summaries, unless you give a `summarizer` or set `digests`. The agent is
    given the tool `recall`, unless that is false.
    """

    def __init__(
        self,
        *,
        summarizer: Summarizer | None = None,
        digests: bool = False,
        recall: bool = True,
        **options: Unpack[Options],
    ) -> None:
        self._options = _options.parse(options, "openai-chat")
        self._summarizer = _summaries.checked(summarizer)
        self._digests = digests
        self._offers_recall = recall
        # The rest belongs to one run, which has a copy of its own.
        self._session: Session[Entry] | None = None
        self._holder: ModelResponse | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy.copy(self)

    def get_toolset(self) -> FunctionToolset[Any] | None:
        def recall(ctx: RunContext[Any], /, **arguments: Any) -> str:
            session = Session(Entries(), self._options, _saved(ctx.messages))
            return session.recall(Flattened(ctx.messages).entries, arguments)

        tool = Tool[Any].from_schema(
            recall, _recall.NAME, _recall.DESCRIPTION, _recall.schema(), takes_ctx=True
        )
        return FunctionToolset([tool]) if self._offers_recall else None

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        async def summarize(prompt: str) -> str:
            question = [ModelRequest.user_text_prompt(prompt)]
            response = await model_request(request_context.model, question)
            ctx.usage.incr(response.usage)
            return response.text or ""

        history = Flattened(request_context.messages)
        if not history.entries:
            return request_context
        self._session = self._session or Session(Entries(), self._options, _saved(ctx.messages))
        summarizer = None if self._digests else self._summarizer or summarize
        fitted = await self._session.afit(_head(request_context), history.entries, summarizer)
        return replace(request_context, messages=history.join(fitted))

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self._session is None:
            return response
        usage = response.usage
        reasoning = usage.details.get("reasoning_tokens", 0)
        self._session.observe(usage.input_tokens, usage.output_tokens, reasoning)
        if self._holder is not None and self._holder.metadata:
            self._holder.metadata.pop(_KEY, None)
        response.metadata = {**(response.metadata or {}), _KEY: self._session.save()}
        self._holder = response
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        may_retry = request_context.attempt <= MAX_RECOVERIES
        if self._session is not None and may_retry and self._session.recover(error):
            raise RetryModelRequest from error
        raise error


def _saved(history: list[ModelMessage]) -> Saved | None:
    stored = ((message.metadata or {}).get(_KEY) for message in reversed(history))
    return next(filter(None, stored), None)


def _head(request: ModelRequestContext) -> Head:
    parameters = request.model_request_parameters
    tools = parameters.declared_tool_defs.values()
    settings = {**(request.model.settings or {}), **(request.model_settings or {})}
    max_output = settings.get("max_tokens")
    return Head(
        model=request.model.model_name,
        system="\n\n".join(part.content for part in parameters.instruction_parts or []),
        tools=[function(it.name, it.description, it.parameters_json_schema) for it in tools],
        max_output=max_output if isinstance(max_output, int) else None,
    )
