"""Members as associations. Only those that gpufolio added are ever removed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from budgets.models import Membership, Role
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import Context
from scheduler_bridge.backends.slurm.programs import is_plain


def members_by_project(context: Context) -> dict[str, set[str]]:
    """Slurm's names for them. Who may use the cluster at all stays for its admin to say."""
    known = {each.user for each in context.site.associations if is_plain(each.user)}
    holders = defaultdict(set)
    memberships = Membership.objects.filter(
        role__in=Role.MEMBER.or_stronger(), user__is_active=True, user__scheduler_users__cluster=context.cluster
    )
    for node_id, name in memberships.values_list("node_id", "user__scheduler_users__name"):
        if name in known:
            holders[str(node_id)].add(name)
    members: dict[str, set[str]] = {}
    for node in context.snapshot.tree:  # Parents come first, and roles hold for a subtree.
        members[node.id] = holders[node.id] | members.get(node.parent_id or "", set())
    return members


def member_changes(
    context: Context, managed: Mapping[str, list[str]], members: Mapping[str, set[str]]
) -> Iterator[Change]:
    present = {(each.account, each.user) for each in context.site.associations}
    wanted = {account: members[project_id] for project_id, accounts in managed.items() for account in accounts}
    for account, users in wanted.items():
        for user in sorted(users):
            if (account, user) not in present:
                yield member_change(account, user, True, "They are a member of its project.", Rule.MEMBERS)
    busy = {(job.account, job.user) for job in context.site.queue if job.is_alive}
    for account, added in context.notes.made_members.items():
        if added and not wanted.get(account):
            context.faults[Rule.MEMBERS] = (
                f"The lookup of the members of {account} found nobody. That may be a fault, so nobody was removed."
            )
            continue
        for user in sorted(set(added) - wanted.get(account, set())):
            if (account, user) in busy:
                context.remarks[Rule.MEMBERS] = "Former members keep an account until their jobs in it end."
            else:
                yield member_change(account, user, False, "They are no longer a member of its project.", Rule.MEMBERS)


def member_change(account: str, user: str, belongs: bool, reason: str, rule: str = "") -> Change:
    text = f"Add {user} to the account {account}" if belongs else f"Remove {user} from the account {account}"
    data = {"account": account, "user": user, "belongs": belongs}
    return Change(kind=Kind.MEMBER, text=text, reason=reason, rule=rule, data=data)
