from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import PeriodField
from budgets.frozen import is_closed
from budgets.models import TreeNode
from budgets.planning.reports import report_rows
from budgets.quarters import Quarter
from common.api.fields import Hours, Thousandths
from common.api.filters import refuse_unknown
from common.api.views import ViewSet


class ReportQuery(serializers.Serializer):
    period = PeriodField(required=False, help_text="Default: the current quarter.")


class ReportRowSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    path = serializers.CharField()
    kind = serializers.CharField()
    score = serializers.FloatField(allow_null=True)
    asked = Hours(allow_null=True)
    funded = Hours()
    used = Hours()
    unused = Hours(help_text="Funded less used. An overdraft is below zero.")
    owed = Hours(allow_null=True)
    delivered = Hours(allow_null=True)
    idle_card_hours = Hours(source="idle", allow_null=True)
    cost = Thousandths(source="cost_milli", allow_null=True)
    outcomes = serializers.ListField(child=serializers.DictField(child=serializers.CharField()))


class ReportSerializer(serializers.Serializer):
    period = serializers.CharField()
    closed = serializers.BooleanField()
    rows = ReportRowSerializer(many=True)


class ReportViewSet(ViewSet):
    """What a quarter's funding bought, for a project or portfolio and all below it. Null is unknown."""

    serializer_class = ReportSerializer
    filter_backends = []

    @extend_schema(
        parameters=[OpenApiParameter("id", int, "path", description="The project's or portfolio's id."), ReportQuery]
    )
    def retrieve(self, request: Request, pk: str) -> Response:
        node = get_object_or_404(TreeNode.objects.visible_to(self.user, only=int(pk)))
        refuse_unknown(request.query_params, ["period"])
        quarter = self.read(ReportQuery, request.query_params).get("period") or Quarter.current()
        return self.answer({"period": quarter, "closed": is_closed(quarter), "rows": report_rows(node, quarter)})
