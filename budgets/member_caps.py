"""Caps on one person's share of a project's budget, and each person's use of it. Amounts are weighted GPU-seconds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from uuid import uuid4

from django.db import transaction
from django.db.models import Sum

from budgets.access import holders, require_role
from budgets.models import MemberCap, QuarterUsage, Role, TreeNode
from budgets.quarters import Quarter
from common.database import InList, lock
from common.errors import Refused
from people.audit import audit
from people.models import User
from people.notices import notify

CAP_CHANGED = "A member's cap was changed"
Member = tuple[int, int]  # The ids of a project and of a login.


@dataclass(frozen=True, slots=True, kw_only=True)
class MemberUse:
    project_id: int
    user_id: int
    percent: int | None
    cap: int  # Without a cap, the project's whole budget.
    used: int
    names: tuple[tuple[str, str], ...]  # Each cluster's name with the person's name there. With none, use is unknown.

    @property
    def left(self) -> int:
        return self.cap - self.used


def cap_of(budget: int, percent: int | None) -> int:
    return budget if percent is None else budget * percent // 100


def member_caps() -> dict[Member, int]:
    """Each cap's percentage."""
    rows = MemberCap.objects.values_list("project_id", "user_id", "percent")
    return {(project_id, user_id): percent for project_id, user_id, percent in rows}


def member_uses(
    quarter: Quarter, budgets: Mapping[int, int], members: Collection[Member] | None = None
) -> list[MemberUse]:
    """Of those members, or else of all who have a cap. `budgets` gives each project's budget by its id."""
    percents = member_caps()
    if not (members := percents.keys() if members is None else members):
        return []
    names: dict[int, list[tuple[str, str]]] = defaultdict(list)
    linked = User.objects.filter(pk__in=InList({user_id for _, user_id in members}), scheduler_users__isnull=False)
    for user_id, cluster, name in linked.values_list("pk", "scheduler_users__cluster__name", "scheduler_users__name"):
        names[user_id].append((cluster, name))
    usage = QuarterUsage.objects.during(quarter).filter(project__in=InList({project_id for project_id, _ in members}))
    sums = usage.values_list("project_id", "cluster", "user").annotate(Sum("charged_ms"))
    used_ms = Counter({(project_id, cluster, name): int(total) for project_id, cluster, name, total in sums})
    return [
        MemberUse(
            project_id=project_id,
            user_id=user_id,
            percent=percents.get((project_id, user_id)),
            cap=cap_of(budgets.get(project_id, 0), percents.get((project_id, user_id))),
            used=round(sum(used_ms[project_id, *name] for name in names[user_id]) / 1000),
            names=tuple(names[user_id]),
        )
        for project_id, user_id in members
    ]


def left_by_member(quarter: Quarter, budgets: Mapping[int, int]) -> dict[tuple[int, str, str], int]:
    """What each capped person has left, by project id, cluster and their name there. All their names share it."""
    return {(use.project_id, *name): use.left for use in member_uses(quarter, budgets) for name in use.names}


@transaction.atomic
def set_member_cap(*, actor: User | None, project: TreeNode, user: User, percent: int | None) -> bool:
    """None lifts the cap. Returns whether anything changed."""
    require_role(actor, Role.LEAD, project, "cap its members")
    if project.kind != TreeNode.Kind.PROJECT:
        raise Refused(f"{project} is not a project. Only the members of a project can have a cap.", field="project")
    if percent is not None and not 0 <= percent <= 100:
        raise Refused("A cap is from 0 to 100 percent of the project's budget.", field="percent")
    lock("budgets")
    held = project.member_caps.filter(user=user)
    former = held.values_list("percent", flat=True).first()
    if former == percent:
        return False
    if holders(project, Role.OWNER, Role.LEAD, inherited=True).filter(pk=user.pk).exists():
        require_role(actor, Role.OWNER, project, "change the cap of a lead or an owner")
    if percent is None:
        held.delete()
    elif former is not None or holders(project, *Role, inherited=True).filter(pk=user.pk).exists():
        project.member_caps.update_or_create(user=user, defaults={"percent": percent})
    else:
        raise Refused(f"{user.username} has no role on {project}. Give them one first.", field="user")
    audit(actor, "set member's cap", project, user=user.username, percent=percent)
    share = "no longer have a cap on your share" if percent is None else f"may now use up to {percent}%"
    text = f"You {share} of the budget of {project}."
    notify(
        [user] if user != actor else [],
        key=f"cap:{uuid4().hex}",
        kind="funding",
        text=text,
        url=project.get_absolute_url(),
    )
    return True
