#!/usr/bin/env python3
"""`why`, `ask`, `balance` and `quote` from a login node, after `login` or with GPUFOLIO_URL and GPUFOLIO_TOKEN.

This file needs only Python's standard library, and no database. It can be copied to a node and run by itself.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import sys
import tempfile
import time
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

COMMANDS = {
    "why": "Explain why a job waits, when it will start and what would help.",
    "ask": "Ask about jobs, budgets and cards in plain words.",
    "balance": "Print what is left of a budget, and when it runs out.",
    "quote": "Say what a job or a sweep would cost, whether the project can afford it, and when it would start.",
    "login": "Get a token for this machine through the browser, and keep it.",
    "logout": "Revoke the token that `login` got, and delete it.",
}
MOST_SCRIPT_BYTES = 256 * 1024
TIMEOUT_S = 120


class Failure(Exception):
    status = 0  # Of the portal's answer, if it gave one.


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the token to wherever it points."""

    def redirect_request(self, *args: Any) -> None:
        return None


def open_without_redirects(url: str, headers: dict[str, str], timeout_s: float, body: bytes | None = None) -> Any:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError("the address must start with https:// or http://")
    return build_opener(_NoRedirects).open(Request(url, body, headers), timeout=timeout_s)


def add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    """The same on the server and on a login node."""
    if command == "why":
        parser.add_argument("job", metavar="JOB", help="The scheduler's id.")
        parser.add_argument("--cluster", default="", metavar="NAME", help="Needed if several have a job of that id.")
        parser.add_argument("--at", default="", metavar="TIME", help="Why it waited then, as in 2026-10-01T09:30Z.")
        parser.add_argument("--remedies", action="store_true", help="Find what would help, even on a large cluster.")
    elif command == "ask":
        parser.add_argument("question", nargs="*", metavar="QUESTION", help="With none, it reads one from each line.")
        parser.add_argument("--context", default="", help="From the last answer's JSON, to ask a follow-up.")
    elif command == "quote":
        add = parser.add_argument
        add("script", nargs="?", metavar="FILE", help="An sbatch script or a Kubernetes manifest. - is standard input.")
        add("--project", metavar="PATH", help="Default: that of the file's account, or your only one.")
        add("--gpus", type=float, metavar="N", help="For each job.")
        add("--hours", type=float, metavar="H", help="For each job.")
        add("--model", metavar="M", help="As in h100 or a100_3g.20gb. Default: every model.")
        add("--count", type=int, metavar="K", help="How many such jobs. Default: 1.")
        add("--cluster", metavar="NAME", help="Default: every cluster.")
    elif command == "login":
        parser.add_argument("url", nargs="?", metavar="URL", help="The portal. Default: GPUFOLIO_URL, or the last one.")
    elif command == "balance":
        parser.add_argument("project", nargs="?", default="", metavar="PROJECT", help="Default: all of yours.")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="Default: text.")


def questions(words: list[str]) -> Any:
    """The one on the command line, or else each line of standard input."""
    if words:
        yield " ".join(words)
        return
    while True:
        if sys.stdin.isatty():
            print("? ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            return
        if line.strip():
            yield line.strip()


def shown(result: dict[str, Any], output_format: str, url: str) -> str:
    if output_format == "json":
        return json.dumps(result, indent=2)
    links = [f"{link['label']}: {url}{link['url']}" for link in result["links"]] if url else []
    lines = [*result["answer"].split("\n"), *([""] if links else []), *links]
    return "\n".join(map(_printable, lines))


def _printable(text: str) -> str:
    """A job's name must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def quote_values(options: dict[str, Any]) -> dict[str, Any]:
    """Those that were given, with the file's text in place of its name."""
    names = ("project", "gpus", "hours", "model", "count", "cluster")
    values = {name: options[name] for name in names if options[name] is not None}
    if name := options["script"]:
        try:
            with open(sys.stdin.fileno() if name == "-" else name, "rb") as file:
                content = file.read(MOST_SCRIPT_BYTES + 1)
        except OSError as error:
            raise Failure(f"Cannot read {name}: {error.strerror}.") from None
        if not content.strip() or b"\0" in content or len(content) > MOST_SCRIPT_BYTES:
            raise Failure(f"{name} must be text in UTF-8, not empty and at most {MOST_SCRIPT_BYTES // 1024} KiB.")
        values["script"] = content.decode(errors="replace")
    return values


def is_wanted(arguments: list[str]) -> bool:
    """A shell that names a home or a database is the server's own, so a kept login does not count there."""
    if not arguments or arguments[0] not in COMMANDS:
        return False
    if arguments[0] in ("login", "logout") or _variable("TOKEN"):
        return True
    return os.path.exists(_login_file()) and not (_variable("HOME") or _variable("DATABASE_URL"))


def _variable(name: str) -> str:
    return os.environ.get(f"GPUFOLIO_{name}", "").strip()


def _login_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "gpufolio", "login.json")


def _kept_login() -> tuple[str, str]:
    """The portal's address and the token, both empty if no whole login is kept."""
    try:
        kept = json.loads(_login_file().read_text())
        return str(kept["url"]), str(kept["token"])
    except (OSError, ValueError, LookupError, TypeError):
        return "", ""


def credentials() -> tuple[str, str]:
    """A kept token goes only to the portal that gave it."""
    url, token = _variable("URL").rstrip("/"), _variable("TOKEN")
    if not token and url in ("", (kept := _kept_login())[0]):
        url, token = kept
    if not (url and token and token.isascii() and token.isprintable()):
        raise Failure(
            "Run `gpufolio login URL` first. Or set GPUFOLIO_URL to the portal's address, and GPUFOLIO_TOKEN to a "
            "token from its API tokens page."
        )
    return url, token


def fetch(url: str, token: str, route: str, **query: str) -> dict[str, Any]:
    query_text = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return _call(url, token, f"{route}/?{query_text}", None, {"answer", "links"})


def _call(url: str, token: str, route: str, body: dict[str, Any] | None, expected: set[str]) -> dict[str, Any]:
    """A POST if it has a body. The answer must have the expected fields."""
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
    content = None if body is None else json.dumps(body).encode()
    try:
        with open_without_redirects(f"{url}/api/v1/{route}", headers, TIMEOUT_S, content) as response:
            result = json.load(response)
    except HTTPError as error:
        try:
            failure = Failure(json.load(error)["detail"])
        except (ValueError, LookupError, TypeError):
            failure = Failure(f"{url} answered {error.code} {error.reason}. Check GPUFOLIO_URL.")
        failure.status = error.code
        raise failure from None
    except json.JSONDecodeError:
        result = None
    except (OSError, HTTPException, ValueError) as error:
        raise Failure(f"Cannot reach {url}: {getattr(error, 'reason', error)}.") from None
    if not isinstance(result, dict) or not expected <= result.keys():
        raise Failure(f"{url} does not answer as a gpufolio portal would. Check GPUFOLIO_URL.")
    return result


def login(given_url: str | None) -> dict[str, Any]:
    former_url, former_token = _kept_login()
    if not (url := (given_url or _variable("URL") or former_url).rstrip("/")):
        raise Failure("Give the portal's address, as in `gpufolio login https://gpus.example.org`.")
    file = _login_file()
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.touch(mode=0o600)  # First, so that no token is given that cannot be kept.
            granted = _wait_for_approval(url)
            draft.write_text(json.dumps({"url": url, "token": granted["token"]}))
            draft.replace(file)
    except OSError as error:
        raise Failure(f"Cannot keep a token in {file}: {error.strerror}.") from None
    if former_url == url:
        _revoke(url, former_token)
    answer = f"Signed in to {url} as {granted['username']}. The token can only read, and is kept in {file}."
    return {"username": granted["username"], "file": str(file), "answer": answer, "links": []}


def _wait_for_approval(url: str) -> dict[str, Any]:
    begun = _call(url, "", "login/", {"machine": socket.gethostname()[:60]}, {"code", "secret", "page", "interval"})
    said = f"Open {url}{begun['page']} in a browser on any machine, and enter the code {begun['code']}"
    print(_printable(said), file=sys.stderr, flush=True)
    while True:  # The portal refuses once the code has expired.
        time.sleep(begun["interval"])
        granted = _call(url, "", "login/token/", {"secret": begun["secret"]}, {"token", "username"})
        if granted["token"]:
            return granted


def logout() -> dict[str, Any]:
    """The file stays if the portal cannot be told, so that it can be tried again."""
    url, token = _kept_login()
    if not token:
        raise Failure("No login is kept on this machine.")
    _revoke(url, token)
    _login_file().unlink()
    return {"answer": f"Signed out of {url}. The token is revoked.", "links": []}


def _revoke(url: str, token: str) -> None:
    try:
        _call(url, token, "logout/", {}, set())
    except Failure as error:
        if error.status != 401:  # It has ended already.
            raise


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="gpufolio", description=__doc__.split("\n")[0])
    commands = parser.add_subparsers(dest="command", required=True)
    for name, text in COMMANDS.items():
        add_arguments(name, commands.add_parser(name, help=text, description=text))
    options = parser.parse_args(arguments)
    try:
        if options.command in ("login", "logout"):
            print(shown(login(options.url) if options.command == "login" else logout(), options.format, ""))
            return 0
        url, token = credentials()
        if options.command == "why":
            query = {"job": options.job, "cluster": options.cluster, "at": options.at}
            result = fetch(url, token, "why", **query, remedies="true" if options.remedies else "")
            print(shown(result, options.format, url))
        elif options.command == "quote":
            result = _call(url, token, "quote/", quote_values(vars(options)), {"answer", "links"})
            print(shown(result, options.format, url))
        elif options.command == "balance":
            print(shown(fetch(url, token, "balance", project=options.project), options.format, url))
        else:
            for question in questions(options.question):
                result = fetch(url, token, "ask", question=question, context=options.context)
                options.context = result["context"]
                print(shown(result, options.format, url), flush=True)
    except Failure as error:
        print(_printable(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
