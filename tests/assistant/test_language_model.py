"""A stand-in for an OpenAI-compatible endpoint, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

QUESTION = "Wie viel bleibt uns noch?"


@pytest.fixture
def model(settings):
    """`script` holds its replies: a message, a status, or raw bytes."""
    state = SimpleNamespace(script=[], requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            step = state.script.pop(0)
            self.send_response(step if isinstance(step, int) else 200)
            self.end_headers()
            self.wfile.write(step if isinstance(step, bytes) else json.dumps({"choices": [{"message": step}]}).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings.LLM_URL, settings.LLM_TIMEOUT_S = f"http://127.0.0.1:{server.server_port}/v1", 100
        yield state
        server.shutdown()


def call(name="query", **arguments):
    return {
        "content": "777 are left.",
        "tool_calls": [{"function": {"name": name, "arguments": json.dumps(arguments)}}],
    }


def test_it_reads_what_the_rules_decline_and_the_portal_answers(model, lab, chat):
    assert chat(lab.member, "how much is left").to_json()["source"] == "rules" and model.requests == []
    model.script = [call(measure="balance")]
    said = chat(lab.member, QUESTION).to_json()
    assert said["source"] == "language_model" and "1,000 of 1,000" in said["answer"] and "777" not in said["answer"]
    assert "Read by a language model as: balance · Lab/Vision/alder · 2026Q4" in said["answer"]
    assert "alder" not in model.requests[0]


def test_its_query_has_only_the_askers_rights(model, lab, chat):
    model.script = [call(measure="balance", project=name) for name in ("birch", "larch")]
    hidden, absent = (chat(lab.member, QUESTION).answer for _ in range(2))
    assert not hidden.answered and hidden.text.replace("birch", "larch") == absent.text


FAILURES = {
    "words of its own": {"content": "777 are left."},
    "a tool that does not exist": call("cancel", measure="balance"),
    "a measure that does not exist": call(measure="weather"),
    "a slot that does not exist": call(measure="balance", colour="red"),
    "a slot that the measure cannot honour": call(measure="balance", cluster="main"),
    "a number that is none": call(measure="quote", gpus="many"),
    "an error": 500,
    "no JSON": b"<html>",
}


@pytest.mark.parametrize("step", FAILURES.values(), ids=list(FAILURES))
def test_the_question_stays_declined(model, lab, chat, step):
    model.script = [step]
    said = chat(lab.member, QUESTION)
    assert not said.by_model and not said.answer.answered and 'could not place "wie"' in said.answer.text
    assert model.script == []
