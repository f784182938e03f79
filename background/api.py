from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from background.changes import cancel_task
from background.models import Task
from common.api.fields import Time
from common.api.filters import FilterSet, Ordering
from common.api.views import ReadOnlyViewSet


class TaskSerializer(serializers.ModelSerializer):
    owner: Any = serializers.StringRelatedField(allow_null=True)
    created_at = Time(source="created_s")
    progress = serializers.FloatField(help_text="From 0 to 1.")

    class Meta:
        model = Task
        fields = ["id", "kind", "title", "url", "owner", "created_at", "state", "progress", "attempts", "problem"]


class TaskFilter(FilterSet):
    state = django_filters.ChoiceFilter(choices=Task.State.choices)
    kind = django_filters.CharFilter()
    ordering = Ordering(id="id")


class TaskViewSet(ReadOnlyViewSet):
    """Your imports and replays. An admin sees everyone's, and placement searches too."""

    queryset = Task.objects.none()
    serializer_class = TaskSerializer
    filterset_class = TaskFilter

    def get_queryset(self) -> QuerySet[Task]:
        return Task.objects.visible_to(self.user).defer("arguments", "result").select_related("owner")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a task. One that is already over stays as it is."""
        task = self.get_object()
        cancel_task(actor=self.user, task=task)
        return self.answer(task)
