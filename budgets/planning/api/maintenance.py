from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.maintenance import add_maintenance, cancel_maintenance
from budgets.models import Maintenance
from budgets.planning.api.fields import ModelName
from common.api.fields import Input, Time
from common.api.filters import FilterSet, TimeFilter
from common.api.views import ReadOnlyViewSet


class MaintenanceSerializer(serializers.ModelSerializer):
    model = serializers.CharField(allow_null=True)
    start = Time(source="start_s")
    end = Time(source="end_s")

    class Meta:
        model = Maintenance
        fields = ["id", "cluster", "model", "cards", "start", "end", "reason"]


class NewMaintenance(Input):
    cluster = serializers.CharField()
    model = ModelName(default=None, allow_null=True, help_text="Default: every model.")
    cards = serializers.IntegerField(default=None, allow_null=True, help_text="Default: all.")
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    reason = serializers.CharField()


class MaintenanceFilter(FilterSet):
    ends_after = TimeFilter("end_s", lookup_expr="gt")


class MaintenanceViewSet(ReadOnlyViewSet):
    """Windows that reduce the supply. Operators enter them."""

    queryset = Maintenance.objects.select_related("model")
    serializer_class = MaintenanceSerializer
    filterset_class = MaintenanceFilter

    @extend_schema(request=NewMaintenance)
    def create(self, request: Request) -> Response:
        values = self.read(NewMaintenance)
        start_s, end_s = (int(values.pop(name).timestamp()) for name in ("start", "end"))
        return self.answer(add_maintenance(actor=self.user, start_s=start_s, end_s=end_s, **values), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Cancel it. One that has begun ends now."""
        cancel_maintenance(actor=self.user, window=self.get_object())
        return Response(status=204)
