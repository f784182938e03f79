"""Closes a quarter."""

from django.conf import settings
from django.db import transaction
from django.dispatch import Signal

from budgets.access import require_site_leadership
from budgets.balances import Balance, balances
from budgets.charges import accrue
from budgets.entries import shift, write_entry
from budgets.frozen import first_open
from budgets.models import ClosedNode, ClosedSource, Closing, Earmark, Entry, TreeNode
from budgets.quarters import Quarter
from common import clock
from common.database import lock
from common.errors import Conflict, Refused
from people.audit import audit
from people.models import User

# Both are sent inside the transaction, with `quarter`: the first before it is frozen, the second after.
period_closing = Signal()
period_closed = Signal()


@transaction.atomic
def close_period(
    *, actor: User | None, quarter: Quarter, carry_over_percent: int | None = None
) -> tuple[Closing, bool]:
    """Freeze the quarter, and carry over what each project left, up to a percentage of its budget.

    Also returns whether this call closed it. Closing again changes nothing.
    """
    require_site_leadership(actor, "close a quarter")
    percent = settings.CARRY_OVER_PERCENT if carry_over_percent is None else carry_over_percent
    if not 0 <= percent <= 100:
        raise Refused("The carry-over must be from 0 to 100 percent.", field="carry_over_percent")
    if clock.now_s() < quarter.end_s:
        raise Conflict(f"{quarter} runs until {quarter.last_day}. Close it once it is over.", code="not_over")
    lock("budgets")
    if earlier := Closing.objects.filter(period=str(quarter)).first():
        if carry_over_percent not in (None, earlier.carry_over_percent):
            message = f"{quarter} is already closed, with a carry-over of {earlier.carry_over_percent}%."
            raise Conflict(message, code="period_closed")
        return earlier, False
    accrue()
    period_closing.send(sender=Closing, quarter=quarter)
    found = list(balances(quarter).values())
    carried = {(b.node, earmark): amount for b in found for earmark, amount in _carried(b, percent).items()}
    closing = Closing.objects.create(
        period=str(quarter), actor=actor, carry_over_percent=percent, carried_gpu_seconds=sum(carried.values())
    )
    ClosedNode.objects.bulk_create(
        ClosedNode(closing=closing, node=b.node, parent=b.parent.node if b.parent else None, path=b.path) for b in found
    )
    ClosedSource.objects.bulk_create(
        ClosedSource(
            closing=closing,
            node=balance.node,
            earmark=source.earmark,
            kept_gpu_seconds=source.kept,
            charged_ms=source.charged_ms,
            drawn_gpu_seconds=source.drawn,
        )
        for balance in found
        for source in balance.sources
    )
    following = first_open(quarter)
    for (project, earmark), amount in carried.items():
        movement = shift(Entry.Kind.CARRY_OVER, following, None, project.successor, amount, earmark)
        write_entry(movement, actor=actor, reason=f"Left from {quarter}, up to {percent}% of the budget")
    period_closed.send(sender=Closing, quarter=quarter)
    audit(actor, "close period", quarter, carry_over_percent=percent)
    return closing, True


def carry_over(balance: Balance, percent: int) -> int:
    return sum(_carried(balance, percent).values())


def _carried(balance: Balance, percent: int) -> dict[Earmark | None, int]:
    """Time for certain models stays for those. An award keeps what is left anyway, so none is carried."""
    if balance.node.kind != TreeNode.Kind.PROJECT or balance.node.successor.archived_s:
        return {}
    amounts: dict[Earmark | None, int] = {None: min(balance.spare, balance.ordinary_held * percent // 100)}
    amounts |= {s.earmark: min(s.unspent, s.amount * percent // 100) for s in balance.sources if not s.award}
    return {earmark: amount for earmark, amount in amounts.items() if amount > 0}
