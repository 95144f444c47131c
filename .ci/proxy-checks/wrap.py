"""Runs a real agent through `ctxkit wrap`, and has its model call `recall` before it finishes.

It takes the arguments of `drive`, whose provider and network it uses.
"""

import json
import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import clients
import upstream
from dialects import Call, Prompt, Tool, Turn


class Provider(upstream.Provider):
    has_asked = False

    def _next_step(self, turn_id: str, shell: Tool, prompt: Prompt) -> Turn:
        if self._done < self._settings.steps:
            return super()._next_step(turn_id, shell, prompt)
        # Only the first step's output has this word, and the query is all of it but its end.
        word = upstream.checkword(1)
        is_in_view = word in prompt.serialized()
        if self.has_asked:
            if is_in_view:
                return super()._next_step(turn_id, shell, prompt)
            return Turn(turn_id, f"Recall failed: {prompt.serialized()[-600:]}")
        recall = next((tool for tool in prompt.tools if tool.name.endswith("recall")), None)
        if is_in_view or recall is None:
            return Turn(
                turn_id,
                f"Nothing has left the window, or no tool is recall: {[t.name for t in prompt.tools]}",
            )
        self.has_asked = True
        return Turn(
            turn_id, "Looking back.", [Call(turn_id, recall, {"query": word[:-2]})], reasons=True
        )


def main() -> int:
    drive = ModuleType("drive")
    SourceFileLoader("drive", str(Path(clients.__file__).with_name("drive"))).exec_module(drive)
    # `drive` starts its own file again inside the new network.
    drive.__file__ = __file__
    args = drive.parse_arguments()
    direct = clients.CLIENTS[args.client]

    def wrapped(setup: clients.Setup) -> clients.Launch:
        launch = direct(setup)
        if args.client == "gemini":
            # The manual has its users add this once.
            settings = json.loads((setup.home / ".gemini/settings.json").read_text())
            server = {
                "type": "http",
                "url": "$CTXKIT_MCP_URL",
                "headers": {"x-ctxkit-token": "$CTXKIT_MCP_TOKEN"},
            }
            setup.write(".gemini/settings.json", settings | {"mcpServers": {"ctxkit": server}})
        wrap = [
            os.environ["CTXKIT"],
            "wrap",
            f"--upstream={setup.url}",
            f"--window={args.window}",
            "--",
        ]
        command = [part for part in launch.argv if "openai_base_url" not in str(part)]
        return clients.Launch([*wrap, *command], launch.env)

    clients.CLIENTS[args.client] = wrapped
    upstream.Provider = Provider  # type: ignore[misc]
    return int(drive.main())


if __name__ == "__main__":
    sys.exit(main())
