"""Posts to webhooks. Users choose the address, so only hosts that an admin lists are reached."""

import json
import re
import urllib.request
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from common.errors import Refused

TIMEOUT_S = 10
MAX_TEXT = 3_500  # Under the smallest limit among the common chats.
_PLAIN_URL = re.compile(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[!-\[\]-~]*)?", re.ASCII | re.IGNORECASE)
_BREAK = "\u200b"


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *args: Any, **options: Any) -> None:
        """A redirect could lead to any host, so it counts as a failure."""


def allowed_addresses() -> list[str]:
    """How an address must begin. The scheme and the port count too, so people are shown them."""
    return [host if "://" in host else f"https://{host}" for host in settings.WEBHOOK_HOSTS]


def require_allowed(url: str) -> None:
    allowed = {_origin(address) for address in allowed_addresses()} - {None}
    if not allowed:
        raise Refused("No chat host is allowed here. Ask an admin to set GPUFOLIO_WEBHOOK_HOSTS.", field="webhook_url")
    if _origin(url) not in allowed:
        message = (
            f"Give an address on {' or '.join(allowed_addresses())}, "
            "or ask an admin to add another host, scheme or port to GPUFOLIO_WEBHOOK_HOSTS."
        )
        raise Refused(message, field="webhook_url", code="host_not_allowed")


def post(url: str, text: str) -> None:
    post_json(url, json.dumps(_message(url, _inert(text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}…"))), {})


def post_json(url: str, body: str, headers: dict[str, str]) -> None:
    require_allowed(url)  # The allowed hosts may have changed since the address was saved.
    headers = headers | {"Content-Type": "application/json", "User-Agent": "gpufolio"}
    request = urllib.request.Request(url, body.encode(), headers)
    urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_S).close()


def _message(url: str, text: str) -> dict[str, Any]:
    """Teams Workflows, known by its path on any of Microsoft's hosts, posts only adaptive cards."""
    if not urlsplit(url).path.endswith("/triggers/manual/paths/invoke"):
        return {"text": text}
    lines = [{"type": "TextBlock", "text": line, "wrap": True} for line in text.splitlines() if line]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": lines}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "text": text, "attachments": [attachment]}


def _origin(url: str) -> tuple[str, str | None, int] | None:
    """None for anything but the plainest address, on which no two parsers can disagree."""
    if not _PLAIN_URL.fullmatch(url):
        return None
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
    except ValueError:
        return None


def _inert(text: str) -> str:
    """A user's words must not call a whole channel, or hide a link."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return escaped.replace("@", f"@{_BREAK}").replace("](", f"]{_BREAK}(")
