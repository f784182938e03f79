"""Reads `GPUFOLIO_*` variables for the settings, with errors that name the variable."""

import os
import secrets
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "", *, among: Collection[str] = ()) -> str:
    value = os.environ.get(f"GPUFOLIO_{name}", "").strip() or default
    if among and value not in among:
        raise ImproperlyConfigured(f'GPUFOLIO_{name} is "{value}". Use one of: {", ".join(among)}.')
    return value


def items(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def number(name: str, default: int, *, least: int = 1, most: int = 10**12) -> int:
    value = text(name, str(default))
    if not (value.isascii() and value.isdigit() and least <= int(value) <= most):
        raise ImproperlyConfigured(f'GPUFOLIO_{name} is "{value}". Use a whole number from {least} to {most}.')
    return int(value)


def percentages(name: str, default: str) -> list[int]:
    values = [item.strip() for item in text(name, default).split(",")]
    if not all(value.isascii() and value.isdigit() and len(value) <= 2 and int(value) for value in values):
        raise ImproperlyConfigured(f'GPUFOLIO_{name} is "{text(name)}". Use numbers from 1 to 99, as in 50,80.')
    return sorted(map(int, values))


class MailServer(NamedTuple):
    scheme: str = "smtp"
    host: str = ""
    port: int = 25
    user: str = ""
    password: str = ""


def mail_server() -> MailServer:
    if not text("EMAIL_URL"):
        return MailServer()
    try:
        url = urlsplit(text("EMAIL_URL"))
        usual_port = {"smtp": 25, "smtp+tls": 587, "smtps": 465}[url.scheme]
        if not url.hostname:
            raise ValueError
        login = unquote(url.username or ""), unquote(url.password or "")
        return MailServer(url.scheme, url.hostname, url.port or usual_port, *login)
    except (KeyError, ValueError):  # The value is not repeated, as it may hold a password.
        message = "GPUFOLIO_EMAIL_URL must read as smtp://HOST:PORT. Use smtp+tls or smtps for encryption."
        raise ImproperlyConfigured(message) from None


def time_zone() -> str:
    name = text("TIME_ZONE", "UTC")
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ImproperlyConfigured(f'GPUFOLIO_TIME_ZONE is "{name}". Use a name such as Europe/Berlin.') from None
    return name


def home() -> Path:
    shared_data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    folder = Path(text("HOME") or shared_data / "gpufolio").expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {folder} as GPUFOLIO_HOME: {error.strerror}.") from error
    return folder


def secret_key(folder: Path) -> str:
    if given := text("SECRET_KEY"):
        return given
    path = folder / "secret_key"
    try:
        if not path.exists():
            from filelock import FileLock

            with FileLock(folder / "secret_key.lock"):  # Two first commands at once must agree on one key.
                if not path.exists():
                    draft = path.with_suffix(".new")
                    draft.touch(mode=0o600)
                    draft.write_text(secrets.token_urlsafe(50))
                    draft.replace(path)
        return path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot keep a secret key in {path}: {error.strerror}.") from error


def package_folder(name: str) -> Path:
    """Where a package lies, without the cost of importing it."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise ImproperlyConfigured(f"The package {name} is not installed.")
    return Path(spec.origin).parent
