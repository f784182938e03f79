from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import QuarterOrMonthField
from budgets.charges import accrue
from budgets.models import TreeNode
from budgets.quarters import Quarter
from common.api.fields import Hours, Scaled
from common.api.views import ViewSet
from dashboards.api.views import NODE_ID
from dashboards.delivery import NodeDelivery, Verdict, deliveries


class DeliveryQuery(serializers.Serializer):
    period = QuarterOrMonthField(required=False, help_text="A quarter or a month. Default: the current quarter.")


class NodeDeliverySerializer(serializers.Serializer):
    id = serializers.IntegerField(source="node.pk")
    path = serializers.CharField()
    kind = serializers.ChoiceField(TreeNode.Kind.choices, source="node.kind")
    budget = Hours(help_text="A month has its part of the quarter's.")
    asked = Hours(allow_null=True, help_text="What its jobs ran on and waited for, whether or not they started.")
    owed = Hours(allow_null=True)
    delivered = Hours(allow_null=True)
    used = Hours(help_text="Charged to the budget.")
    of_owed = Scaled(source="ratio", allow_null=True, help_text="Delivered ÷ owed, with no project counted above 1.")
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict])


class DeliveryViewSet(ViewSet):
    """What each project and portfolio was owed and delivered, in GPU-hours. Null is unknown."""

    serializer_class = NodeDeliverySerializer
    filter_backends = []

    @extend_schema(parameters=[DeliveryQuery])
    def list(self, request: Request) -> Response:
        return self.answer_page(list(self._deliveries().values()))

    @extend_schema(parameters=[NODE_ID, DeliveryQuery])
    def retrieve(self, request: Request, pk: str) -> Response:
        if (found := self._deliveries().get(int(pk))) is None:
            raise Http404
        return self.answer(found)

    def _deliveries(self) -> dict[int, NodeDelivery]:
        period = self.read_query(DeliveryQuery).get("period") or Quarter.current()
        accrue()
        return deliveries(period, self.user)
