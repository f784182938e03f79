from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.fields import Time
from common.api.views import ViewSet
from scheduler_bridge.models import Cluster
from scheduler_bridge.web.plans.outlook import WON_BACK_DAYS, VisibleBlock, outlook_of


class PlanSlotSerializer(serializers.Serializer):
    at = Time(source="at_s")
    actual = serializers.FloatField(allow_null=True)
    expected = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()
    kept = serializers.IntegerField(help_text="Cards kept clear of protection.")


class PlanBlockSerializer(serializers.Serializer):
    job = serializers.IntegerField(source="job.pk", allow_null=True, help_text="Null for a job that you may not see.")
    state = serializers.CharField(
        help_text="`running`, `planned` (it starts later) or `lent` (until serving takes the cards back)."
    )
    cards = serializers.SerializerMethodField(help_text="By node.")
    start = Time(source="block.start_s")
    end = Time(source="block.end_s")

    def get_cards(self, seen: VisibleBlock) -> dict[str, int]:
        return dict(seen.block.cards)


class PlanSerializer(serializers.Serializer):
    cluster = serializers.CharField(source="cluster.name")
    at = Time(source="now_s")
    is_on = serializers.BooleanField(help_text="If not, this is what look-ahead scheduling would do.")
    timed_out = serializers.BooleanField()
    reorders = serializers.BooleanField(help_text="If not, jobs start in the order of fairshare.")
    gain = serializers.FloatField(allow_null=True, help_text="The share of value that the look-ahead order would add.")
    repeating_yesterday = serializers.IntegerField(help_text="How many services are forecast to repeat yesterday.")
    serving_cap = serializers.IntegerField()
    won_back = serializers.FloatField(allow_null=True, help_text=f"Card-hours in the last {WON_BACK_DAYS} days.")
    forecast_error = serializers.FloatField(allow_null=True, help_text="The mean of the last 24 hours, in cards.")
    serving = PlanSlotSerializer(source="slots", many=True, help_text="The last 24 hours and the next, in cards.")
    blocks = PlanBlockSerializer(many=True)


class PlanViewSet(ViewSet):
    """A connected cluster's next 24 hours, by the cluster's id."""

    queryset = Cluster.objects.exclude(backend="")
    serializer_class = PlanSerializer

    def retrieve(self, request: Request, pk: str) -> Response:
        return self.answer(outlook_of(self.get_object(), self.user))
