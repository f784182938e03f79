from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from common.busy import Busy, is_busy
from common.errors import Refused
from common.tables import Download


class OutcomeMiddleware:
    """Turns a refusal into a page that gives its cause, and a table's export into a download."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if any("\0" in value for _, values in request.GET.lists() for value in values):
            return render(request, "refused.html", {"error": "The address holds a NUL character."}, status=400)
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponseBase | None:
        if isinstance(exception, Download):
            return exception.response
        if is_busy(exception):
            exception = Busy()
        if isinstance(exception, Refused):
            return render(request, "refused.html", {"error": exception}, status=exception.status)
        return None
