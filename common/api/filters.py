"""Filters that refuse what they do not understand. A misspelt one would otherwise return every row."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet
from django_filters import rest_framework
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework.exceptions import ValidationError

from common.api.protocol import CURSOR, LongPagination

PAGING = ("page", "page_size")


def refuse_unknown(given: Iterable[str], known: Iterable[str]) -> None:
    names = [*known, *PAGING]
    if unknown := [name for name in given if name not in names and name != "format"]:
        raise ValidationError({unknown[0][:60]: f"No such parameter. Use: {', '.join(names)}."})


class FilterSet(rest_framework.FilterSet):
    def is_valid(self) -> bool:
        is_long = isinstance(self.request.parser_context["view"].paginator, LongPagination)
        refuse_unknown(self.data, [*self.filters, *([CURSOR] if is_long else [])])
        return super().is_valid()


@extend_schema_field(OpenApiTypes.INT)
class IdFilter(django_filters.Filter):
    field_class = forms.IntegerField

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, min_value=0, max_value=2**63 - 1, **options)


@extend_schema_field(OpenApiTypes.BOOL)
class FlagFilter(django_filters.TypedChoiceFilter):
    def __init__(self, *args: Any, **options: Any) -> None:
        choices = [("true", "true"), ("false", "false")]
        errors = {"invalid_choice": "Use true or false."}
        super().__init__(*args, choices=choices, coerce="true".__eq__, error_messages=errors, **options)


class TimeFilter(django_filters.IsoDateTimeFilter):
    """On a column of Unix seconds."""

    def filter(self, queryset: QuerySet[Any], value: datetime | None) -> QuerySet[Any]:
        return super().filter(queryset, None if value is None else int(value.timestamp()))


class Ordering(django_filters.OrderingFilter):
    """Takes each public name with its column. Ties fall back on the id, so that pages never overlap."""

    def __init__(self, **columns: str) -> None:
        super().__init__(fields={column: name for name, column in columns.items()})

    def filter(self, queryset: QuerySet[Any], value: list[str] | None) -> QuerySet[Any]:
        columns = [self.get_ordering_value(name) for name in value or () if name]
        return queryset.order_by(*columns, "pk") if columns else queryset
