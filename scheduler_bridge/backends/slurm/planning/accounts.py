"""Budgets as shares, and card caps as limits. Accounts stay where the site put them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from budgets.quarters import Quarter
from common import clock
from engine.tree import GPU_HOUR, TreeNode
from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import ROOT
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.planning.context import Context
from scheduler_bridge.backends.slurm.planning.members import member_changes, members_by_project
from scheduler_bridge.backends.slurm.planning.qoses import account_qos_changes
from scheduler_bridge.backends.slurm.programs import is_plain
from scheduler_bridge.backends.slurm.requirements import tracks_gpus

MAX_SHARE = 2_000_000_000


def account_changes(context: Context) -> Iterator[Change]:
    site, members = context.site, members_by_project(context)
    if odd := [name for name in context.projects if name in site.accounts and not is_plain(name)]:
        context.faults[Rule.SHARES] = f"The account {odd[0][:60]!r} is left alone: its name is not safe in a command."
    managed: dict[str, list[str]] = {}  # By project.
    parents: dict[str, str] = {}  # Of new accounts.
    for project_id, names in context.accounts_of.items():
        if present := [name for name in names if name in site.accounts]:
            managed[project_id] = present
        elif members.get(project_id):  # With nobody here, its account may be another cluster's.
            managed[project_id] = names[:1]
            parents[names[0]] = _parent_for(context, context.tree[project_id])
    for name, parent in parents.items():
        text, reason = f"Add the account {name} under {parent}", "Its project has members on this cluster."
        data = {"account": name, "parent": parent}
        yield Change(kind=Kind.ADD_ACCOUNT, text=text, reason=reason, rule=Rule.MEMBERS, data=data)
    yield from _field_changes(context, "Fairshare", _shares(context, managed, parents), Rule.SHARES)
    yield from _field_changes(context, "GrpTRES", _caps(context, managed), Rule.CAPS)
    yield from account_qos_changes(context, [name for names in managed.values() for name in names])
    yield from member_changes(context, managed, members)


def field_change(account: str, field: str, value: Any, reason: str, *, rule: str = "", restores: bool) -> Change:
    what = {"Fairshare": "share", "GrpTRES": "cap on cards"}[field]
    text = f"Set the {what} of the account {account} to {'none' if value is None else value}"
    data = {"account": account, "field": field, "value": value, "restores": restores}
    return Change(kind=Kind.ACCOUNT, text=text, reason=reason, rule=rule, data=data)


def _field_changes(context: Context, field: str, wanted: Mapping[str, Any], rule: Rule) -> Iterator[Change]:
    reason = {
        "Fairshare": "Shares follow the budgets, so that Slurm stays fair while the portal is down.",
        "GrpTRES": "Its project may hold no more cards at once.",
    }[field]
    for name, value in sorted(wanted.items()):
        own = context.site.accounts.get(name)
        if own is None or own.field(field) != value:
            yield field_change(name, field, value, reason, rule=rule, restores=False)
    for name, found in context.notes.found.items():
        if field in found and name not in wanted:
            yield field_change(name, field, found[field], "gpufolio no longer sets it.", rule=rule, restores=True)


def _shares(context: Context, managed: Mapping[str, list[str]], parents: Mapping[str, str]) -> dict[str, str]:
    """A share is a budget in GPU-hours a quarter, and an account above others has their sum. A spent one has 1."""
    quarter = Quarter.containing(clock.moment(context.now_s).date())
    hours: Counter[str] = Counter()
    for project_id, names in managed.items():
        project = context.tree[project_id]
        each = project.entitlement * (quarter.end_s - quarter.start_s) / GPU_HOUR / len(names)
        for name in names:
            above = [parents[name], *context.site.ancestors(parents[name])] if name in parents else []
            path = [name, *(above or context.site.ancestors(name))]
            hours.update(dict.fromkeys(path, round(each) if project.balance > 0 else 0))
    return {
        name: str(min(MAX_SHARE, max(1, total))) for name, total in hours.items() if name != ROOT and is_plain(name)
    }


def _caps(context: Context, managed: Mapping[str, list[str]]) -> dict[str, int]:
    caps = {}
    for node in context.tree.values():
        if node.max_cards is None:
            continue
        if len(managed.get(node.id, ())) == 1:
            caps[managed[node.id][0]] = node.max_cards
        elif any(node.id in _path(context, context.tree[project_id]) for project_id in managed):
            context.faults[Rule.CAPS] = "A cap on a portfolio, or over several accounts, only sets the order."
    return caps if tracks_gpus(context.site) else {}


def _path(context: Context, node: TreeNode) -> list[str]:
    return [node.id, *(_path(context, context.tree[node.parent_id]) if node.parent_id else [])]


def _parent_for(context: Context, project: TreeNode) -> str:
    """Beside the accounts of its siblings, if they all hang in one place."""
    parents = {
        context.site.accounts[name].parent
        for name, other in context.projects.items()
        if other.parent_id == project.parent_id and name in context.site.accounts
    }
    return min(parents) if len(parents) == 1 and is_plain(min(parents)) else ROOT
