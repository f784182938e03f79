from django.conf import settings


def money(cost: float | None) -> str:
    return "no price" if cost is None else f"{cost:,.2f} {settings.CURRENCY}"
