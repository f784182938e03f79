"""Where grants name models, each project has an account for each of those models, and one for all the others.

A job waits in the line of every model that suits it, and starts from whichever gives it cards first.
"""

from collections.abc import Iterable
from dataclasses import replace

from engine.earmarks import Fund, in_paying_order, pay, supply_by_model, trees_by_model
from engine.policy import Policy
from engine.scheduling.accounts import Account, Accounts
from engine.scheduling.hardware import CardIndex
from engine.snapshot import Snapshot
from engine.tree import OTHER_MODELS, UNIT_WEIGHT, ModelTotals, TreeNode, spendable
from engine.units import CARD


class ModelAccount(Account):
    """Its `balance` is what the project may spend on the model."""

    whole: Account

    def can_fund(self, now_s: int) -> bool:
        whole = self.whole
        if not whole.earmarked:
            return whole.can_fund(now_s)
        if self.balance <= 0:
            return False
        left = dict(whole.earmarked)
        rest = whole.balance - sum(left.values())
        for model, account in whole.by_model.items():
            rest -= pay(left, model, max(0, account.committed(now_s)))
        return rest > 0 or any(amount > 0 and fund.is_good_for(self.model) for fund, amount in left.items())


def split_by_model(accounts: Accounts, snapshot: Snapshot, hardware: CardIndex, policy: Policy) -> None:
    """Add the models' accounts, if any grant names a model."""
    tree = snapshot.tree
    if not any(node.earmarks for node in tree):
        return
    healthy = [
        (machine.node.model_key, machine.usable.bit_count() * CARD * machine.weight / UNIT_WEIGHT)
        for machine in hardware.machines
    ]
    here = supply_by_model(tree, healthy)
    everywhere = supply_by_model(tree, [*healthy, *snapshot.supply_elsewhere.items()])
    for model, nodes in trees_by_model(tree, everywhere).items():
        branch = accounts.by_model[model] = Accounts(nodes, policy, here[model], ModelAccount)
        for account, whole in zip(branch.top_down, accounts.top_down, strict=True):
            account.model, account.whole, account.members = model, whole, whole.members
            account.capped, account.cap_parts = whole.capped, whole.cap_parts
            # Those with no share of the model go in the order of their whole use. On a tie, earmarked time goes first.
            is_earmarked = any(model in earmark.models for earmark in whole.node.earmarks)
            account.rank[1:] = [whole.rank, not is_earmarked, model]
            whole.by_model[model] = account
    for machine in hardware.machines:
        model = machine.node.model_key
        accounts.by_model.get(model, accounts.by_model[OTHER_MODELS]).machines |= machine.bit
    for account in accounts.projects:
        set_balances(account, account.balance, ((Fund(e.models), e.balance) for e in account.node.earmarks))


def set_balances(account: Account, balance: int, earmarked: Iterable[tuple[Fund, int]]) -> None:
    """`balance` is the project's whole balance, of which the earmarked amounts are a part."""
    amounts = dict(earmarked)
    account.balance, account.earmarked = balance, {fund: amounts[fund] for fund in in_paying_order(amounts)}
    rest = balance - sum(amounts.values())
    for model, part in account.by_model.items():
        own = sum(amount for fund, amount in amounts.items() if fund.is_good_for(model))
        part.balance = spendable(own, rest)


def as_node(account: Account) -> TreeNode:
    """Its node with the amounts that it has now."""
    node = account.node
    return replace(
        node,
        balance=account.balance,
        recent_usage=account.usage,
        owed=account.owed,
        delivered=account.delivered,
        earmarks=tuple(replace(e, balance=account.earmarked.get(Fund(e.models), e.balance)) for e in node.earmarks),
        by_model={model: ModelTotals(a.usage, a.owed, a.delivered) for model, a in account.by_model.items()},
        member_balances={user: member.balance for user, member in account.members.items()},
    )
