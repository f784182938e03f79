"""Paging and parsing. The settings name these, so nothing here may import the framework's views."""

from typing import Any

from django.core.paginator import Page, Paginator
from rest_framework import parsers
from rest_framework.exceptions import NotFound, ParseError
from rest_framework.pagination import PageNumberPagination

from common.long_lists import COUNTED, keys_between, keys_if_short, only, sorted_in_memory


class Pagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1_000


class LongPagination(Pagination):
    """For a view whose `newest` names the indexed column that its rows go by. A long list is not counted."""

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> list[Any] | None:
        asked, size = request.query_params.get(self.page_query_param) or "1", self.get_page_size(request) or 1
        if not (number := int(asked) if asked.isdecimal() and len(asked) < 10 else 0):
            raise NotFound(self.invalid_page_message)
        start, all_keys = (number - 1) * size, keys_if_short(queryset)
        if all_keys is None:
            keys = keys_between(queryset, start, start + size + 1, view.newest)
        else:
            short = sorted_in_memory(only(queryset, all_keys), view.newest)
            keys = list(short.values_list("pk", flat=True)[start : start + size + 1])
        if start and not keys:
            raise NotFound(self.invalid_page_message)
        rows = list(only(queryset, keys[:size]))
        self.count = None if all_keys is None else len(all_keys)
        self.request, self.page = request, Page(rows, number, Paginator(range(start + len(keys)), size))
        return rows

    def get_paginated_response(self, data: Any) -> Any:
        response = super().get_paginated_response(data)
        response.data["count"] = self.count
        return response

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        described = super().get_paginated_response_schema(schema)
        described["properties"]["count"] |= {"nullable": True, "description": f"Null beyond {COUNTED:,}."}
        return described


class JSONParser(parsers.JSONParser):
    def parse(self, *args: Any, **options: Any) -> Any:
        try:
            return super().parse(*args, **options)
        except RecursionError:
            raise ParseError("The JSON is nested too deeply.") from None
