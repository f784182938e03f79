"""Changes to the rate card."""

from datetime import date
from decimal import Decimal

from django.db import transaction

from budgets.frozen import closed_quarters
from budgets.models import GpuModel, Rate
from budgets.rollup import reprice
from common.database import lock
from common.errors import Conflict, Refused
from people.access import require_admin
from people.audit import audit
from people.models import User

MAX_WEIGHT = 1_000
MAX_PRICE = 1_000_000


@transaction.atomic
def set_rate(*, actor: User | None, model: str, since: date, weight: Decimal, price: Decimal | None = None) -> Rate:
    """Set what a card-hour of the model costs from a day on, and charge the usage since then again."""
    require_admin(actor, "change the rate card")
    model = model.strip()
    if not 0 < len(model) <= 200:
        raise Refused("A model's name needs 1 to 200 characters.", field="model")
    if not (weight.is_finite() and Decimal("0.001") <= weight <= MAX_WEIGHT):
        raise Refused(f"The weight must be from 0.001 to {MAX_WEIGHT:,}.", field="weight")
    if price is not None and not (price.is_finite() and 0 <= price <= MAX_PRICE):
        raise Refused(f"The price must be from 0 to {MAX_PRICE:,}.", field="price")
    lock("budgets")
    if (closed := max(closed_quarters(), default=None)) and since <= closed.last_day:
        message = f"{closed} is closed, and keeps its rates. Choose {closed.plus(1).first_day} or a later day."
        raise Conflict(message, field="since", code="period_closed")
    values = {"weight_milli": round(weight * 1000), "price_milli": None if price is None else round(price * 1000)}
    rate, _ = Rate.objects.update_or_create(model_id=GpuModel.ids_for([model])[model], since=since, defaults=values)
    reprice(rate.model_id, since)
    audit(actor, "set rate", rate, **values)
    return rate
