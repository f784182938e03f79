from typing import Any

import django_filters
from django.db.models import F, FloatField, OuterRef, Prefetch, QuerySet, Subquery, Sum
from django.db.models.functions import Cast, Coalesce
from rest_framework import serializers
from rest_framework.request import Request

from budgets.api.fields import SubtreeFilter
from budgets.charges import accrue
from budgets.models import Segment
from budgets.periods import parse_period
from common.api.fields import CardHours, Cards, Time
from common.api.filters import FilterSet, IdFilter, Ordering, TimeFilter
from common.api.protocol import LongPagination
from common.api.views import ReadOnlyViewSet
from scheduler_bridge.models import Job, Run
from scheduler_bridge.models.jobs import STATE_CHOICES
from scheduler_bridge.spans import runs_alive
from scheduler_bridge.web.api.jobs import ModelNames


class RunSerializer(serializers.ModelSerializer):
    start = Time(source="start_s")
    end = Time(source="end_s", allow_null=True)
    gpus = Cards(source="parts")
    models = ModelNames(source="model_names")
    nodes = serializers.ListField(child=serializers.CharField(), source="node_names")
    funded = serializers.BooleanField(source="is_funded", help_text="Now, or when it ended.")
    card_hours = CardHours(source="part_seconds", help_text="Raw, for the whole run.")
    stopped_for = serializers.IntegerField(
        source="visible_stopper.pk", allow_null=True, help_text="The job that took its cards, if you may see it."
    )

    class Meta:
        model = Run
        fields = [
            "id", "job", "state", "start", "end", "suspended_s", "gpus", "models", "nodes", "funded", "card_hours",
            "stop_cause", "stopped_for",
        ]  # fmt: skip


class RunFilter(FilterSet):
    job = IdFilter()
    cluster = django_filters.CharFilter("job__cluster__name", lookup_expr="iexact")
    project = SubtreeFilter("job__project")
    account = django_filters.CharFilter("job__account__name", lookup_expr="iexact")
    user = django_filters.CharFilter("job__user__name")
    state = django_filters.MultipleChoiceFilter(choices=STATE_CHOICES, distinct=False)
    period = django_filters.CharFilter(method="in_period", help_text="Ran in that quarter or month, wholly or in part.")
    since = TimeFilter("start_s", lookup_expr="gte", help_text="Started then or later.")
    until = TimeFilter("start_s", lookup_expr="lt", help_text="Started before then.")
    ordering = Ordering(id="id", start="start_s", end="end_s", gpus="parts")

    def in_period(self, runs: QuerySet[Run], name: str, value: str) -> QuerySet[Run]:
        period = parse_period(value)
        return runs.filter(runs_alive(period.start_s, period.end_s))


class RunViewSet(ReadOnlyViewSet):
    """Each stay of a job on its cards, newest first. A requeued job has several."""

    queryset = Run.objects.all()
    serializer_class = RunSerializer
    filterset_class = RunFilter
    pagination_class, newest = LongPagination, "start_s"

    def initial(self, request: Request, *args: Any, **route: Any) -> None:
        super().initial(request, *args, **route)
        accrue()

    def get_queryset(self) -> QuerySet[Run]:
        return self.with_details(Run.objects.visible_to(self.user).order_by("-start_s", "-id"))

    def with_details(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        segments = Segment.objects.filter(run_id=OuterRef("pk")).values("run_id")
        held = segments.annotate(total=Sum(Cast("parts", FloatField()) * (F("end_s") - F("start_s")))).values("total")
        stopper = Prefetch("stopped_for", Job.objects.visible_to(self.user), to_attr="visible_stopper")
        return runs.annotate(part_seconds=Coalesce(Subquery(held), 0.0)).prefetch_related(stopper)
