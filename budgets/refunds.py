"""Gives lost time back to the sources that paid for it, so that no funder pays for work that was lost."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date
from fractions import Fraction

from django.db import transaction
from django.db.models import QuerySet

from budgets.entries import Movement
from budgets.frozen import first_open
from budgets.ledger import KeyReused, check_movement, post, scoped_key
from budgets.models import Earmark, Entry, Line, Segment, TreeNode
from budgets.periods import Month
from budgets.quarters import Quarter
from budgets.sources import Payment, payments, sources_in
from common import clock
from common.database import lock
from engine.units import HOUR_S
from people.access import require_admin
from people.models import User


@transaction.atomic
def refund(
    *,
    actor: User | None,
    project: TreeNode,
    quarter: Quarter,
    gpu_seconds: int,
    reason: str,
    key: str | None = None,
    segments: Collection[Segment] = (),
) -> Entry:
    """Give back time that a project lost through no fault of its own. Returns the first of its entries.

    It is divided as the last day of the lost `segments` was paid for, or without any as the quarter was.
    The control loop cannot choose again, so its refund follows a closing or a merge, and a repeat is never refused.
    """
    require_admin(actor, "refund time")
    lock("budgets")
    target, period = (project.successor, first_open(quarter)) if actor is None else (project, quarter)

    def movement(amount: int, earmark: Earmark | None = None) -> Movement:
        kind = Entry.Kind.REFUND
        return Movement(kind=kind, quarter=period, source=None, target=target, gpu_seconds=amount, earmark=earmark)

    check_movement(movement(gpu_seconds), reason.strip())
    if key and (earlier := refunds_with(key, actor).last()):
        if actor is None:
            return earlier
        if earlier.idempotency_key == scoped_key(actor, key):
            return post(movement(gpu_seconds), actor=actor, reason=reason, key=key)
        first = refunds_with(key, actor).filter(period=str(period), lines__node=target)
        if not first.filter(idempotency_key=scoped_key(actor, _part_key(key, gpu_seconds, 0))).exists():
            raise KeyReused
        return earlier
    parts = _divide(gpu_seconds, project, quarter, period, segments)
    if list(parts) == [None]:
        return post(movement(gpu_seconds), actor=actor, reason=reason, key=key)
    entries = []
    for number, (earmark, amount) in enumerate(parts.most_common()):
        # The control loop looks for its own key in every cycle, so its first part has that.
        own_key = _part_key(key, gpu_seconds, number) if key and (actor or number) else key
        entries.append(post(movement(amount, earmark), actor=actor, reason=reason, key=own_key))
    return entries[0]


def refunds_with(key: str, actor: User | None = None) -> QuerySet[Entry]:
    """The entries that were written under a key, the latest first."""
    whole = Entry.objects.filter(idempotency_key=scoped_key(actor, key))
    return whole | Entry.objects.filter(idempotency_key__startswith=f"{scoped_key(actor, key)}\n")


def _part_key(key: str, gpu_seconds: int, number: int) -> str:
    """Nobody can send a line break in a key, so it is no other entry's."""
    return f"{key}\n{gpu_seconds}\n{number}"


def _divide(
    gpu_seconds: int, project: TreeNode, quarter: Quarter, period: Quarter, segments: Collection[Segment]
) -> Counter[Earmark | None]:
    """What each earmark gets in `period`. No source gets back more than it paid, and the rest is ordinary time."""
    # An award must not pay for the earlier work of a project that its own was merged into.
    if project.archived_s or not sources_in(quarter, [project.pk]):
        return Counter({None: gpu_seconds})
    paid = lost = payments(quarter.first_day, quarter.last_day, project_ids=[project.pk])
    if segments:
        day = clock.moment(max(segment.end_s for segment in segments) - 1).date()
        cards = {(segment.cluster, segment.model_id) for segment in segments}
        lost = [payment for payment in paid if payment.day == day and (payment.cluster, payment.model_id) in cards]
    earlier = Line.objects.filter(entry__kind=Entry.Kind.REFUND, entry__period=str(period), node=project)
    whole_ms = sum(payment.charged_ms for payment in lost)
    parts: Counter[Earmark | None] = Counter()
    rest = Fraction(gpu_seconds)
    for earmark in dict.fromkeys(filter(None, (payment.earmark for payment in lost))):
        if earmark.award and earmark.award.last_day < period.first_day:  # Its quarter is closed, and it has ended.
            continue
        own = [payment for payment in lost if payment.earmark == earmark]
        due = gpu_seconds * 1000 * drawn_gpu_seconds(own) / whole_ms
        refunded = sum(line.gpu_seconds for line in earlier.filter(entry__earmark=earmark))
        amount = min(due, drawn_gpu_seconds(payment for payment in paid if payment.earmark == earmark) - refunded)
        if amount > 0:
            parts[earmark] = round(amount)
            rest -= Fraction(gpu_seconds * sum(payment.charged_ms for payment in own), whole_ms) * amount / due
    parts[None] = round(rest)
    return +parts or Counter({None: gpu_seconds})


def drawn_gpu_seconds(paid: Iterable[Payment]) -> Fraction:
    """What these took from their earmarked time. Money counts at its award's own price."""
    total = Fraction()
    for payment in paid:
        price_milli = payment.award and payment.award.price_milli
        total += Fraction(payment.drawn * HOUR_S, price_milli) if price_milli else Fraction(payment.drawn, 1000)
    return total


def day_of_refund(period: str, at_s: int) -> date:
    """The day on which it was made, or its quarter's last day if that came first."""
    return min(clock.moment(at_s).date(), Quarter.parse(period).last_day)


def award_price(paid: Iterable[Payment], award_id: int, project_id: int, month: Month) -> Fraction | None:
    """Thousandths for a refunded GPU-second: what the award has paid for the project's, up to the month's end."""
    own = [
        p for p in paid if (p.project_id, p.award and p.award.pk) == (project_id, award_id) and p.day <= month.last_day
    ]
    costs, drawn = [p.cost_milli for p in own if p.cost_milli is not None], drawn_gpu_seconds(own)
    return sum(costs) / drawn if costs and drawn else None
