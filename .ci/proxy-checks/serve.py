"""Starts `ctxkit serve` for the checks beside this file."""

import json
import os
import re
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Serve:
    def __init__(self, *arguments: str, port: int = 0) -> None:
        command = [os.environ["CTXKIT"], "serve", f"--port={port}", *arguments]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        line = self.process.stderr.readline()
        listening = re.search(r"listening on (http://[\d.]+:(\d+))", line)
        assert listening, line
        self.url, self.port = listening[1], int(listening[2])

    def report(self) -> Any:
        with HTTP.open(f"{self.url}/ctxkit/report.json") as response:
            return json.load(response)

    def megabytes(self, field: str) -> float:
        """`VmRSS` is the memory in use now, and `VmHWM` the most that ever was."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
