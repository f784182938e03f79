from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render

from common.busy import Busy, is_busy
from common.errors import Refused
from common.tables import Download


class OutcomeMiddleware:
    """Turns a refusal into a page that gives its cause, and an export into a download. An action keeps the filters."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if any("\0" in value for _, values in request.GET.lists() for value in values):
            return render(request, "refused.html", {"error": "The address holds a NUL character."}, status=400)
        response = self.get_response(request)
        if request.method == "POST" and isinstance(response, HttpResponseRedirect):
            response["Location"] = _with_filters(response.url, request.POST.getlist("came_from"))
        return response

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponseBase | None:
        if isinstance(exception, Download):
            return exception.response
        if is_busy(exception):
            exception = Busy()
        if isinstance(exception, Refused):
            return render(request, "refused.html", {"error": exception}, status=exception.status)
        return None


def _with_filters(url: str, came_from: list[str]) -> str:
    """If an action leads back to one of the pages just left, that page has its filters again, under any in `url`."""
    target = urlsplit(url)
    queries = {path: query for path, _, query in (address.partition("?") for address in came_from)}
    if target.netloc or not queries.get(target.path):
        return url
    own = parse_qsl(target.query, keep_blank_values=True)
    kept = [pair for pair in parse_qsl(queries[target.path], keep_blank_values=True) if pair[0] not in dict(own)]
    return target._replace(query=urlencode(kept + own)).geturl()
