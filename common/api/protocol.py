"""Paging and parsing. The settings name these, so nothing here may import the framework's views."""

import re
from typing import Any

from django.core.paginator import Page, Paginator
from rest_framework import parsers
from rest_framework.exceptions import NotFound, ParseError, ValidationError
from rest_framework.pagination import PageNumberPagination
from rest_framework.utils.urls import remove_query_param, replace_query_param

from common.database import InList
from common.long_lists import COUNTED, keys_after, keys_if_short, newest_first, newest_keys

CURSOR = "cursor"


class Pagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1_000


class LongPagination(Pagination):
    """Finds a page's keys first, and then its rows. A long list is not counted.

    The view's `newest` names the indexed column that rows go by, and its `with_details` adds what is shown of them.
    The link to the next page has a cursor, so it is as quick as the first, and new rows shift nothing.
    """

    cursor = ""  # Of the next page.

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> list[Any] | None:
        asked, size = request.query_params.get(self.page_query_param) or "1", self.get_page_size(request) or 1
        if not (number := int(asked) if asked.isdecimal() and len(asked) < 10 else 0):
            raise NotFound(self.invalid_page_message)
        start, all_keys = (number - 1) * size, keys_if_short(queryset)
        end = start + size + 1  # One more row tells whether there is a next page.
        is_ordered, after = bool(request.query_params.get("ordering")), request.query_params.get(CURSOR)
        if after:
            if is_ordered or not (last := re.fullmatch(r"(-?[0-9]{1,18})_([0-9]{1,18})", after)):
                raise ValidationError({CURSOR: "Take it from the link `next`, and give no `ordering` with it."})
            keys = keys_after(queryset, view.newest, int(last[1]), int(last[2]), size + 1)
        elif is_ordered:
            ordered = queryset if all_keys is None else queryset.filter(pk__in=InList(all_keys))
            keys = list(ordered.values_list("pk", flat=True)[start:end])
        elif all_keys is None:
            keys = newest_keys(queryset, view.newest, start, end)
        else:
            ordered = newest_first(view.queryset.filter(pk__in=InList(all_keys)), view.newest)
            keys = list(ordered.values_list("pk", flat=True)[start:end])
        if start and not keys and not after:
            raise NotFound(self.invalid_page_message)
        found = view.with_details(view.queryset).in_bulk(keys[:size])
        rows = [found[key] for key in keys if key in found]
        if rows and not is_ordered:
            self.cursor = f"{getattr(rows[-1], view.newest)}_{rows[-1].pk}"
        self.count = None if all_keys is None else len(all_keys)
        self.request, self.page = request, Page(rows, number, Paginator(range(start + len(keys)), size))
        return rows

    def get_next_link(self) -> str | None:
        link = super().get_next_link()
        return replace_query_param(link, CURSOR, self.cursor) if link and self.cursor else link

    def get_previous_link(self) -> str | None:
        link = super().get_previous_link()
        return link and remove_query_param(link, CURSOR)

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        cursor = {"name": CURSOR, "in": "query", "description": "From the link `next`.", "schema": {"type": "string"}}
        return [*super().get_schema_operation_parameters(view), cursor]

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
