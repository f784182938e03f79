from typing import Any

import django_filters
from django.db.models import QuerySet
from rest_framework import serializers

from budgets.api.fields import Number
from budgets.ledger import to_gpu_seconds
from budgets.models import GpuModel
from budgets.quarters import Quarter


class HoursIn(Number):
    """GPU-hours in, GPU-seconds out."""

    def to_internal_value(self, data: Any) -> Any:
        return to_gpu_seconds(super().to_internal_value(data))


class ModelName(serializers.CharField):
    def run_validation(self, data: Any = serializers.empty) -> Any:
        if (name := super().run_validation(data)) is None:
            return None
        if model := GpuModel.objects.filter(key=name.casefold()).first():
            return model
        raise serializers.ValidationError("The site has no such model.")


class PeriodFilter(django_filters.CharFilter):
    def filter(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        return super().filter(queryset, value and str(Quarter.parse(value)))
