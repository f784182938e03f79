"""The pages' addresses without their views, for commands that print links. Views would double their start-up time.

The list is kept in the home, and made again when a module of URLs has changed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.http import HttpResponseNotFound
from django.urls import URLResolver, get_resolver, path
from django.urls.resolvers import RoutePattern


def _named_routes() -> list[list[str]]:
    file, origin = settings.HOME / "links.json", [__file__, settings.ROOT_URLCONF]
    with suppress(OSError, ValueError):
        kept = json.loads(file.read_text())
        if kept["origin"] == origin and all(os.path.getmtime(name) == at for name, at in kept["modules"].items()):
            return kept["routes"]
    modules: dict[str, float] = {}
    routes = list(_walk(get_resolver(), "", modules))
    with suppress(OSError):  # A file cut short is made again.
        file.write_text(json.dumps({"origin": origin, "modules": modules, "routes": routes}))
    return routes


def _walk(resolver: URLResolver, prefix: str, modules: dict[str, float]) -> Iterator[list[str]]:
    if name := getattr(resolver.urlconf_module, "__file__", None):
        modules[name] = os.path.getmtime(name)
    entry: Any
    for entry in resolver.url_patterns:
        if isinstance(entry, URLResolver) and not entry.namespace:
            yield from _walk(entry, f"{prefix}{entry.pattern}", modules)
        elif isinstance(entry.pattern, RoutePattern) and getattr(entry, "name", None):
            yield [f"{prefix}{entry.pattern}", entry.name]


urlpatterns = [path(route, lambda request: HttpResponseNotFound(), name=name) for route, name in _named_routes()]
