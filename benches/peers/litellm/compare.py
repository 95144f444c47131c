"""Compares `ctxkit serve` with LiteLLM's proxy on successive requests of about 400 KB, on Linux.

Usage: python3 benches/peers/litellm/compare.py target/release/ctxkit PATH/TO/litellm

Everything runs on loopback. The bare relay is ctxkit on a route that it only forwards.
"""

import http.client
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

WARM_UP, REQUESTS = 5, 100
CHAT = "/v1/chat/completions"
# LiteLLM does not start without a key of its own.
KEY = f"sk-{secrets.token_hex(24)}"
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        tokens = len(self.rfile.read(int(self.headers["content-length"]))) // 4
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
        events = [
            head | {"choices": [{"index": 0, "delta": {"content": "Hi"}}]},
            head
            | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage},
        ]
        body = "".join(f"data: {json.dumps(it)}\n\n" for it in events) + "data: [DONE]\n\n"
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body.encode()))

    def log_message(self, *_: Any) -> None:
        pass


def step(number: int, lines: int) -> list[Any]:
    function = {"name": "read", "arguments": json.dumps({"path": f"src/{number}.rs"})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    text = "".join(f'    let item_{line} = read("file {number}")?;\n' for line in range(lines))
    return [
        {"role": "assistant", "content": "Reading.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": text},
    ]


def bodies() -> list[bytes]:
    """One conversation, each request of which is a short step longer than the last."""
    messages = [{"role": "user", "content": "Read every file."}]
    messages += [message for number in range(96) for message in step(number, 100)]
    sent = []
    for number in range(WARM_UP + REQUESTS):
        messages += step(100 + number, 2)
        sent.append(json.dumps({"model": "m", "stream": True, "messages": messages}).encode())
    return sent


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(name: str, port: int, path: str, pid: int | None) -> None:
    connection, waits, before = http.client.HTTPConnection("127.0.0.1", port), [], 0.0
    requests = bodies()
    for number, body in enumerate(requests):
        if pid and number == WARM_UP:
            before = processor_seconds(pid)
        started = time.perf_counter()
        connection.request("POST", path, body, HEADERS)
        response = connection.getresponse()
        first = response.read(1)
        waits.append(time.perf_counter() - started)
        assert b"Hi" in first + response.read(), f"{name} answered {response.status}"
    spent = 1000 * (processor_seconds(pid) - before) / REQUESTS if pid else 0
    wait, size = 1000 * statistics.median(waits[WARM_UP:]), statistics.mean(map(len, requests))
    print(f"{name}: {spent:.1f} ms of processor, first byte in {wait:.1f} ms, {size / 1000:.0f} KB")


def run(name: str, command: list[str], routes: dict[str, str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": KEY}
    env["no_proxy"] = "*"
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            status = Path(f"/proc/{process.pid}/status").read_text()
            print(f"{name}: {int(status.split('VmRSS:')[1].split()[0]) / 1024:.0f} MB when idle")
            for label, path in routes.items():
                measure(label, port, path, process.pid)
        finally:
            process.kill()


def main(ctxkit: str, litellm: str) -> None:
    provider = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{provider.server_port}"
    measure("no proxy", provider.server_port, CHAT, None)
    for window in (1_000_000, 128_000):
        with tempfile.TemporaryDirectory() as data:
            serve = [ctxkit, "serve", f"--upstream={url}", f"--data-dir={data}", "--digests"]
            routes = {f"ctxkit, window {window}": CHAT, "bare relay": "/v1/other"}
            run("ctxkit", [*serve, f"--window={window}"], routes)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        model = {"model": "openai/m", "api_base": f"{url}/v1", "api_key": "none"}
        json.dump({"model_list": [{"model_name": "m", "litellm_params": model}]}, config)
        config.flush()
        run("LiteLLM", [litellm, "--config", config.name], {"LiteLLM": CHAT})


if __name__ == "__main__":
    main(*sys.argv[1:])
