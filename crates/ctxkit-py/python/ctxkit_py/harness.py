"""Replays recorded agent runs under policies, or under a strategy that you write."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _native, _options, _summaries
from ._native import Item, Part, Plan, View
from ._options import Policy
from ._summaries import Summarizer
from .errors import ContextWarning

__all__ = ["Item", "Part", "Plan", "Report", "Strategy", "View", "replay"]

Strategy: TypeAlias = Callable[[View], Plan | None]
"""Says what should leave a view. Before each request it is asked until its plan changes nothing."""

_Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """The scores of a replay. `pandas.DataFrame` takes each list as it is."""

    totals: list[dict[str, Any]]
    """One row for each policy, over all runs."""
    rows: list[dict[str, Any]] = field(repr=False)
    """One row for each request of each run under each policy."""
    html: str = field(repr=False)
    """A page that draws each run. It needs no other file."""


def replay(
    paths: _Path | Iterable[_Path],
    policies: Mapping[str, Policy | Strategy],
    *,
    window: int = 200_000,
    summarizer: Summarizer | None = None,
) -> Report:
    """Makes the request that would have come before each recorded reply, and scores it.

    `paths` are agents' logs or lists of messages, or folders of them. `policies` has each policy or
    strategy under the name that the report gives it. An exception in a strategy ends the replay
    and reaches the caller, as Ctrl-C does.
    """
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    has_summarizer = _summaries.checked(summarizer) is not None
    window = _options.checked_window(window)
    work = _native.replay(files, window, list(policies.items()), has_summarizer)
    scores, html, damage = _summaries.run(work, summarizer)
    for note in damage:
        warnings.warn(note, ContextWarning, 2)
    report = json.loads(scores)
    rows = [
        {"run": run["run"], "policy": outcome["policy"], "request": number, **_flat(measure)}
        for run in report["runs"]
        for outcome in run["outcomes"]
        for number, measure in enumerate(outcome["by_request"], 1)
    ]
    return Report([_flat(total) for total in report["totals"]], rows, html)


def _flat(figures: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested figure becomes a column such as `by_source.results`."""
    flat = {}
    for name, value in figures.items():
        nested = isinstance(value, dict)
        flat.update(_flat(value, f"{prefix}{name}.") if nested else {prefix + name: value})
    return flat
