from pydantic_ai import Agent, UsageLimits
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from ctxkit_py.pydantic_ai import ContextCapability
from ctxkit_py.testing import StrictProvider
from long_task import STEPS, TASK, WINDOW, Reader, read

NO_LIMIT = UsageLimits(request_limit=None)


def reader(provider: StrictProvider, window: int) -> Agent[None, str]:
    api = AnthropicProvider(base_url=provider.url, api_key="key")
    return Agent(
        AnthropicModel("model", provider=api, settings={"max_tokens": 1_000}),
        instructions="Be careful.",
        tools=[read],
        capabilities=[ContextCapability(window=window)],
    )


def test_200_steps_pass_across_a_restart_from_the_stored_messages() -> None:
    model, stored = Reader(reasoning="One more."), b"[]"
    with StrictProvider(model, window=WINDOW) as provider:
        for words in (TASK, "Go on."):
            history = ModelMessagesTypeAdapter.validate_json(stored)
            agent = reader(provider, WINDOW)
            result = agent.run_sync(words, message_history=history, usage_limits=NO_LIMIT)
            stored = result.all_messages_json()
        assert provider.violations == []
    model.check()
    messages = result.all_messages()
    assert len(messages) == 2 * STEPS
    assert sum("ctxkit" in (message.metadata or {}) for message in messages) == 2


def test_an_overflow_is_recovered_from() -> None:
    with StrictProvider(Reader(steps=40), window=10_000) as provider:
        assert reader(provider, 200_000).run_sync(TASK).output == "Done."
        assert provider.violations
