"""What a new cap gives to a member, or takes from them."""

from collections.abc import Mapping

from budgets.balances import balances
from budgets.member_caps import Member, cap_of, member_caps, member_uses
from budgets.preview.table import MEMBER, Change
from budgets.quarters import Quarter
from people.models import User


def cap_changes(before: Mapping[Member, int]) -> list[Change]:
    """Against the caps as they were. A row's budget is what the member may use in the current quarter."""
    after = member_caps()
    if not (changed := [member for member in sorted({*before, *after}) if before.get(member) != after.get(member)]):
        return []
    quarter = Quarter.current()
    found, names = balances(quarter), dict(User.objects.values_list("pk", "username"))
    budgets = {key: balance.budget for key, balance in found.items()}
    changes = [
        Change(
            node_id=use.project_id,
            path=f"{found[use.project_id].path} (the share of {names[use.user_id]})",
            kind=MEMBER,
            period=str(quarter),
            budget_before=cap_of(budgets[use.project_id], before.get((use.project_id, use.user_id))),
            budget_after=use.cap,
            used_before=use.used,
            used_after=use.used,
            held_before=0,
            held_after=0,
        )
        for use in member_uses(quarter, budgets, [member for member in changed if member[0] in found])
    ]
    return sorted((change for change in changes if change.budget_change), key=lambda change: -change.loss)
