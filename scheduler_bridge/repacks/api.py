from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.fields import Input
from common.api.filters import FilterSet
from common.api.views import ReadOnlyViewSet
from scheduler_bridge.models import Job
from scheduler_bridge.repacks import deciding
from scheduler_bridge.repacks.lookup import propose_named
from scheduler_bridge.repacks.models import Repack, Status
from scheduler_bridge.repacks.serializers import RepackSerializer


class RepackProposal(Input):
    cluster = serializers.CharField()
    job = serializers.CharField(default="", help_text="The scheduler's id of a waiting job.")
    spec = serializers.CharField(default="", help_text="In place of a job. Operators only.")


class RepackApproval(Input):
    move_serving = serializers.BooleanField(default=False)


class RepackRejection(Input):
    reason = serializers.CharField(default="")


class RepackFilter(FilterSet):
    cluster = django_filters.CharFilter("cluster__name", lookup_expr="iexact")
    status = django_filters.ChoiceFilter(choices=Status.choices)


class RepackViewSet(ReadOnlyViewSet):
    """Repacks for your jobs and those that moved them, newest first."""

    queryset = Repack.objects.all()
    serializer_class = RepackSerializer
    filterset_class = RepackFilter

    def get_queryset(self) -> QuerySet[Repack]:
        return Repack.objects.visible_to(self.user).select_related("cluster", "job").prefetch_related("moved")

    def get_serializer_context(self) -> dict[str, Any]:
        if getattr(self, "swagger_fake_view", False):
            return {}
        involved = Repack.objects.order_by().values("job").union(Repack.moved.through.objects.values("job"))
        visible = set(Job.objects.visible_to(self.user).filter(pk__in=involved).values_list("pk", flat=True))
        return {**super().get_serializer_context(), "user": self.user, "visible": visible}

    @extend_schema(request=RepackProposal)
    def create(self, request: Request) -> Response:
        """Propose the cheapest repack. Nothing moves until an admin approves it."""
        return self.answer(propose_named(actor=self.user, **self.read(RepackProposal)), status=201)

    @extend_schema(request=RepackApproval)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: str) -> Response:
        deciding.approve(actor=self.user, repack=(repack := self.get_object()), **self.read(RepackApproval))
        return self.answer(repack)

    @extend_schema(request=RepackRejection)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: str) -> Response:
        deciding.reject(actor=self.user, repack=(repack := self.get_object()), **self.read(RepackRejection))
        return self.answer(repack)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        """Stop no further job, and start again those that were stopped."""
        deciding.stop(actor=self.user, repack=(repack := self.get_object()))
        return self.answer(repack)
