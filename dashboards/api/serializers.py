"""Amounts cover all that lies below, and are GPU-hours unless their name says otherwise."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from budgets.models import TreeNode
from common.api.fields import CardHours, Hours, Scaled, Time
from dashboards.burndown import BurnDown
from dashboards.outlook import State
from dashboards.standing import Standing


class OutlookSerializer(serializers.Serializer):
    state = serializers.ChoiceField([state.value for state in State])
    runs_out = serializers.DateField(allow_null=True, help_text="Null if it is not forecast to in this quarter.")
    earliest = serializers.DateField(allow_null=True, help_text="With `latest`, the 80% band of that day.")
    latest = serializers.DateField(allow_null=True)
    left_at_end = Hours(allow_null=True)


class SourceSerializer(serializers.Serializer):
    award = serializers.CharField(allow_null=True, help_text="Its reference.")
    models = serializers.ListField(child=serializers.CharField(), source="model_keys", help_text="Empty: any.")
    last_day = serializers.DateField()
    budget = Hours(source="amount")
    used = Hours()
    left = Hours()


class BalanceSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="node.pk")
    path = serializers.CharField(source="balance.path", help_text="As it was in that quarter.")
    kind = serializers.ChoiceField(TreeNode.Kind.choices, source="node.kind")
    period = serializers.CharField(source="horizon.quarter")
    as_of = Time(source="horizon.at_s", help_text="How far into the quarter usage is known.")
    budget = Hours(source="balance.budget")
    used = Hours(source="balance.used")
    remaining = Hours(source="balance.remaining")
    committed = serializers.SerializerMethodField(help_text="What jobs that run or wait will take, to their limits.")
    jobs_without_limit = serializers.SerializerMethodField(help_text="These are in no figure of `committed`.")
    held = Hours(source="balance.held", help_text="By itself: for a portfolio, what it has not handed down.")
    card_hours = CardHours(source="balance.part_seconds", help_text="Raw, funded or not.")
    pace = Scaled(source="balance.pace", allow_null=True, help_text="Use against an even burn. Above 1 is faster.")
    outlook = OutlookSerializer()
    sources = SourceSerializer(source="balance.sources", many=True, help_text="Its own earmarked time, as it pays.")

    def get_jobs_without_limit(self, standing: Standing) -> int:
        return self.context["committed"][standing.node.pk].unlimited

    def get_committed(self, standing: Standing) -> float:
        return Hours().to_representation(self.context["committed"][standing.node.pk].total)


class DaySerializer(serializers.Serializer):
    day = serializers.DateField()
    funding = Hours(help_text="The net of that day's grants, transfers, refunds and adjustments.")
    used = Hours()
    left = Hours()
    even_pace = Hours(help_text="What an even burn would have left.")


class ForecastPointSerializer(serializers.Serializer):
    at = Time()
    expected = Hours(help_text="What will be left.")
    low = Hours(help_text="With `high`, the 80% band.")
    high = Hours()


class BurnDownSerializer(serializers.Serializer):
    balance = BalanceSerializer(source="standing")
    days = serializers.SerializerMethodField()
    forecast = serializers.SerializerMethodField(help_text="Empty with nothing left, or no recent use to go by.")

    @extend_schema_field(DaySerializer(many=True))
    def get_days(self, found: dict[str, Any]) -> Any:
        burn: BurnDown = found["burn_down"]
        days = [asdict(day) | {"even_pace": burn.even_pace(day.end_s)} for day in burn.days]
        return DaySerializer(days, many=True).data

    @extend_schema_field(ForecastPointSerializer(many=True))
    def get_forecast(self, found: dict[str, Any]) -> Any:
        ahead = found["burn_down"].projection
        paths = zip(ahead.expected, ahead.heavy, ahead.light, strict=True) if ahead else ()
        points = [
            {"at": at_s, "expected": left, "low": low, "high": high} for (at_s, left), (_, low), (_, high) in paths
        ]
        return ForecastPointSerializer(points, many=True).data
