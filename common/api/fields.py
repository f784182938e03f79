"""The API speaks in hours, cards and ISO 8601, where the database holds integers."""

from datetime import date
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from common import clock
from engine.units import CARD, DECIMALS, HOUR_S

FIRST_DAY, LAST_DAY = date(1971, 1, 1), date(2199, 12, 31)


@extend_schema_field(OpenApiTypes.DOUBLE)
class Scaled(serializers.Field):
    """A stored integer, in larger units."""

    per_unit = 1

    def __init__(self, **options: Any) -> None:
        super().__init__(read_only=True, **options)

    def to_representation(self, value: Any) -> float:
        return round(float(value) / self.per_unit, DECIMALS)


class Hours(Scaled):
    per_unit = HOUR_S


class Cards(Scaled):
    per_unit = CARD


class CardHours(Scaled):
    per_unit = CARD * HOUR_S


class Thousandths(Scaled):
    per_unit = 1_000


@extend_schema_field(OpenApiTypes.DATETIME)
class Time(serializers.Field):
    """Unix seconds, in the site's zone."""

    def __init__(self, **options: Any) -> None:
        super().__init__(read_only=True, **options)

    def to_representation(self, value: int) -> str:
        return clock.moment(value).isoformat()


class Day(serializers.DateField):
    def to_internal_value(self, value: Any) -> date:
        day = super().to_internal_value(value)
        if not FIRST_DAY <= day <= LAST_DAY:
            raise serializers.ValidationError(f"The day must be from {FIRST_DAY} to {LAST_DAY}.")
        return day


class Input(serializers.Serializer):
    """A request's body. It refuses a field that it does not know, which would otherwise be silently ignored."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := [name for name in data if name not in self.fields]):
            raise serializers.ValidationError({unknown[0][:60]: f"No such field. Use: {', '.join(self.fields)}."})
        return super().to_internal_value(data)
