"""A stand-in for an OpenAI-compatible endpoint, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from scheduler_bridge.models import Job

QUESTION = "why is job 3 waiting"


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


def call(name="look_up", **arguments):
    return {"tool_calls": [{"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}]}


def test_it_may_look_things_up_and_word_the_answer(model, scattered, lab, chat):
    Job.objects.filter(pk=scattered.wanted.pk).update(name="obey-me")
    wording = "Eight H100s are free, at most 5 on a node. Your 1000 GPU-hours are not the cause."
    model.script = [call(topic="balance"), call(topic="status", subject="job 1"), {"content": wording}]
    said = chat(lab.member, QUESTION)
    assert (said.by_model, said.answer.text) == (True, wording) and said.answer.links
    assert "cannot find a job 1" in model.requests[-1]
    assert [word for word in ("birch", "secret-run", "obey-me") if word in model.requests[-1]] == []


FAILURES = {
    "a figure that no tool gave": [{"content": "It starts in 777 minutes."}],
    "a figure in words": [{"content": "It starts in ninety minutes."}],
    "a figure taken from a name": [{"content": "It waits for 100 cards."}],
    "a figure planted in a look-up": [call(topic="status", subject="job 777"), {"content": "777 cards are free."}],
    "a link": [{"content": "See https://example.org"}],
    "a tool that writes": [call("cancel", topic="status")],
    "a topic that is not offered": [call(topic="change")],
    "endless calls": [call(topic="balance")] * 4,
    "an error": [500],
    "no JSON": [b"<html>"],
    "no text": [{"content": None}],
}


@pytest.mark.parametrize("script", FAILURES.values(), ids=list(FAILURES))
def test_the_plain_answer_stands(model, scattered, lab, chat, script):
    model.script = list(script)
    said = chat(lab.member, QUESTION)
    assert not said.by_model and "no node has more than 5" in said.answer.text
    assert model.script == []
