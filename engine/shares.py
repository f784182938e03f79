"""Running totals of what each project is owed and has been delivered. `engine.tree.owed_rate` is the rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.earmarks import most_owed, split_share, trees_by_model
from engine.policy import Policy
from engine.scheduling.accounts import Account, Accounts
from engine.scheduling.loading import load
from engine.scheduling.machines import Holder
from engine.snapshot import Snapshot
from engine.tree import OTHER_MODELS, Demand, TreeNode, owed_by_model, owed_rate


class ShareTotals(NamedTuple):
    owed: int
    delivered: int

    def plus(self, other: "ShareTotals") -> "ShareTotals":
        return ShareTotals(self.owed + other.owed, self.delivered + other.delivered)


class Allowance(NamedTuple):
    """What bounds a project's owed, whatever it asks for."""

    part_of_supply: float
    cap_parts: float
    budget: int


def allowances(tree: Sequence[TreeNode]) -> dict[str, Allowance]:
    accounts = Accounts(tree, Policy(), supply=1)
    return {a.id: Allowance(a.share, a.cap_parts, a.node.budget) for a in accounts.projects if a.id}


class ModelAllowance(NamedTuple):
    share: float  # A rate.
    budget: int


def allowances_by_model(tree: Sequence[TreeNode], supply: Mapping[str, float]) -> dict[str, dict[str, ModelAllowance]]:
    """By model and project, what `owed_by_model` goes by. `supply` is as `engine.earmarks.supply_by_model` gives it."""
    found: dict[str, dict[str, ModelAllowance]] = {model: {} for model in supply}
    unpromised: dict[str, float] = defaultdict(float)
    for model, nodes in trees_by_model(tree, supply).items():
        for account in Accounts(nodes, Policy(), supply[model]).projects[1:]:  # The first is Unassigned.
            promises, rest = split_share(account.node, account.share)
            unpromised[account.id] += rest
            share = unpromised[account.id] if model == OTHER_MODELS else sum(promises.values())
            found[model][account.id] = ModelAllowance(share, most_owed(account.node, model))
    return found


class ShareMeter:
    """Counts for one project. Tell it of every run that starts or ends."""

    def __init__(self, owed: int = 0, delivered: int = 0) -> None:
        self.owed, self.delivered = owed, delivered
        self._held = 0
        self._heavier_by = 0  # The scheduler weighs demand by the lightest model that suits. A run may hold another.
        self.by_model: dict[str, ShareMeter] = defaultdict(ShareMeter)  # Where grants name models.

    @classmethod
    def of(cls, node: TreeNode) -> "ShareMeter":
        meter = cls(node.owed, node.delivered)
        meter.by_model.update({model: cls(totals.owed, totals.delivered) for model, totals in node.by_model.items()})
        return meter

    @property
    def totals(self) -> ShareTotals:
        return ShareTotals(self.owed, self.delivered)

    def count(self, holder: Holder, sign: int) -> None:
        entry = holder.entry
        if not entry.shape.unfunded:
            for meter in (self, self.by_model[entry.account.model]) if entry.whole else (self,):
                meter._held += sign * holder.rate
                meter._heavier_by += sign * (holder.rate - entry.shape.rate)

    def restart(self) -> None:
        """A new period begins."""
        for meter in (self, *self.by_model.values()):
            meter.owed = meter.delivered = 0

    def advance(self, accounts: Sequence[Account], seconds: int) -> None:
        """Let time pass. `accounts` has the project's account on each cluster."""
        project = accounts[0]
        demand, share = self._claim(accounts)
        if project.by_model:
            demands, shares = zip(*(self._claim_on(model, accounts) for model in project.by_model), strict=True)
            rates = owed_by_model(demand, demands, shares, project.cap_parts)
            owed = sum(
                self.by_model[model]._add(round(rate * seconds), most_owed(account.node, model), seconds)
                for (model, account), rate in zip(project.by_model.items(), rates, strict=True)
            )
        else:
            owed = (
                round(owed_rate(demand.rate, demand.parts, share, project.cap_parts) * seconds) if demand.parts else 0
            )
        self._add(owed, project.node.budget, seconds)

    def _claim(self, accounts: Sequence[Account]) -> tuple[Demand, float]:
        demand, demand_parts, share = self._heavier_by, 0, 0.0
        for account in accounts:
            demand += account.demand
            demand_parts += account.demand_parts
            share += account.share
        return Demand(demand, demand_parts), share

    def _claim_on(self, model: str, projects: Sequence[Account]) -> tuple[Demand, float]:
        accounts = [project.by_model[model] for project in projects]
        demand, promised = self.by_model[model]._claim([account.promise for account in accounts])
        # Only time for any model is good for the other models, so their share is the share of that.
        return demand, sum(account.share for account in accounts) if model == OTHER_MODELS else promised

    def _add(self, owed: int, budget: int, seconds: int) -> int:
        """Return by how much its owed changed."""
        before, self.owed = self.owed, max(0, min(self.owed + owed, budget))
        self.delivered += self._held * seconds
        return self.owed - before


def advance_shares(snapshots: Sequence[Snapshot], policy: Policy, seconds: int) -> dict[str, ShareMeter]:
    """Return each project's new totals, had the snapshots held for `seconds`. Store them for the next snapshot.

    Pass one snapshot for each cluster that shares the tree; the tree is read from the first. Start each period at zero.
    """
    states = [load(snapshot, policy) for snapshot in snapshots]
    if not states:
        return {}
    accounts = states[0].accounts
    meters = {a.id: ShareMeter.of(a.node) for a in accounts.projects if a is not accounts.unassigned}
    for state in states:
        for holder in state.running.values():
            if meter := meters.get(holder.entry.account.id):
                meter.count(holder, 1)
    for project_id, meter in meters.items():
        meter.advance([state.accounts.of(project_id) for state in states], seconds)
    return meters
