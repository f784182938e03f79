"""Every way that GPU time moves. Amounts are weighted GPU-seconds."""

from collections.abc import Iterable
from decimal import Decimal

from django.db import transaction
from django.db.models import Sum

from budgets.access import holders, require_role
from budgets.balances import balances
from budgets.charges import accrue
from budgets.commitments import TimeIsCommitted, committed_in, protected_in
from budgets.earmarks import earmark_for
from budgets.entries import Movement, Window, write_entry
from budgets.frozen import require_open
from budgets.models import Earmark, Entry, Line, ProjectUsage, Role, TreeNode
from budgets.quarters import Quarter
from budgets.sources import sources_in
from common.database import lock
from common.errors import Conflict, Refused
from common.templatetags.figures import hours
from engine.units import HOUR_S
from people.access import require_admin
from people.models import User
from people.notices import notify

MAX_GPU_HOURS = 10**10  # A million cards for a year, and still far inside a 64-bit count of seconds.
MAX_REASON_LENGTH = 2_000


class InsufficientBudget(Conflict):
    code = "insufficient_budget"

    def __init__(
        self, source: TreeNode, quarter: Quarter, *, asked: int, spare: int, earmark: Earmark | None = None
    ) -> None:
        limit = f" ({earmark})" if earmark else ""
        super().__init__(
            f"{source} has {hours(max(spare, 0))} GPU-hours{limit} to spare in {quarter}, "
            f"which is {hours(asked - max(spare, 0))} short of {hours(asked)}.",
            field="gpu_hours",
        )


class KeyReused(Conflict):
    code = "key_reused"

    def __init__(self) -> None:
        super().__init__("That idempotency key was used for another request. Send a new key.")


def to_gpu_seconds(gpu_hours: Decimal | float) -> int:
    if not (Decimal(gpu_hours).is_finite() and -MAX_GPU_HOURS <= gpu_hours <= MAX_GPU_HOURS):
        raise Refused(f"An amount can be at most {MAX_GPU_HOURS:,} GPU-hours.", field="gpu_hours")
    return round(gpu_hours * HOUR_S)


def spare_gpu_seconds(node: TreeNode, quarter: Quarter, earmark: Earmark | None = None) -> int:
    """What a project has not used, or a portfolio has not handed down, of its time with that earmark or with none."""
    sources = sources_in(quarter, [node.pk]).get(node.pk, [])
    if earmark:
        return sum(source.unspent for source in sources if source.earmark == earmark)
    lines = Line.objects.filter(node=node, entry__period=str(quarter)).ordinary()
    held = lines.aggregate(s=Sum("gpu_seconds", default=0))["s"]
    used_ms = ProjectUsage.objects.during(quarter).filter(project=node).aggregate(s=Sum("charged_ms", default=0))["s"]
    return int(held - round((used_ms - sum(source.charged_ms for source in sources)) / 1000))


def free_gpu_seconds(node: TreeNode, quarter: Quarter) -> int:
    """What it can give away: its spare time, less what its approved exceptions need."""
    return spare_gpu_seconds(node, quarter) - committed_in(quarter)[node.pk]


def free_by_node(quarter: Quarter, user: User | None = None) -> dict[int, int]:
    """The same for all nodes that the user may see, and never below zero."""
    committed = committed_in(quarter)
    return {key: max(0, balance.spare - committed[key]) for key, balance in balances(quarter, user).items()}


@transaction.atomic
def grant(
    *,
    actor: User | None,
    source: TreeNode | None,
    target: TreeNode,
    quarter: Quarter,
    gpu_seconds: int,
    reason: str,
    window: Window | None = None,
    models: Iterable[str] = (),
    key: str | None = None,
) -> Entry:
    """Hand time down from a portfolio above the target, or with no source from the site's supply.

    With `models` it is good for those alone. A portfolio can hand down such time only if it holds it, since it is a
    promise of those cards.
    """
    if source is None:
        require_admin(actor, "grant from the site's supply")
    else:
        require_role(actor, Role.OWNER, source, "grant its time")
        if not source.is_above(target):
            raise Refused(f"{source} is not above {target}. Make a transfer instead.", field="source")
    if window is not None and not quarter.first_day <= window[0] <= window[1] <= quarter.last_day:
        raise Refused(
            f"The window must run forward and lie in {quarter}: {quarter.first_day} to {quarter.last_day}.",
            field="first_day",
        )
    movement = Movement(
        kind=Entry.Kind.GRANT,
        quarter=quarter,
        source=source,
        target=target,
        gpu_seconds=gpu_seconds,
        window=window,
        earmark=earmark_for(models),
    )
    return post(movement, actor=actor, reason=reason, key=key)


@transaction.atomic
def transfer(
    *,
    actor: User | None,
    source: TreeNode,
    target: TreeNode,
    quarter: Quarter,
    gpu_seconds: int,
    reason: str,
    models: Iterable[str] = (),
    key: str | None = None,
) -> Entry:
    """Move spare time between two nodes that the actor owns. Time for certain `models` stays for those."""
    require_role(actor, Role.OWNER, source, "move its time")
    require_role(actor, Role.OWNER, target, "move time to it")
    movement = Movement(
        kind=Entry.Kind.TRANSFER,
        quarter=quarter,
        source=source,
        target=target,
        gpu_seconds=gpu_seconds,
        earmark=earmark_for(models),
    )
    return post(movement, actor=actor, reason=reason, key=key)


@transaction.atomic
def adjust(
    *,
    actor: User | None,
    node: TreeNode,
    quarter: Quarter,
    gpu_seconds: int,
    reason: str,
    models: Iterable[str] = (),
    key: str | None = None,
) -> Entry:
    """Correct a budget against the site's supply. A negative amount takes spare time back."""
    require_admin(actor, "adjust a budget")
    source, target = (node, None) if gpu_seconds < 0 else (None, node)
    movement = Movement(
        kind=Entry.Kind.ADJUSTMENT,
        quarter=quarter,
        source=source,
        target=target,
        gpu_seconds=abs(gpu_seconds),
        earmark=earmark_for(models),
    )
    return post(movement, actor=actor, reason=reason, key=key)


@transaction.atomic
def post(
    movement: Movement, *, actor: User | None, reason: str, key: str | None = None, told: TreeNode | None = None
) -> Entry:
    """Write one entry, for a caller that has checked the actor's rights. With the same key it is written once.

    `told` is a side whose leads hear of it from the caller.
    """
    reason = reason.strip()
    check_movement(movement, reason)
    lock("budgets")  # Before reading, or two transfers could spend the same hours.
    key = key and scoped_key(actor, key)
    if key and (earlier := Entry.objects.filter(idempotency_key=key).first()):
        if _movement_of(earlier) != movement:
            raise KeyReused
        return earlier
    require_open(movement.quarter)
    for node in filter(None, (movement.source, movement.target)):
        node.refresh_from_db(fields=["archived_s"])
    if movement.source is not None:
        accrue()
        spare = spare_gpu_seconds(movement.source, movement.quarter, movement.earmark)
        if movement.gpu_seconds > spare:
            raise InsufficientBudget(
                movement.source, movement.quarter, asked=movement.gpu_seconds, spare=spare, earmark=movement.earmark
            )
        committed = 0 if movement.earmark else committed_in(movement.quarter)[movement.source.pk]
        if spare - movement.gpu_seconds < committed:
            raise TimeIsCommitted(movement.source, committed)
        if actor is not None and not actor.is_superuser:
            _require_protections_paid(movement.source, movement.quarter, movement.gpu_seconds)
    entry = write_entry(movement, actor=actor, reason=reason, key=key or None)
    _tell_leads(entry, movement, told)
    return entry


def scoped_key(actor: User | None, key: str) -> str:
    return f"{actor.pk if actor else ''}:{key}"


def _require_protections_paid(project: TreeNode, quarter: Quarter, leaving: int) -> None:
    """Protected runs stay funded on a spent budget, so time that leaves from under them would be spent twice."""
    if needed := protected_in(quarter, [project.pk])[project.pk]:
        earmarked = sum(max(0, source.left) for source in sources_in(quarter, [project.pk]).get(project.pk, []))
        if (free := max(0, spare_gpu_seconds(project, quarter)) + earmarked - needed) < leaving:
            raise Conflict(
                f"{project} must keep {hours(needed)} GPU-hours for runs that are still protected, so it can spare "
                f"{hours(max(0, free))} now.",
                field="gpu_hours",
                code="insufficient_budget",
            )


def check_movement(movement: Movement, reason: str) -> None:
    if not 0 < movement.gpu_seconds <= MAX_GPU_HOURS * HOUR_S:
        raise Refused(
            f"The amount must be above zero and at most {MAX_GPU_HOURS:,} GPU-hours.",
            field="gpu_hours",
            code="invalid_amount",
        )
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise Refused(f"Give a reason, of at most {MAX_REASON_LENGTH:,} characters.", field="reason")
    if movement.source == movement.target:
        raise Refused("The time would go where it comes from. Choose another target.", field="target")
    if any(node and node.kind == TreeNode.Kind.UNASSIGNED for node in (movement.source, movement.target)):
        raise Refused("Unassigned has no budget. Assign its accounts to projects instead.", field="target")


def _movement_of(entry: Entry) -> Movement:
    given, taken = entry.lines.select_related("node").order_by("gpu_seconds")
    return Movement(
        kind=Entry.Kind(entry.kind),
        quarter=Quarter.parse(entry.period),
        source=given.node,
        target=taken.node,
        gpu_seconds=taken.gpu_seconds,
        window=(entry.first_day, entry.last_day) if entry.first_day and entry.last_day else None,
        earmark=entry.earmark,
    )


def _tell_leads(entry: Entry, movement: Movement, told: TreeNode | None) -> None:
    limit = f" ({movement.earmark})" if movement.earmark else ""
    for node, verb in ((movement.source, "gave up"), (movement.target, "received")):
        if node is not None and node != told:
            notify(
                [lead for lead in holders(node, Role.OWNER, Role.LEAD) if lead != entry.actor],
                key=f"entry:{entry.pk}:{node.pk}",
                kind="funding",
                text=f"{node} {verb} {hours(movement.gpu_seconds)} GPU-hours{limit} for {entry.period}: {entry.reason}",
                url=f"{node.get_absolute_url()}?period={entry.period}",
            )
