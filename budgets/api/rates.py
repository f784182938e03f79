import django_filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets.api.fields import Number
from budgets.models import Rate
from budgets.preview.api import Previewable, answer_previewed, with_changes
from budgets.pricing import delete_rate, set_rate, uncovered_usage_warning
from common.api.fields import Day, Thousandths
from common.api.filters import FilterSet, Ordering
from common.api.views import ReadOnlyViewSet
from common.typos import AS_TYPED_HELP


class RateSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="model.name")
    weight = Thousandths(source="weight_milli", help_text="GPU-hours of budget for one card-hour.")
    price = Thousandths(source="price_milli", allow_null=True, help_text="Of a card-hour, in the site's currency.")
    speed = Thousandths(source="model.speed_milli", allow_null=True, help_text="Of the model, beside the others.")

    class Meta:
        model = Rate
        fields = ["id", "model", "cluster", "since", "weight", "price", "speed"]
        extra_kwargs = {"cluster": {"help_text": "Empty for the whole site."}}


class SetRateSerializer(RateSerializer):
    warning = serializers.SerializerMethodField(help_text="If a first rate leaves earlier usage uncovered.")

    class Meta(RateSerializer.Meta):
        fields = [*RateSerializer.Meta.fields, "warning"]

    def get_warning(self, rate: Rate) -> str | None:
        return uncovered_usage_warning(rate)


class NewRate(Previewable):
    model = serializers.CharField()
    cluster = serializers.CharField(default="", allow_blank=True, help_text="Default: the whole site.")
    since = Day(required=False, help_text="Default: for a model's first rate its first usage, and otherwise today.")
    weight = Number()
    price = Number(default=None, allow_null=True)
    speed = Number(default=None, allow_null=True, help_text="For every day and cluster. Default: as it is.")
    as_typed = serializers.BooleanField(default=False, help_text=AS_TYPED_HELP)


class RateFilter(FilterSet):
    model = django_filters.CharFilter("model__name", lookup_expr="iexact")
    cluster = django_filters.CharFilter(lookup_expr="iexact")
    ordering = Ordering(model="model__key", since="since", weight="weight_milli")


class RateViewSet(ReadOnlyViewSet):
    """The rate card. A model with no rate on a day weighs 1 and has no price."""

    queryset = Rate.objects.select_related("model")
    serializer_class = RateSerializer
    filterset_class = RateFilter

    def get_serializer_class(self) -> type[RateSerializer]:
        return SetRateSerializer if self.action == "create" else RateSerializer

    @extend_schema(request=NewRate, responses={201: with_changes(SetRateSerializer)})
    def create(self, request: Request) -> Response:
        """Set a model's rate from a day on. Usage since then is charged again. For admins."""
        values = self.read(NewRate)
        cause = f"The rate of {values['model']} was changed"
        return answer_previewed(self, values, cause, lambda: set_rate(actor=self.user, **values), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a rate that has not begun, or whose model was never in use. For admins."""
        delete_rate(actor=self.user, rate=self.get_object())
        return Response(status=204)
