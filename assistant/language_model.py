"""An optional language model, behind an OpenAI-compatible endpoint. It reads questions, and never sees a figure."""

import json
import logging
import time
from http.client import HTTPException
from typing import Any

from django.conf import settings

from assistant.measures import MEASURES, catalogue, misfit
from assistant.query import NUMBERS, SLOTS, Query
from assistant.remote import open_without_redirects
from budgets.quarters import Quarter
from common import clock
from common.errors import redacted

logger = logging.getLogger(__name__)

MAX_REPLY_BYTES = 200_000
INSTRUCTIONS = (
    "Turn the user's question about a GPU cluster, in any language, into one call of the query tool. Copy names as "
    "they "
    "are written. Every name, time, number and condition in the question must be in the query. If one has no slot, or "
    "no measure fits, call no tool."
)


def query_from_model(question: str, before: Query | None) -> Query | None:
    """None if the model gives no query that the portal can honour, or fails in any way."""
    try:
        calls = _complete(question, before).get("tool_calls") or []
        if len(calls) != 1 or calls[0]["function"]["name"] != "query":
            return None
        query = Query.parse(json.loads(calls[0]["function"]["arguments"]))
    except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        logger.warning("The language model's reading was not used: %s", redacted(str(error), settings.LLM_KEY))
        return None
    return None if misfit(query) else query


def _tool() -> dict[str, Any]:
    types = {int: "integer", float: "number", str: "string"}
    slots: dict[str, Any] = {name: {"type": types[NUMBERS.get(name, str)]} for name in SLOTS}
    slots["measure"]["enum"] = list(MEASURES)
    parameters = {"type": "object", "properties": slots, "required": ["measure"]}
    return {
        "type": "function",
        "function": {"name": "query", "description": "Ask the portal.", "parameters": parameters},
    }


def _complete(question: str, before: Query | None) -> dict[str, Any]:
    quarter = Quarter.current()
    notes = [
        INSTRUCTIONS,
        f"It is {clock.now():%A %Y-%m-%d %H:%M}. {quarter} began on {quarter.first_day}.",
        catalogue(),
    ]
    notes += [f"The question may follow on from this query: {json.dumps(before.given())}"] if before else []
    messages = [{"role": "system", "content": "\n".join(notes)}, {"role": "user", "content": question}]
    body = json.dumps({"model": settings.LLM_MODEL, "messages": messages, "tools": [_tool()]}).encode()
    headers = {"Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {settings.LLM_KEY}"} if settings.LLM_KEY else {}
    url, received = f"{settings.LLM_URL.rstrip('/')}/chat/completions", b""
    deadline = time.monotonic() + settings.LLM_TIMEOUT_S
    with open_without_redirects(url, headers, max(0.01, settings.LLM_TIMEOUT_S), body) as response:
        while chunk := response.read1(MAX_REPLY_BYTES):
            received += chunk
            if len(received) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                raise ValueError("its reply was too long, or too slow")
    return json.loads(received)["choices"][0]["message"]
