"""A compaction strategy for Inspect AI. It needs the extra `inspect-ai`."""

from typing import Any, Unpack

from inspect_ai.model import ChatMessage, ChatMessageUser, CompactionStrategy, Model
from inspect_ai.tool import ToolDef, ToolInfo, ToolParams
from inspect_ai.util import store
from pydantic import BaseModel

from . import _options, _recall, _summaries
from ._inspect_ai_messages import Messages
from ._options import Options
from ._session import Head, Saved, Session, function
from ._summaries import Summarizer

__all__ = ["ContextCompaction"]

# Inspect compacts only above its threshold, and fails a sample whose result is not below that. So
# the threshold is the engine's window, and the rest of the model's is left for the reply.
_THRESHOLD_SHARE = 0.8


class _Record(BaseModel):
    """Inspect passes a strategy its last output and what has come since, but the engine needs the
    whole history. This is kept in the sample's store, which Inspect logs and checkpoints."""

    history: list[ChatMessage] = []
    model: str = ""
    state: str | None = None
    last_output_id: str | None = None

    def saved(self) -> Saved | None:
        return {"model": self.model, "state": self.state} if self.state else None

    def extended(self, messages: list[ChatMessage]) -> "_Record":
        """This record with the messages that are new, or a fresh one for another conversation."""
        for index, message in enumerate(messages):
            # For some providers Inspect joins neighbouring messages of one role.
            ids = [message.id, *(message.metadata or {}).get("combined_from", [])[-1:]]
            if self.state and self.last_output_id in ids:
                return self.model_copy(update={"history": [*self.history, *messages[index + 1 :]]})
        return _Record(history=messages)


class ContextCompaction(CompactionStrategy):
    """Compacts an agent's messages once they fill four fifths of `window`.

        compaction = ContextCompaction(window=200_000)
        agent = react(tools=[bash(), compaction.recall], compaction=compaction)

    One strategy serves all samples. The agent's own model writes the summaries, unless you give a
    `summarizer` or set `digests`. What it remembers is in each sample's store under `name`, so two
    agents of one sample need two names.
    """

    def __init__(
        self,
        *,
        summarizer: Summarizer | None = None,
        digests: bool = False,
        name: str = "ctxkit",
        **options: Unpack[Options],
    ) -> None:
        threshold = int(_options.checked_window(options.get("window")) * _THRESHOLD_SHARE)
        super().__init__(type="summary", threshold=threshold, memory=False)
        options["window"] = threshold
        self._options = _options.parse(options, "openai-chat")
        self._summarizer = _summaries.checked(summarizer)
        self._digests = digests
        self._name = name
        self.recall = self._recall_tool()
        """The tool `recall`, for the agent's list of tools."""

    @property
    def preserve_prefix(self) -> bool:
        """The engine keeps the user's words itself."""
        return False

    async def compact(
        self, model: Model, messages: list[ChatMessage], tools: list[ToolInfo]
    ) -> tuple[list[ChatMessage], ChatMessageUser | None]:
        async def summarize(prompt: str) -> str:
            return (await model.generate(prompt)).completion

        record = self._load().extended(messages)
        session = Session(Messages(), self._options, record.saved())
        definitions = [function(it.name, it.description, it.parameters) for it in tools]
        summarizer = None if self._digests else self._summarizer or summarize
        fitted = await session.afit(Head(model.name, tools=definitions), record.history, summarizer)
        output = [message for _, message in fitted]
        update = {**session.save(), "last_output_id": output[-1].id}
        store().set(self._name, record.model_copy(update=update).model_dump(mode="json"))
        return output, None

    def _load(self) -> _Record:
        return _Record.model_validate(store().get(self._name) or {})

    def _recall_tool(self) -> ToolDef:
        async def recall(**kwargs: Any) -> str:
            record = self._load()
            if not record.history:
                return "Nothing has left the window yet."
            session = Session(Messages(), self._options, record.saved())
            return session.recall(record.history, kwargs)

        parameters = ToolParams.model_validate(_recall.schema())
        return ToolDef(recall, _recall.NAME, _recall.DESCRIPTION, parameters, max_output=0)
