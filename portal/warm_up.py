"""Readies a web process for its first request."""

import gc

from django.urls import get_resolver

YOUNG_OBJECTS = 50_000


def warm_up() -> None:
    get_resolver().reverse_dict  # noqa: B018  Loads every view.
    # A large page makes many objects, and each full collection would walk all that the libraries hold too.
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
