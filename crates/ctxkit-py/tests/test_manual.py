"""Runs the examples of the manual and of the README against local providers."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ctxkit_py.testing import Call, Request, StrictProvider

PACKAGE = Path(__file__).parent.parent


def answer(request: Request) -> str | Call:
    is_first_offer = request.tools and request.texts[-1] == "Go on."
    return Call("recall", {"query": "red"}) if is_first_offer else "A typo."


@pytest.mark.parametrize("page", ["README.md", "../../docs/python.md"])
def test_the_examples_run(page: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    examples = re.findall(r"(?s)```python\n(.*?)```", (PACKAGE / page).read_text())
    assert examples
    with (
        StrictProvider(answer, window=200_000, model="claude-haiku-4-5") as claude,
        StrictProvider(answer, window=200_000, model="gpt-5.5") as gpt,
    ):
        for name, url in (("ANTHROPIC", claude.url), ("OPENAI", f"{gpt.url}/v1")):
            monkeypatch.setenv(f"{name}_BASE_URL", url)
            monkeypatch.setenv(f"{name}_API_KEY", "key")
        monkeypatch.delenv("ANTHROPIC_API_URL", raising=False)
        subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, check=True)
        assert claude.violations == gpt.violations == []
