"""Decides what the context window of an LLM agent holds.

`Context` fits the request bodies of a loop that you write yourself. The modules `langchain`,
`openai_agents`, `pydantic_ai` and `inspect_ai` do the same inside those frameworks. `harness`
replays recorded runs, and `testing` checks the requests of any agent.
"""

from ._context import Context
from ._options import Options, Policy
from ._overview import Overview
from ._summaries import Summarizer
from .errors import CannotFit, ContextWarning, Error, InvalidBody, InvalidSetting

__all__ = [
    "CannotFit",
    "Context",
    "ContextWarning",
    "Error",
    "InvalidBody",
    "InvalidSetting",
    "Options",
    "Overview",
    "Policy",
    "Summarizer",
]
