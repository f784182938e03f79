"""Budgets as Slurm's shares, where that costs no other work its priority.

An account has one share for all its jobs. So one that also ranks work that gpufolio does not steer keeps the site's,
and the accounts beside it divide only the shares that they had together.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from budgets.quarters import Quarter
from common import clock
from engine.tree import GPU_HOUR
from scheduler_bridge.backends.slurm.facts import ROOT
from scheduler_bridge.backends.slurm.kinds import Rule
from scheduler_bridge.backends.slurm.planning.context import Context
from scheduler_bridge.backends.slurm.programs import is_plain

MAX_SHARE = 2_000_000_000
COARSEST = 0.05  # Of the accounts' shares together, the most by which rounding may miss a budget.


def wanted_shares(context: Context, managed: Mapping[str, list[str]], parents: Mapping[str, str]) -> dict[str, str]:
    """`parents` has those of the accounts that are yet to be made."""
    hours, ranking_others = _budget_hours(context, managed, parents), _ranking_other_work(context)
    if not ranking_others:
        return {name: str(min(MAX_SHARE, max(1, total))) for name, total in hours.items()}
    kept = {each for name in ranking_others for each in (name, *context.site.ancestors(name))}
    shared = ranking_others | {_ranked_under(context, name, parents) for name in kept - {ROOT}}
    siblings: dict[str, dict[str, int]] = defaultdict(dict)
    for name, total in hours.items():
        if name not in kept and _found_share(context, name) != "parent":
            siblings[_ranked_under(context, name, parents)][name] = max(1, total)
    shares: dict[str, int] = {}
    for parent, budgets in siblings.items():
        shares |= _divided(context, parent, budgets) if parent in shared else budgets
    if left := sorted(kept.intersection(name for names in managed.values() for name in names)):
        context.left_to_slurm[Rule.SHARES] = (
            f"Accounts that keep the site's share: {len(left):,}, such as {left[0]}. "
            "It also ranks their jobs without GPUs, or outside the pilot."
        )
    made = dict.fromkeys(kept.intersection(context.notes.made_accounts), 1)  # As the site's new accounts have.
    return {name: str(min(MAX_SHARE, share)) for name, share in (made | shares).items()}


def _budget_hours(context: Context, managed: Mapping[str, list[str]], parents: Mapping[str, str]) -> dict[str, int]:
    """GPU-hours a quarter, or none if they are spent. An account above others has their sum."""
    quarter = Quarter.containing(clock.moment(context.now_s).date())
    hours: Counter[str] = Counter()
    for project_id, names in managed.items():
        project = context.tree[project_id]
        each = project.entitlement * (quarter.end_s - quarter.start_s) / GPU_HOUR / len(names)
        for name in names:
            above = [parents[name], *context.site.ancestors(parents[name])] if name in parents else []
            path = [name, *(above or context.site.ancestors(name))]
            hours.update(dict.fromkeys(path, 0 if project.is_spent else round(each)))
    return {name: total for name, total in hours.items() if name != ROOT and is_plain(name)}


def _ranking_other_work(context: Context) -> set[str]:
    """Accounts outside the pilot, those that can use other nodes or partitions, and those seen to run without GPUs."""
    site, scope = context.site, context.scope
    others = {name for node in site.nodes for name in node.partitions if not (node.gpus and scope.has_partition(name))}
    return {
        name
        for name in site.accounts
        if not scope.has_account(name)
        or name in context.notes.without_gpus
        or (name in site.users_in and any(site.admits(partition, name) for partition in others))
    }


def _ranked_under(context: Context, name: str, parents: Mapping[str, str]) -> str:
    """Slurm looks through an account whose share is `parent`."""
    above = [parents[name], *context.site.ancestors(parents[name])] if name in parents else context.site.ancestors(name)
    return next((each for each in above if _found_share(context, each) != "parent"), ROOT)


def _found_share(context: Context, name: str) -> str:
    """As it was before gpufolio set it."""
    if name in context.notes.made_accounts or name not in context.site.accounts:
        return "1"
    return context.notes.found.get(name, {}).get("Fairshare", context.site.accounts[name].share)


def _divided(context: Context, parent: str, budgets: Mapping[str, int]) -> dict[str, int]:
    """Whole shares, of at least 1, in proportion to the budgets."""
    together, budgeted = sum(int(_found_share(context, name)) for name in budgets), sum(budgets.values())
    exact = {name: together * budget / budgeted for name, budget in sorted(budgets.items())}
    shares = {name: max(1, int(share)) for name, share in exact.items()}
    if together < len(shares):  # The site gave some of them no share at all.
        shares = {name: int(share) for name, share in exact.items()}
    while surplus := sum(shares.values()) - together:
        if surplus < 0:
            shares[max(shares, key=lambda name: exact[name] - shares[name])] += 1
        else:
            shares[min((name for name in shares if shares[name] > 1), key=lambda n: exact[n] - shares[n])] -= 1
    if any(abs(shares[name] - exact[name]) > COARSEST * together for name in shares):
        context.faults.setdefault(
            Rule.SHARES,
            f"The steered accounts under {parent} have {together:,} shares in all, too few to follow their budgets. "
            f"Release the cluster, multiply every share under {parent} by 1,000, and enforce again.",
        )
    return shares
