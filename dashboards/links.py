"""Addresses that carry a page's filters to another."""

from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode


def address(route: str, **query: object) -> str:
    given = {name: str(value) for name, value in query.items() if value is not None}
    return reverse(route) + (f"?{urlencode(given)}" if given else "")


def link(url: str, text: object) -> str:
    return format_html('<a href="{}">{}</a>', url, text)
