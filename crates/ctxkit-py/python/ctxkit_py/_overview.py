"""The account of one request."""

import json
import logging
from dataclasses import dataclass

_LOG = logging.getLogger("ctxkit_py")


@dataclass(frozen=True)
class Overview:
    """What a request holds, and what was done to it and why. Sizes are in tokens."""

    size: int
    """The size that the provider is predicted to report."""
    window: int
    """The model's window, as far as overflows have shown it."""
    max_output: int
    """The most that the model may be asked to write after this request."""
    cached: int
    """How much of `size` the provider can read from its cache."""
    is_rewrite: bool
    """Whether something that the last request held has changed."""
    breakdown: dict[str, int]
    """Our count of the request, by source."""
    actions: list[str]
    """What compaction did for this request."""
    repairs: list[str]
    """What a provider would have rejected, among the things that are new in this request."""
    warnings: list[str]
    """Failed summaries, a crowded window, and guidance that was skipped."""


def logged(written: str) -> Overview:
    """Reads an overview, and logs what it tells."""
    overview = Overview(**json.loads(written))
    for action in overview.actions:
        _LOG.info("%s", action)
    for repair in overview.repairs:
        _LOG.info("repaired: %s", repair)
    for warning in overview.warnings:
        _LOG.warning("%s", warning)
    return overview
