"""Reading the ledger."""

from functools import cached_property
from typing import Any

import django_filters
from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from budgets.api.fields import SubtreeFilter
from budgets.models import Entry, Line, TreeNode
from budgets.quarters import Quarter
from common.api.fields import DECIMALS, Time
from common.api.filters import FilterSet, Ordering, TimeFilter
from common.api.views import ReadOnlyViewSet
from engine.units import HOUR_S

PARTY_KINDS = ["portfolio", "project", "supply", "hidden"]


class Party(serializers.Serializer):
    """One side of an entry. The site's supply, and a budget that you may not see, have no id or path."""

    kind = serializers.ChoiceField(PARTY_KINDS)
    id = serializers.IntegerField(allow_null=True)
    path = serializers.CharField(allow_null=True)


class EntrySerializer(serializers.ModelSerializer):
    source = serializers.SerializerMethodField()  # type: ignore[assignment]
    target = serializers.SerializerMethodField()
    gpu_hours = serializers.SerializerMethodField()
    actor = serializers.CharField(source="actor.username", allow_null=True, help_text="Null for a command.")
    at = Time(source="at_s")
    award = serializers.CharField(source="earmark.award", allow_null=True, help_text="Its reference.")
    models = serializers.SerializerMethodField(help_text="The time is good for these alone, in lower case. Empty: any.")

    class Meta:
        model = Entry
        fields = [
            "id",
            "kind",
            "period",
            "source",
            "target",
            "gpu_hours",
            "first_day",
            "last_day",
            "award",
            "models",
            "reason",
            "actor",
            "at",
        ]

    @extend_schema_field(Party)
    def get_source(self, entry: Entry) -> dict[str, Any]:
        return self._party(_lines(entry)[0].node)

    @extend_schema_field(Party)
    def get_target(self, entry: Entry) -> dict[str, Any]:
        return self._party(_lines(entry)[-1].node)

    def get_gpu_hours(self, entry: Entry) -> float:
        return round(_lines(entry)[-1].gpu_seconds / HOUR_S, DECIMALS)

    def get_models(self, entry: Entry) -> list[str]:
        return list(entry.earmark.model_keys) if entry.earmark else []

    def _party(self, node: TreeNode | None) -> dict[str, Any]:
        if node is not None and node.pk in self._visible_ids:
            return {"kind": node.kind, "id": node.pk, "path": node.path}
        return {"kind": "hidden" if node else "supply", "id": None, "path": None}

    @cached_property
    def _visible_ids(self) -> set[int]:
        return set(TreeNode.objects.visible_to(self.context["request"].user).values_list("pk", flat=True))


def _lines(entry: Entry) -> list[Line]:
    return sorted(entry.lines.all(), key=lambda line: line.gpu_seconds)


class TouchesFilter(SubtreeFilter):
    def narrow(self, queryset: QuerySet[Any], nodes: QuerySet[TreeNode]) -> QuerySet[Any]:
        return queryset.filter(pk__in=Line.objects.filter(node__in=nodes).values("entry"))


class EntryFilter(FilterSet):
    node = TouchesFilter("id")
    kind = django_filters.ChoiceFilter(choices=Entry.Kind.choices)
    period = django_filters.CharFilter(method="in_period")
    actor = django_filters.CharFilter("actor__username", lookup_expr="iexact")
    since = TimeFilter("at_s", lookup_expr="gte")
    until = TimeFilter("at_s", lookup_expr="lt")
    ordering = Ordering(id="id", at="at_s", period="period")

    def in_period(self, entries: QuerySet[Entry], name: str, value: str) -> QuerySet[Entry]:
        return entries.filter(period=str(Quarter.parse(value)))


class EntryViewSet(ReadOnlyViewSet):
    """The ledger, newest first. Entries are never changed: correct one with another."""

    queryset = Entry.objects.all()
    serializer_class = EntrySerializer
    filterset_class = EntryFilter

    def get_queryset(self) -> QuerySet[Entry]:
        lines = Prefetch("lines", Line.objects.select_related("node"))
        return Entry.objects.visible_to(self.user).select_related("actor", "earmark__award").prefetch_related(lines)
