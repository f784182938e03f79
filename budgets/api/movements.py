"""Writing to the ledger."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from budgets import ledger
from budgets.api.entries import EntrySerializer
from budgets.api.fields import NodeField, Number, PeriodField, model_names
from budgets.models import Entry
from budgets.quarters import Quarter
from budgets.refunds import refund
from budgets.supply import overfunding_warning
from common.api.fields import Day, Input
from common.api.views import ViewSet
from common.errors import Refused

KEY_HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 200
KEY = OpenApiParameter(
    KEY_HEADER, str, "header", description="Any text that is new for you. A retry with it returns the first entry."
)


class Movement(Input):
    period = PeriodField()  # With no default, so that a retry cannot land in another quarter.
    gpu_hours = Number()
    reason = serializers.CharField()


class Grant(Movement):
    source = NodeField(allow_null=True, help_text="A portfolio above the target. Null is the site's supply.")  # type: ignore[assignment]
    target = NodeField()
    models = model_names()
    first_day = Day(default=None, allow_null=True, help_text="With `last_day`, a window narrower than the period.")
    last_day = Day(default=None, allow_null=True)

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        first, last, quarter = values.pop("first_day"), values.pop("last_day"), values["period"]
        return values | {"window": (first or quarter.first_day, last or quarter.last_day) if first or last else None}


class Transfer(Movement):
    source = NodeField()  # type: ignore[assignment]
    target = NodeField()
    models = model_names()


class Refund(Movement):
    project = NodeField()


class Adjustment(Movement):
    node = NodeField()
    models = model_names()


class PostedEntrySerializer(EntrySerializer):
    warning = serializers.SerializerMethodField(help_text="For admins, when funding is above the healthy supply.")

    class Meta(EntrySerializer.Meta):
        fields = [*EntrySerializer.Meta.fields, "warning"]

    def get_warning(self, entry: Entry) -> str | None:
        is_admin = self.context["request"].user.is_superuser
        return overfunding_warning(Quarter.parse(entry.period)) if is_admin else None


class MovementViewSet(ViewSet):
    serializer_class = PostedEntrySerializer

    def move(self, shape: type[Movement], change: Callable[..., Entry]) -> Response:
        values = self.read(shape)
        values["quarter"] = values.pop("period")
        values["gpu_seconds"] = ledger.to_gpu_seconds(values.pop("gpu_hours"))
        key = self.request.headers.get(KEY_HEADER)
        if key is not None and not (0 < len(key) <= MAX_KEY_LENGTH and key.isprintable()):
            raise Refused(f"An {KEY_HEADER} needs 1 to {MAX_KEY_LENGTH} printable characters.", field=KEY_HEADER)
        return self.answer(change(actor=self.user, key=key, **values), 201)


class GrantViewSet(MovementViewSet):
    @extend_schema(request=Grant, parameters=[KEY])
    def create(self, request: Request) -> Response:
        """Hand time down from a portfolio that you own. Admins may grant from the site's supply."""
        return self.move(Grant, ledger.grant)


class TransferViewSet(MovementViewSet):
    @extend_schema(request=Transfer, parameters=[KEY])
    def create(self, request: Request) -> Response:
        """Move spare time between two projects or portfolios that you own."""
        return self.move(Transfer, ledger.transfer)


class RefundViewSet(MovementViewSet):
    @extend_schema(request=Refund, parameters=[KEY])
    def create(self, request: Request) -> Response:
        """Give back time that a project lost through no fault of its own. For admins.

        Each source that paid gets its part back in an entry of its own, and the answer is the largest.
        """
        return self.move(Refund, refund)


class AdjustmentViewSet(MovementViewSet):
    @extend_schema(request=Adjustment, parameters=[KEY])
    def create(self, request: Request) -> Response:
        """Correct a budget against the site's supply. A negative amount takes spare time back. For admins."""
        return self.move(Adjustment, ledger.adjust)
