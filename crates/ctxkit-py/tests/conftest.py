"""Keeps the frameworks from reporting to anyone. This runs before any of them is imported."""

import os

os.environ.update(
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OTEL_SDK_DISABLED="true",
    INSPECT_DISPLAY="none",
    NO_PROXY="127.0.0.1",
)
