"""An input filter for the OpenAI Agents SDK. It needs the extra `openai-agents`."""

from dataclasses import replace
from typing import Any, TypedDict, Unpack, cast

from agents import (
    Agent,
    FunctionTool,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
)
from agents.run import CallModelData, ModelInputData

from . import _recall, _summaries
from ._context import Context
from ._options import Options
from ._summaries import Summarizer

__all__ = ["ContextFilter", "RunArguments"]


class RunArguments(TypedDict):
    """The arguments of `Runner.run` that make it use a `ContextFilter`."""

    starting_agent: Agent[Any]
    run_config: RunConfig
    hooks: RunHooks[Any]


class ContextFilter(RunHooks[Any]):
    """Keeps the requests of one conversation valid and inside the window.

        result = await Runner.run(input="Fix the build.", **ContextFilter(window=200_000).on(agent))

    It is a `call_model_input_filter`, and also the run's hooks, through which it learns each
    request's size. Use the same filter for every run of a conversation, or make a new one with the
    `state` that `to_json` returned. The agent's own model writes the summaries, unless you give a
    `summarizer` or set `digests`.
    """

    def __init__(
        self,
        *,
        summarizer: Summarizer | None = None,
        digests: bool = False,
        state: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        chosen = None if digests else _summaries.checked(summarizer) or self._summarize
        self._context = Context(summarizer=chosen, dialect="openai", state=state, **options)
        self._config = RunConfig()
        self._agent: Agent[Any] | None = None
        self.recall = FunctionTool(
            _recall.NAME,
            _recall.DESCRIPTION,
            _recall.schema(),
            self._answer_recall,
            strict_json_schema=False,
        )
        """The tool `recall`. Give it to any agent that a handoff leads to."""

    def on(self, agent: Agent[Any], run_config: RunConfig | None = None) -> RunArguments:
        """The arguments that run `agent` with this filter, these hooks and the tool `recall`."""
        self._config = run_config or RunConfig()
        return {
            "starting_agent": agent.clone(tools=[*agent.tools, self.recall]),
            "run_config": replace(self._config, call_model_input_filter=self),
            "hooks": self,
        }

    def to_json(self) -> str:
        """What the filter remembers, to be stored beside the conversation's session."""
        return self._context.to_json()

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given, self._agent = data.model_data, data.agent
        if not given.input or _answers_calls_on_the_server(given.input):
            return given
        model = self._config.model or data.agent.model
        functions = [tool for tool in data.agent.tools if isinstance(tool, FunctionTool)]
        body = {
            "model": model if isinstance(model, str) else getattr(model, "model", None),
            "instructions": given.instructions,
            "tools": [_definition(tool) for tool in functions],
            "max_output_tokens": data.agent.model_settings.resolve(
                self._config.model_settings
            ).max_tokens,
            "input": given.input,
        }
        return ModelInputData((await self._context.afit(body))["input"], given.instructions)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        usage = response.usage
        counts = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": usage.output_tokens_details,
        }
        self._context.observe(counts if usage.input_tokens else None)

    async def _answer_recall(self, _: object, arguments: str) -> str:
        return self._context.recall(arguments)

    async def _summarize(self, prompt: str) -> str:
        config = RunConfig(
            model=self._config.model,
            model_provider=self._config.model_provider,
            tracing_disabled=self._config.tracing_disabled,
            trace_include_sensitive_data=self._config.trace_include_sensitive_data,
        )
        writer = Agent[None]("ctxkit summarizer", model=self._agent.model if self._agent else None)
        return str((await Runner.run(writer, prompt, run_config=config)).final_output)


def _definition(tool: FunctionTool) -> dict[str, Any]:
    named = {"type": "function", "name": tool.name, "description": tool.description}
    return {**named, "parameters": tool.params_json_schema}


def _answers_calls_on_the_server(items: list[Any]) -> bool:
    """With `previous_response_id` or a conversation id, the SDK passes only what is new."""
    return str(cast("dict[str, Any]", items[0]).get("type")).endswith("_output")
