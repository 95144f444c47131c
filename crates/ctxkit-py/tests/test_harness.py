import json
import signal
from pathlib import Path
from typing import Any

import openai
import pytest

from ctxkit_py import Error
from ctxkit_py.harness import Plan, View, replay
from ctxkit_py.testing import Request, StrictProvider, check
from long_task import NARRATIVE, WINDOW, chat_history


@pytest.fixture
def run(tmp_path: Path) -> Path:
    path = tmp_path / "run.json"
    path.write_text(json.dumps(chat_history(40)))
    return path


def forgetful(view: View) -> Plan:
    return Plan().clear(*(it for item in view.items if item.is_seen for it in item.results))


def test_policies_and_strategies_get_rows_totals_and_a_page(run: Path) -> None:
    policies: Any = {"off": "off", "early": {"summarize_at": 50}, "mine": forgetful}
    report = replay(run.parent, policies, window=WINDOW)
    off, early, mine = report.totals
    assert off["peak"] > early["peak"] > mine["peak"]
    assert len(report.rows) == 3 * 40
    assert report.rows[-1].items() >= {"run": str(run), "policy": "mine", "request": 40}.items()
    assert sum(row["tokens"] for row in report.rows[-40:]) == mine["tokens"]
    assert not any(isinstance(value, dict | list) for value in report.rows[0].values())
    assert "mine" in report.html and "<svg" in report.html


def test_a_strategy_can_read_shorten_drop_and_summarize(run: Path) -> None:
    prompts = []

    def strategy(view: View) -> Plan | None:
        steps = [item for item in view.items if item.kind == "step"]
        if len(steps) > 8:
            return Plan().drop(steps[5]).summarize(steps[4])
        if steps and (result := steps[-1].results[0]).tokens > 300:
            assert result.tool == "read" and "swordfish" in result.text
            return Plan().shorten(result, 250)
        return None

    def summarizer(prompt: str) -> str:
        prompts.append(prompt)
        return NARRATIVE

    [total] = replay(run, {"mine": strategy}, window=WINDOW, summarizer=summarizer).totals
    assert total["summaries"] == len(prompts) > 0
    assert total["peak"] < 5_000


def test_an_exception_in_a_strategy_reaches_the_caller_with_its_traceback(run: Path) -> None:
    def broken(view: View) -> Plan:
        raise KeyError("no key")

    with pytest.raises(KeyError) as raised:
        replay(run, {"mine": broken})
    assert raised.traceback[-1].name == "broken"


def test_a_strategy_must_return_a_plan(run: Path) -> None:
    policies: Any = {"mine": lambda view: view.items}
    with pytest.raises(TypeError, match="returns a Plan"):
        replay(run, policies)


def test_a_plan_that_breaks_a_rule_names_the_run_and_the_request(run: Path) -> None:
    with pytest.raises(Error, match=r"run\.json: policy `mine`, request 1"):
        replay(run, {"mine": lambda view: Plan().drop(*view.items)})


def test_a_file_that_is_no_recording_is_named(tmp_path: Path) -> None:
    with pytest.raises(Error, match="missing.json"):
        replay(tmp_path / "missing.json", {"lean": "lean"})


def test_ctrl_c_stops_a_replay_that_runs_no_python(run: Path) -> None:
    broken = run.with_name("broken.json")
    broken.write_text("{")
    # The signal arrives after a little work. A replay that went on would fail at the last file.
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            replay([run] * 5_000 + [broken], {"lean": "lean"})
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
    assert raised.value.__context__ is None


def test_the_check_names_what_a_provider_would_reject() -> None:
    [found] = check({"model": "m", "messages": chat_history(1)[::2]}, "openai-chat")
    assert (found.rule, found.path) == ("OrphanResult", "messages.1")


def test_an_exception_in_the_providers_answer_reaches_the_test() -> None:
    def answer(request: Request) -> str:
        raise KeyError(request.texts[0])

    with pytest.raises(KeyError, match="Hello"), StrictProvider(answer, window=WINDOW) as provider:
        client = openai.OpenAI(base_url=f"{provider.url}/v1", api_key="key")
        with pytest.raises(openai.BadRequestError):
            client.responses.create(model="model", input="Hello")
