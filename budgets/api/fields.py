"""How requests name nodes, quarters and amounts."""

from decimal import Decimal
from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from budgets.ledger import MAX_GPU_HOURS
from budgets.models import TreeNode
from budgets.periods import Month, parse_period
from budgets.quarters import Quarter
from common.database import InList
from common.errors import Refused
from people.models import User
from tabular.faults import quoted

SUBTREE = "A project's or portfolio's id or path. All that lies below it counts too."


def find_node(user: User, name: int | str, field: str | None) -> TreeNode:
    """By id or by path. One that is hidden gets the same answer as one that does not exist."""
    if isinstance(name, int):
        node = TreeNode.objects.visible_to(user, only=name).first()
    else:
        visible = TreeNode.objects.visible_to(user)
        node = visible.filter(key=name.strip("/ ").casefold()).first() if name.isprintable() else None
    if node is None:
        message = f"There is no portfolio or project {quoted(str(name))}, or you have no role in it."
        raise Refused(message, field=field, code="no_such_node")
    return node


def node_in_url(user: User, text: str, field: str) -> TreeNode:
    return find_node(user, int(text) if text.isdecimal() and len(text) < 19 else text, field)


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string"}], "example": "Lab/Vision/ocr"})
class NodeField(serializers.Field):
    def to_internal_value(self, data: Any) -> TreeNode:
        if type(data) not in (int, str):
            raise serializers.ValidationError("Give an id as a whole number, or a path as a string.")
        return find_node(self.context["request"].user, data, self.field_name)


@extend_schema_field({"type": "string", "example": "2026Q4"})
class PeriodField(serializers.Field):
    def to_internal_value(self, data: Any) -> Quarter:
        return Quarter.parse(str(data))


@extend_schema_field({"type": "string", "example": "2026-08"})
class QuarterOrMonthField(serializers.Field):
    def to_internal_value(self, data: Any) -> Quarter | Month:
        return parse_period(str(data))


class Number(serializers.DecimalField):
    """Takes any precision, since the function that it feeds rounds it."""

    def __init__(self, **options: Any) -> None:
        most = Decimal(MAX_GPU_HOURS)
        super().__init__(None, None, **{"min_value": -most, "max_value": most, **options})


def model_names() -> serializers.ListField:
    help_text = "The time is good for these GPU models only. Default: for any."
    return serializers.ListField(child=serializers.CharField(), required=False, max_length=100, help_text=help_text)


@extend_schema_field(OpenApiTypes.STR)
class SubtreeFilter(django_filters.CharFilter):
    def __init__(self, field_name: str) -> None:
        super().__init__(field_name, help_text=SUBTREE)

    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        if not value:
            return queryset
        name = next(name for name, declared in self.parent.filters.items() if declared is self)
        nodes = TreeNode.objects.under(node_in_url(self.parent.request.user, value, name))
        return self.narrow(queryset, nodes)

    def narrow(self, queryset: QuerySet[Any], nodes: QuerySet[TreeNode]) -> QuerySet[Any]:
        return queryset.filter(**{f"{self.field_name}__in": InList(nodes.values_list("pk", flat=True))})


class NodeName(serializers.Serializer):
    id = serializers.IntegerField()
    path = serializers.CharField()
