"""Has a real client send a real model server more than its window holds, through the proxy."""

import os
import subprocess
import sys

from clients import CACHE

from serve import Serve

CLIENT = """
import sys
from openai import OpenAI

client = OpenAI(base_url=sys.argv[1] + "/v1", api_key="none", max_retries=0)
messages = [{"role": "user", "content": "Read the logs."}]
for step in range(8):
    call = {"id": f"call_{step}", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    log = "The service answered a request in time. " * (40 if step < 7 else 1)
    messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"], "content": log}]
messages.append({"role": "user", "content": "Say hello."})
options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 8}
chunks = client.chat.completions.create(model="local", messages=messages, **options)
print("".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
"""


def ask(url: str) -> subprocess.CompletedProcess[str]:
    command = [str(CACHE / "venv/bin/python"), "-c", CLIENT, url]
    return subprocess.run(command, capture_output=True, text=True, check=False, env={})


def main() -> None:
    model = os.environ["CTXKIT_MODEL_URL"]
    direct = ask(model)
    assert "exceeds the available context size" in direct.stderr, direct
    # The proxy is not told the window, so it has to learn it from the server's refusal.
    proxy = Serve(f"--upstream={model}", "--digests")
    try:
        answer = ask(proxy.url)
        assert answer.returncode == 0 and answer.stdout.strip(), answer.stderr
        requests = proxy.report()["conversations"][0]["requests"]
        assert requests[0]["is_refused"] and requests[-1]["usage"]["prompt"] < 2048, requests
        print(
            f"local model: {answer.stdout.strip()!r} after {requests[-1]['actions']}",
            file=sys.stderr,
        )
    finally:
        proxy.kill()


if __name__ == "__main__":
    main()
