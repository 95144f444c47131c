"""A model that reads one file after another, and a history of it doing so."""

from typing import Any

from ctxkit_py.testing import Call, Request

WINDOW = 30_000
STEPS = 200
TASK = "Read every file, and tell me what is wrong."
NARRATIVE = "The files so far were all in order."


def read(number: int) -> str:
    """Reads a file.

    Args:
        number: Which file.
    """
    lines = (f"line {line} of file {number} is in order" for line in range(90))
    return "\n".join([*lines, f"The password of file {number} is swordfish{number}."])


class Reader:
    """Pauses halfway through its steps, and late in them recalls what the third file held."""

    def __init__(self, steps: int = STEPS, reasoning: str | None = None) -> None:
        self._steps = steps
        self._reasoning = reasoning
        self.requests: list[Request] = []
        self.summaries = 0

    def __call__(self, request: Request) -> str | Call:
        if not request.tools:
            self.summaries += 1
            return NARRATIVE
        self.requests.append(request)
        step = len(self.requests)
        if step in (self._steps // 2, self._steps):
            return "Done."
        if step == self._steps - 2:
            return Call("recall", {"query": "password of file 3 "})
        return Call("read", {"number": step}, self._reasoning)

    def check(self, keeps_cache: bool = True) -> None:
        """Holds a finished run to what every adapter has to do."""
        assert len(self.requests) == self._steps
        assert self.summaries > 0
        before, after = self.requests[self._steps // 2 - 1 : self._steps // 2 + 1]
        assert NARRATIVE in "".join(before.texts) and NARRATIVE in "".join(after.texts)
        if keeps_cache:
            assert after.texts[: len(before.texts)] == before.texts, "the restart lost the cache"
        assert "swordfish3." not in "".join(self.requests[-3].texts)
        assert "swordfish3." in self.requests[-2].texts[-1]


def chat_history(steps: int) -> list[dict[str, Any]]:
    history: list[dict[str, Any]] = [{"role": "user", "content": TASK}]
    for step in range(steps):
        function = {"name": "read", "arguments": f'{{"number": {step}}}'}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        history.append({"role": "assistant", "content": None, "tool_calls": [call]})
        history.append({"role": "tool", "tool_call_id": f"call_{step}", "content": read(step)})
    return history
