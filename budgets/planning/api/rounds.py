from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import NodeField, NodeName, PeriodField
from budgets.planning.api.fields import PeriodFilter
from budgets.planning.models import Round
from budgets.planning.rounds import Weighted, open_round, save_round
from common.api.fields import Day, Input
from common.api.filters import FilterSet
from common.api.views import ReadOnlyViewSet


class CriterionSerializer(Input):
    name = serializers.CharField()
    weight = serializers.IntegerField()
    description = serializers.CharField(allow_blank=True, default="")


class RoundSerializer(serializers.ModelSerializer):
    portfolio = NodeName()
    criteria = CriterionSerializer(many=True)
    state = serializers.CharField(help_text="not open, open, in review or decided.")

    class Meta:
        model = Round
        fields = ["id", "portfolio", "period", "state", "deadline", "brief", "criteria"]


class RoundTerms(Input):
    portfolio = NodeField()
    period = PeriodField()
    deadline = Day()
    reviewers = serializers.ListField(child=serializers.CharField(), help_text="Usernames.")
    brief = serializers.CharField(allow_blank=True, default="")
    criteria = CriterionSerializer(many=True, required=False)


class RoundFilter(FilterSet):
    period = PeriodFilter()


class RoundViewSet(ReadOnlyViewSet):
    """Calls for proposals."""

    queryset = Round.objects.none()
    serializer_class = RoundSerializer
    filterset_class = RoundFilter

    def get_queryset(self) -> QuerySet[Round]:
        return Round.objects.visible_to(self.user).select_related("portfolio").prefetch_related("criteria")

    @extend_schema(request=RoundTerms)
    def create(self, request: Request) -> Response:
        """Make a portfolio's round for a quarter, or change it. Its criteria are fixed once it opens."""
        values = self.read(RoundTerms)
        if "criteria" in values:
            values["criteria"] = [Weighted(**criterion) for criterion in values["criteria"]]
        return self.answer(save_round(actor=self.user, quarter=values.pop("period"), **values), 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def open(self, request: Request, pk: str) -> Response:
        open_round(actor=self.user, call=self.get_object())
        return self.answer(self.get_object())
