#!/usr/bin/env python3
"""Makes table.tsv, the built-in table of models, from LiteLLM's.

Usage: update.py TABLE_JSON VERSION

TABLE_JSON is model_prices_and_context_window.json from https://github.com/BerriAI/litellm,
and VERSION is the release of LiteLLM that it comes from.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

# Makers come before the providers that only host models, because the first row of a name
# stands for that model at every other server. Each is a provider in src/provider.rs too.
CLOSED = ["anthropic", "openai", "gemini", "xai"]
OPEN = ["deepseek", "moonshot", "zai", "minimax", "mistral", "dashscope"]
HOSTS = ["groq", "cerebras", "together_ai"]

# The makers whose entries mark every model that takes images.
BLIND_UNLESS_STATED = ["deepseek", "moonshot", "zai", "minimax"]

# Models that hold no conversation in text.
NOT_FOR_CHAT = re.compile(r"^ft:|lyria|genie|-tts|audio|realtime|guard|container")
DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")
TIER = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")

# The output limit of a model whose entry only repeats the window.
SHARED_OUTPUT = 65_536

COLUMNS = [
    "provider",
    "name",
    "window",
    "max input",
    "max output",
    "USD per million input tokens",
    "output factor",
    "cache read factor",
    "cache write factor",
    "tier above",
    "tier factor",
    "flags",
]


def fold(key: str) -> str:
    """The spelling that src/name.rs looks a model up by."""
    return key.lower().rsplit("/", 1)[-1].replace(".", "-")


def sizes(name: str, entry: Entry) -> list[float | None]:
    """The window, the limit on input if it has its own, and the limit on output.

    LiteLLM's `max_input_tokens` is the window of most models, but leaves out the output of some.
    """
    size: int = entry["max_input_tokens"]
    output: int | None = entry.get("max_output_tokens")
    if output and output >= size:
        output = min(SHARED_OUTPUT, size // 2)
    if entry["litellm_provider"] == "openai" and size in (272_000, 922_000):
        return [size + 128_000, size, output]
    if entry["litellm_provider"] == "openai" and size in (400_000, 1_050_000):
        return [size, size - 128_000, output]
    if output and re.match(r"gemini-[23]", name):
        return [size + output, size, output]
    return [size, None, output]


def first_tier(entry: Entry) -> tuple[float, float] | None:
    """The prompt size at which the price of input first rises, and the price above it."""
    tiers = [
        (float(step["range"][0]), float(step["input_cost_per_token"]))
        for step in entry.get("tiered_pricing", [])[1:]
    ]
    for field, price in entry.items():
        if match := TIER.fullmatch(field):
            tiers.append((int(match[1]) * 1_000, price))
    return min(tiers, default=None)


def prices(entry: Entry) -> list[float | None]:
    """The price of input, and the others as multiples of it."""
    base: Entry = (entry.get("tiered_pricing") or [{}])[0] | entry
    price: float | None = base.get("input_cost_per_token")
    if not price:
        return [None] * 6
    output = base.get("output_cost_per_token")
    # Without a price of their own, cached tokens cost what other input does.
    read = base.get("cache_read_input_token_cost") or price
    write = base.get("cache_creation_input_token_cost") or price
    tier = first_tier(entry)
    dearer = [tier[0], tier[1] / price] if tier else [None, None]
    return [price * 1e6, output and output / price, read / price, write / price, *dearer]


def flags(name: str, entry: Entry, blind: set[str]) -> list[str]:
    """What else the client must know. `blind` has the names that are text-only at other hosts."""
    sees: bool | None = entry.get("supports_vision")
    if sees is None:
        # In doubt a model sees: a refused image costs one request, a withheld one is lost.
        sees = name not in blind and entry["litellm_provider"] not in BLIND_UNLESS_STATED
    found = {"text-only": not sees, "effort-none": entry.get("supports_none_reasoning_effort")}
    return [flag for flag, is_set in found.items() if is_set]


def cell(number: float | None) -> str:
    """A number without the noise of division."""
    return "" if number is None else f"{number:.4f}".rstrip("0").rstrip(".")


def rows(table: dict[str, Entry]) -> Iterator[list[str]]:
    """The rows of each provider, without dated names that only repeat the undated row."""
    vision = [(fold(key), entry.get("supports_vision")) for key, entry in table.items()]
    blind = {name for name, sees in vision if sees is False}
    blind -= {name for name, sees in vision if sees}
    for provider in CLOSED + OPEN + HOSTS:
        models: dict[str, list[str]] = {}
        for key, entry in table.items():
            name = fold(key)
            if (
                entry.get("litellm_provider") == provider
                and entry.get("mode") in ("chat", "responses")
                and entry.get("max_input_tokens")
                and not NOT_FOR_CHAT.search(name)
            ):
                numbers = sizes(name, entry) + prices(entry)
                models[name] = [*map(cell, numbers), ",".join(flags(name, entry, blind))]
        if not models:
            raise SystemExit(f"the table has no chat model of {provider}: has its format changed?")
        for name, cells in sorted(models.items()):
            if not DATE.search(name) or models.get(DATE.sub("", name)) != cells:
                yield [provider, name, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes table.tsv from LiteLLM's table of models.")
    parser.add_argument("table", type=Path, help="model_prices_and_context_window.json")
    parser.add_argument("version", help="the release of LiteLLM that it comes from")
    arguments = parser.parse_args()
    lines = [
        f"# Made by update.py from the model table of LiteLLM {arguments.version}. Do not edit.",
        "# Copyright (c) 2023 Berri AI. MIT licence: see LICENSE in this folder.",
        "# " + "\t".join(COLUMNS),
        *("\t".join(row).rstrip() for row in rows(json.loads(arguments.table.read_bytes()))),
    ]
    Path(__file__).with_name("table.tsv").write_bytes(("\n".join(lines) + "\n").encode())


if __name__ == "__main__":
    main()
