"""Runs 200 conversations at once, with a kill in the middle, on files and then on two replicas.

The conversations differ only in their names. So if neither the kill nor the replicas break a prefix,
the provider gets the same requests from each as from one that ran alone and undisturbed.
"""

import http.client
import json
import os
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from dialects import Call, Chat, Rejection, Tool, Turn, Usage

from serve import HTTP, Serve

CONVERSATIONS, STEPS, WINDOW = 200, 14, 3000
MAX_MEGABYTES = 250


class Provider(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        # For each conversation and step, every version of its request, with the name taken out.
        self.requests: defaultdict[str, defaultdict[int, set[bytes]]] = defaultdict(
            lambda: defaultdict(set)
        )
        self.rejected: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A proxy that is killed breaks its connections."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Provider

    def do_POST(self) -> None:
        raw, chat = self.rfile.read(int(self.headers["content-length"])), Chat()
        name, step, body = self.headers["x-name"], int(self.headers["x-step"]), json.loads(raw)
        self.server.requests[name][step].add(raw.replace(name.encode(), b"NAME"))
        try:
            prompt = chat.parse(self.path, {}, body)
            if (tokens := len(prompt.serialized()) // 4) > WINDOW:
                raise chat.overflow(tokens, WINDOW)
            call = Call(str(step), Tool("read", {}), {"why": "to see the next log " * 30})
            reply = chat.answer(prompt, Turn(str(step), "Reading.", [call]), Usage(tokens, 0, 160))
        except Rejection as rejection:
            self.server.rejected.append(rejection.message)
            reply = chat.reject(rejection, stream=False)
        payload = "".join(reply.chunks).encode()
        self.send_response(reply.status)
        self.send_header("content-type", reply.content_type)
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_: Any) -> None:
        pass


def post(request: urllib.request.Request) -> Any:
    """Tries again while the proxy is down, as an SDK would."""
    for _ in range(300):
        try:
            with HTTP.open(request, timeout=120) as response:
                return json.load(response)
        except urllib.error.HTTPError:
            raise
        except (OSError, http.client.HTTPException):
            time.sleep(0.2)
    raise TimeoutError("the proxy did not come back")


def converse(name: str, urls: list[str]) -> None:
    """Sends each step to the next of `urls`."""
    messages: list[Any] = [{"role": "user", "content": f"Read every log of {name}."}]
    for step in range(STEPS):
        body = json.dumps({"model": "m", "messages": messages}).encode()
        headers = {"authorization": "Bearer key", "x-name": name, "x-step": str(step)}
        reply = post(
            urllib.request.Request(f"{urls[step % len(urls)]}/v1/chat/completions", body, headers)
        )
        message = reply["choices"][0]["message"]
        log = "one more line of a log\n" * 50
        messages += [
            message,
            {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": log},
        ]


def run(title: str, replicas: int, store: str) -> None:
    provider, started = Provider(), time.monotonic()
    arguments = [
        f"--upstream=http://127.0.0.1:{provider.server_port}",
        f"--window={WINDOW}",
        "--digests",
        store,
    ]
    proxies = [Serve(*arguments) for _ in range(replicas)]
    try:
        urls = [proxy.url for proxy in proxies]
        converse("job-000", urls[:1])
        alone = provider.requests.pop("job-000")
        assert b"summary" in min(alone[STEPS - 1]), (
            "the conversation should be long enough for a digest"
        )

        with ThreadPoolExecutor(CONVERSATIONS) as pool:
            names = [f"job-{number:03}" for number in range(1, CONVERSATIONS + 1)]
            talks = [pool.submit(converse, name, urls) for name in names]
            while sum(map(len, list(provider.requests.values()))) < CONVERSATIONS * STEPS * 0.6:
                assert not all(talk.done() for talk in talks), [talk.exception() for talk in talks][
                    :3
                ]
                time.sleep(0.01)
            peak = proxies[0].megabytes("VmHWM")
            proxies[0].kill()
            proxies[0] = Serve(*arguments, port=proxies[0].port)
            for talk in talks:
                talk.result()

        peak = max(peak, *(proxy.megabytes("VmHWM") for proxy in proxies))
        broken = [name for name in names if provider.requests[name] != alone]
        notices = [notice for proxy in proxies for notice in proxy.report()["notices"]]
        print(
            f"{title}: {len(provider.rejected)} invalid requests, {len(broken)} conversations changed, "
            f"{peak:.0f} MB at most, {time.monotonic() - started:.0f} s"
        )
        assert not (provider.rejected or broken or notices), (
            provider.rejected[:3],
            broken[:3],
            notices,
        )
        assert peak < MAX_MEGABYTES
    finally:
        for proxy in proxies:
            proxy.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run("files", 1, f"--data-dir={folder}")
    run("PostgreSQL", 2, f"--postgres={os.environ['CTXKIT_POSTGRES_URL']}")
