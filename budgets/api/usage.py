from typing import Any

import django_filters
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import SubtreeFilter
from budgets.charges import accrue
from budgets.models import DailyUsage, QuarterUsage, SiteUsage, TreeNode
from budgets.periods import Month, parse_period
from budgets.quarters import Quarter
from budgets.usage import GROUPINGS, totals
from common.api.fields import Scaled
from common.api.filters import FilterSet, FlagFilter
from common.api.views import ViewSet


class TotalSerializer(serializers.Serializer):
    name = serializers.CharField()
    card_hours = Scaled(help_text="Raw, funded or not.")
    unfunded_card_hours = Scaled()
    gpu_hours = Scaled(help_text="Funded use, weighted by the rate card.")
    cost = Scaled(allow_null=True, help_text="Of the usage that has a price.")


class UsageFilter(FilterSet):
    by = django_filters.ChoiceFilter(
        choices=[(name, name) for name in GROUPINGS],
        method="keep_all",
        help_text="Default: project.",
        error_messages={"invalid_choice": f"Use one of: {', '.join(GROUPINGS)}."},
    )
    period = django_filters.CharFilter(method="in_period", help_text="A quarter or a month. Default: all time.")
    first_day = django_filters.DateFilter("day", lookup_expr="gte", input_formats=["%Y-%m-%d"])
    last_day = django_filters.DateFilter("day", lookup_expr="lte", input_formats=["%Y-%m-%d"])
    project = SubtreeFilter("project")
    account = django_filters.CharFilter("account__name", lookup_expr="iexact")
    cluster = django_filters.CharFilter(lookup_expr="iexact")
    user = django_filters.CharFilter()
    model = django_filters.CharFilter("model__name", lookup_expr="iexact")
    funded = FlagFilter()

    def keep_all(self, usage: QuerySet[Any], name: str, value: str) -> QuerySet[Any]:
        return usage

    def in_period(self, usage: Any, name: str, value: str) -> QuerySet[Any]:
        return usage.during(parse_period(value))


class UsageViewSet(ViewSet):
    """Usage summed by project, account, user, model, cluster or day. The largest comes first; days are in order."""

    queryset = DailyUsage.objects.all()
    serializer_class = TotalSerializer
    filterset_class = UsageFilter

    def get_queryset(self) -> QuerySet[Any]:
        """The shortest table that has the columns asked for."""
        query = self.request.query_params
        named = {query.get("by") or "project", *(name for name, value in query.items() if value)}
        is_month = isinstance(self._period(), Month)
        if not (is_month or named & {"day", "first_day", "last_day"}):
            return QuarterUsage.objects.visible_to(self.user)
        if not named & {"project", "account", "user"} and self._sees_every_node():
            return SiteUsage.objects.all()
        return DailyUsage.objects.visible_to(self.user)

    def _period(self) -> Quarter | Month | None:
        return parse_period(text) if (text := self.request.query_params.get("period", "").strip()) else None

    def _sees_every_node(self) -> bool:
        return not TreeNode.objects.exclude(pk__in=TreeNode.objects.visible_to(self.user)).exists()

    def list(self, request: Request) -> Response:
        usage = self.filter_queryset(self.get_queryset())
        accrue()
        by, period = request.query_params.get("by") or "project", self._period()
        return self.answer_page(totals(usage, by, Quarter.containing(period.first_day) if period else None))
