from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import NodeField, NodeName, SubtreeFilter
from budgets.cost_centres import offered_day, set_cost_centre
from budgets.models import CostCentre, TreeNode
from common.api.fields import Day, Input
from common.api.filters import FilterSet, Ordering
from common.api.views import ViewSet


class CostCentreSerializer(serializers.ModelSerializer):
    node = NodeName()

    class Meta:
        model = CostCentre
        fields = ["node", "name", "since"]


class NewCostCentre(Input):
    node = NodeField()
    name = serializers.CharField(allow_blank=True, help_text="With an empty one, it inherits again.")
    since = Day(
        required=False, help_text="Default: for its first cost centre, all that is not billed yet. Otherwise today."
    )


class CostCentreFilter(FilterSet):
    node = SubtreeFilter("node")
    ordering = Ordering(node="node__key", since="since")


class CostCentreViewSet(mixins.ListModelMixin, ViewSet):
    """Each holds from its day on, for the project or portfolio and for all below it that have none of their own."""

    queryset = CostCentre.objects.all()
    serializer_class = CostCentreSerializer
    filterset_class = CostCentreFilter

    def get_queryset(self) -> QuerySet[CostCentre]:
        return CostCentre.objects.filter(node__in=TreeNode.objects.visible_to(self.user)).select_related("node")

    @extend_schema(request=NewCostCentre)
    def create(self, request: Request) -> Response:
        """For owners. It answers with the one that holds on that day."""
        asked = self.read(NewCostCentre)
        node, since = asked["node"], asked.get("since") or offered_day(asked["node"])
        set_cost_centre(actor=self.user, node=node, name=asked["name"], since=since)
        return self.answer(node.cost_centres.filter(since__lte=since).last() or CostCentre(node=node, since=since), 201)
