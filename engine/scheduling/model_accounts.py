"""Where grants name models, each project has an account for each of those models, and one for all the others.

A job waits in the line of every model that suits it, and starts from whichever gives it cards first. In a model's line,
a project that is behind on a promise of those cards goes first. Otherwise it stands there as it would with no models
named, but without the time that is only for other models, and without what that time pays for. So a small grant for a
model changes little.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from engine.earmarks import Fund, entitlements_of, in_paying_order, pay, split_share, supply_by_model, trees_by_model
from engine.policy import Policy
from engine.scheduling.accounts import NOT_BEHIND, Account, Accounts
from engine.scheduling.hardware import CardIndex
from engine.snapshot import Snapshot
from engine.tree import ANY_MODEL, OTHER_MODELS, UNIT_WEIGHT, Models, ModelTotals, TreeNode, spendable
from engine.units import CARD


class ModelAccount(Account):
    """Its `balance` is what the project may spend on the model."""

    whole: Account

    def __init__(self, node: TreeNode, policy: Policy) -> None:
        super().__init__(node, policy)
        self.counted_in: list[tuple[Account, float]] = []  # The project's accounts, and how far use here counts there.

    def ask(self, rate: int, parts: int) -> None:
        self.promise.ask(rate, parts)

    def hold(self, rate: int, parts: int, funded: bool) -> None:
        self.whole.hold(rate, parts, funded)
        self.promise.hold(rate, parts, funded)
        for account, weight in self.counted_in:
            Account.hold(account, round(rate * weight), 0, funded)

    def refresh(self) -> None:
        self.whole.refresh()

    def update_lag(self) -> None:
        if (promise := self.promise) is not self:  # It is until the models' trees have been joined.
            promise.update_lag()
            has_more = self.share > promise.share and promise.line[0] == NOT_BEHIND
            self.measure = self.whole if has_more else promise
            self.line[0] = self.measure.place_at(self.measure.line[0])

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
        promised = sum(earmark.entitlement for node in nodes if node.parent_id is None for earmark in node.earmarks)
        for account, whole in zip(branch.top_down, accounts.top_down, strict=True):
            account.model, account.whole, account.members = model, whole, whole.members
            account.capped, account.cap_parts = whole.capped, whole.cap_parts
            # Those with no share of the model go in the order of their whole use. On a tie, earmarked time goes first,
            # and other time goes where the least is promised.
            account.rank[1:] = [whole.rank, not account.node.earmarks, promised / (everywhere[model] or 1), model]
            whole.by_model[model] = account
    for whole in reversed(accounts.top_down):
        _join(whole, policy)
    for machine in hardware.machines:
        model = machine.node.model_key
        accounts.by_model.get(model, accounts.by_model[OTHER_MODELS]).machines |= machine.bit
    for account in accounts.projects:
        set_balances(account, account.balance, ((Fund(e.models), e.balance) for e in account.node.earmarks))
        set_totals(account, account.node.by_model)
    accounts.rerank()


def _join(whole: Account, policy: Policy) -> None:
    """Give each model's account all the entitlement and share that are good for it, in place of its own tree's."""
    rates = entitlements_of(whole.node)
    for model, account in whole.by_model.items():
        account.entitlement = max(_good_for(rates, model), sum(child.entitlement for child in account.children))
    if whole.children:
        return
    shares: dict[Models, float] = defaultdict(float)
    for account in whole.by_model.values():
        promises, unpromised = split_share(account.node, account.share)
        for models, share in (*promises.items(), (ANY_MODEL, unpromised)):
            shares[models] += share
        promise = account.promise = Account(account.node, policy)
        promise.share, promise.cap_parts = sum(promises.values()), whole.cap_parts
        promise.catches_up, promise.precedence = promise.share > 0, 1
    for model, account in whole.by_model.items():
        assert isinstance(account, ModelAccount)
        account.share, account.counted_in = _good_for(shares, model), [(account, 1.0)]
        for other in whole.by_model.values():
            if other is not account and (both := _good_for(rates, model, other.model)):
                account.counted_in.append((other, both / account.entitlement))


def _good_for(amounts: Mapping[Models, float], *wanted: str) -> float:
    return sum(amount for models, amount in amounts.items() if all(map(Fund(models).is_good_for, wanted)))


def set_totals(project: Account, by_model: Mapping[str, ModelTotals]) -> None:
    """`Accounts.rerank` must follow."""
    for account in project.by_model.values():
        account.usage = 0
    for model, account in project.by_model.items():
        assert isinstance(account, ModelAccount)
        promise = account.promise
        promise.usage, promise.owed, promise.delivered = by_model.get(model, ModelTotals())
        for other, weight in account.counted_in:
            other.usage += round(promise.usage * weight)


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
    node, promises = account.node, {model: each.promise for model, each in account.by_model.items()}
    return replace(
        node,
        balance=account.balance,
        recent_usage=account.usage,
        owed=account.owed,
        delivered=account.delivered,
        earmarks=tuple(replace(e, balance=account.earmarked.get(Fund(e.models), e.balance)) for e in node.earmarks),
        by_model={model: ModelTotals(a.usage, a.owed, a.delivered) for model, a in promises.items()},
        member_balances={user: member.balance for user, member in account.members.items()},
    )
