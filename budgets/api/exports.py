from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.imports.exporting import export_budgets
from budgets.quarters import Quarter
from common.api.fields import Input
from common.api.views import ViewSet

_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class ExportQuery(Input):
    period = serializers.CharField(required=False, help_text="Such as 2026Q4. Default: every quarter.")


class ExportedBudgetSerializer(serializers.Serializer):
    path = serializers.CharField()
    period = serializers.CharField()
    gpu_hours = serializers.FloatField()
    account = serializers.CharField(help_text="Separated by semicolons, or `(none)`.")
    model = serializers.CharField(**_OPTIONAL, help_text="This and those below appear only if some row has one.")
    award = serializers.CharField(**_OPTIONAL)
    funder = serializers.CharField(**_OPTIONAL)
    first_day = serializers.DateField(**_OPTIONAL)
    last_day = serializers.DateField(**_OPTIONAL)
    award_gpu_hours = serializers.FloatField(**_OPTIONAL)
    award_money = serializers.FloatField(**_OPTIONAL)
    award_price = serializers.FloatField(**_OPTIONAL)
    split = serializers.IntegerField(**_OPTIONAL)
    cost_centre = serializers.CharField(**_OPTIONAL)


class ExportViewSet(ViewSet):
    serializer_class = ExportedBudgetSerializer
    filter_backends = []
    pagination_class = None

    @extend_schema(parameters=[ExportQuery], responses=ExportedBudgetSerializer(many=True))
    @action(detail=False)
    def budgets(self, request: Request) -> Response:
        """The base grants that you may see, as the rows of a file of budgets. It is one whole list, with no pages."""
        period = self.read_query(ExportQuery).get("period")
        return Response(export_budgets(actor=self.user, quarter=Quarter.parse(period) if period else None))
