"""How numbers, times and charts are written. Every template has these without a `load`."""

from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

from django import template
from django.conf import settings
from django.utils.html import format_html_join, json_script
from django.utils.safestring import mark_safe

from common import clock
from engine.units import CARD, DAY_S, HOUR_S, MINUTE_S

register = template.Library()
UNKNOWN = "unknown"


@register.filter
def amount(value: float | None) -> str:
    """Thousands apart, with decimals only where the number is small."""
    if value is None or isinstance(value, str):
        return UNKNOWN
    if 0 < abs(value) < 0.005:
        return "<0.01" if value > 0 else "0"
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2
    text = f"{abs(value):,.{decimals}f}"
    return ("−" if value < 0 else "") + (text.rstrip("0").rstrip(".") if decimals else text)


def column_format(values: Iterable[Any], *, is_money: bool = False) -> Callable[[float], str]:
    """Writes every number of one column with the same decimals, which its largest number decides."""
    numbers = [abs(float(value)) for value in values if isinstance(value, Real | Decimal)]
    largest = max(numbers, default=0)
    if is_money:
        decimals = 0 if largest >= 1_000 else 2 if largest >= 0.1 or not largest else 4
    else:
        decimals = 0 if largest >= 100 or all(number % 1 == 0 for number in numbers) else 1 if largest >= 1 else 2

    def written(value: float) -> str:
        if not round(value, decimals):
            return f"<{10**-decimals:.{decimals}f}" if value > 0 else f"{0:.{decimals}f}"
        return f"{value:,.{decimals}f}".replace("-", "−")

    return written


@register.filter
def two_decimals(value: Decimal | float | None) -> str:
    return f"{value:,.2f}".replace("-", "−") if isinstance(value, Decimal | float) else UNKNOWN


@register.filter
def hours(seconds: float | None) -> str:
    return amount(seconds / HOUR_S) if isinstance(seconds, int | float) else UNKNOWN


@register.filter
def cards(parts: int | None) -> str:
    return amount(parts / CARD) if isinstance(parts, int) else UNKNOWN


@register.filter
def percent(ratio: float | None) -> str:
    return f"{ratio:,.0%}" if isinstance(ratio, int | float) else UNKNOWN


@register.filter
def of_owed(ratio: float | None) -> str:
    """The ratio stops at 1, and "100%" would look wrong beside a delivery far above what was owed."""
    return "in full" if ratio == 1 else percent(ratio)


@register.filter
def span(seconds: float | None) -> str:
    if seconds is None or isinstance(seconds, str):
        return UNKNOWN
    seconds = max(0, round(seconds))
    for size, unit, smaller, smaller_unit in ((DAY_S, "d", HOUR_S, "h"), (HOUR_S, "h", MINUTE_S, "min")):
        if seconds >= size:
            rest = seconds % size // smaller
            return f"{seconds // size} {unit}" + (f" {rest} {smaller_unit}" if rest else "")
    return f"{seconds // MINUTE_S} min" if seconds >= MINUTE_S else f"{seconds} s"


@register.filter
def when(at: int | datetime | None) -> str:
    if not isinstance(at, int | datetime):
        return UNKNOWN
    local = clock.moment(at if isinstance(at, int) else int(at.timestamp()))
    return f"{local.day} {local:%b %Y %H:%M %Z}"


@register.filter
def ago(at_s: int | None) -> str:
    if not isinstance(at_s, int):
        return "never"
    return f"{span(age_s)} ago" if (age_s := clock.now_s() - at_s) > 0 else "just now"


@register.filter
def path(node: object) -> str:
    """Lets a narrow column break a path after a slash."""
    return format_html_join(mark_safe("/<wbr>"), "{}", ((name,) for name in str(node).split("/")))


@register.simple_tag
def currency() -> str:
    return str(settings.CURRENCY)


@register.inclusion_tag("parts/chart.html")
def chart(figure: dict[str, Any], label: str, height: int = 320) -> dict[str, Any]:
    """Draws a Plotly figure given as plain data. A colour may be a CSS variable, as in `var(--series-1)`."""
    return {"figure": json_script(figure), "label": label, "height": height}
