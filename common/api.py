"""Paging and errors for the whole API."""

from typing import Any

from rest_framework.pagination import PageNumberPagination
from rest_framework.response import Response

from common.errors import Refused


class Pagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1_000


def handle_exception(exception: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler  # That module loads this one through the settings.

    if isinstance(exception, Refused):
        body = {"code": exception.code, "detail": str(exception), "field": exception.field}
        return Response(body, status=exception.status)
    return exception_handler(exception, context)
