"""Whether the site bills unfunded runs in money. They never use a budget."""

from datetime import date

from django.db import transaction

from budgets.statements.models import UnfundedBilling
from common import clock
from common.database import lock
from people.access import require_admin
from people.audit import audit
from people.models import User


def is_unfunded_billed(day: date | None = None) -> bool:
    """On that day, or today."""
    latest = UnfundedBilling.objects.filter(since__lte=day or clock.today()).last()
    return latest is not None and latest.is_billed


def unfunded_price() -> str:
    """Completes the sentence "An unfunded run is …"."""
    return "billed in money but uses no budget" if is_unfunded_billed() else "free"


@transaction.atomic
def set_unfunded_billing(*, actor: User | None, is_billed: bool, since: date | None = None) -> UnfundedBilling:
    """From today by default, so that a run which was free when it ran stays free. It replaces any later change."""
    require_admin(actor, "decide whether unfunded runs are billed")
    lock("budgets")
    since = since or clock.today()
    UnfundedBilling.objects.filter(since__gte=since).delete()
    rule = UnfundedBilling.objects.create(since=since, is_billed=is_billed)
    audit(actor, "set billing", rule, is_billed=is_billed)
    return rule
