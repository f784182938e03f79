"""The budget tree with what each project holds and asks for, and its place in line."""

from collections.abc import Iterable
from typing import Any

from engine.earmarks import Fund
from engine.policy import Policy
from engine.tree import OTHER_MODELS, TreeNode, WhenSpent, owed_rate
from engine.units import CARD

INFINITY = float("inf")
NOT_BEHIND = 1.0


class Payer:
    """A balance that runs are charged to: a project's, or what a member has left of a cap."""

    def __init__(self, balance: int) -> None:
        self.balance = balance
        self.protected_rate = 0
        self.protected_rate_times_end = 0

    def committed(self, now_s: int) -> int:
        """What the protections now running will still cost."""
        return self.protected_rate_times_end - now_s * self.protected_rate

    def can_fund(self, now_s: int) -> bool:
        return self.balance > 0 and self.balance > self.committed(now_s)


class Account(Payer):
    """A node of the tree. Rates are weighted parts."""

    def __init__(self, node: TreeNode, policy: Policy) -> None:
        super().__init__(node.balance)
        self.id = node.id
        self.node = node
        self.borrows = node.when_spent == WhenSpent.BORROW
        self.lookahead_s = policy.lookahead_s
        self.holding_s = policy.lookahead_s / 2  # What it holds now may end at any time in the lookahead.
        self.catches_up = policy.catch_up
        self.children: list[Account] = []
        self.path: list[Account] = []  # From the top of the tree down to itself.
        self.capped: list[tuple[Account, int]] = []  # Those on the path with a cap, in parts.
        self.entitlement = 0.0
        self.share = 0.0  # Its part of the healthy supply, as a rate.
        self.cap_parts = INFINITY  # The least of its own cap and its part, by entitlement, of each cap above it.
        self.usage, self.owed, self.delivered = 0, node.owed, node.delivered
        self.members = {user: Payer(balance) for user, balance in node.member_balances.items()}  # Those with a cap.

        # See `engine.scheduling.model_accounts`.
        self.by_model: dict[str, Account] = {}
        self.earmarked: dict[Fund, int] = {}  # The parts of the balance that are for certain models, in paying order.
        self.whole: Account | None = None  # On a model's account, that of the project.
        self.model = ""
        self.promise = self  # On a model's account, what was promised, asked for and held of that model alone.
        self.measure = self  # The account whose owed and delivered say how far behind this one is.
        self.precedence = 0  # While it is behind, it goes ahead of all that have less of this.

        # Runs under notice are left out of these, and promises are counted in.
        self.held = 0
        self.held_funded = 0  # Summed up the tree.
        self.held_parts = 0  # Summed up the tree.
        self.serving_parts = 0

        # Jobs that asked to run unfunded are left out of these.
        self.demand = 0  # Running and waiting.
        self.demand_parts = 0

        # `line` holds the very `rank` lists of its path, so a change higher up reaches every project below at once.
        self.rank: list[Any] = [INFINITY, node.id]
        self.line: list[Any] = [NOT_BEHIND]  # Sorts as the queue does: how far behind, then each level's rank.

    def within_cap(self, parts: int) -> bool:
        return not self.capped or all(account.held_parts + parts <= cap for account, cap in self.capped)

    def ask(self, rate: int, parts: int) -> None:
        self.demand += rate
        self.demand_parts += parts

    def hold(self, rate: int, parts: int, funded: bool) -> None:
        self.held += rate
        for step in self.path:
            step.held_parts += parts
            if funded:
                step.held_funded += rate

    def refresh(self) -> None:
        """Bring the project's place in every line up to date."""
        for account in (self, *self.by_model.values()):
            for step in account.path:
                step.rerank()
            account.update_lag()

    def rerank(self) -> None:
        # Counting what it holds as usage to come keeps one project from taking all that frees up at once.
        if self.entitlement:
            self.rank[0] = (self.usage + self.held_funded * self.lookahead_s) / self.entitlement

    def update_lag(self) -> None:
        self.line[0] = min(NOT_BEHIND, self.standing()) if self.catches_up and self.owed else NOT_BEHIND

    def place_at(self, lag: float) -> float:
        """The first element of `line` for an account that this one measures."""
        return lag - self.precedence if lag < NOT_BEHIND else NOT_BEHIND

    def is_behind_by(self, margin: float) -> bool:
        return bool(self.measure.line[0] + margin < NOT_BEHIND)

    def has_had_less_than(self, other: "Account") -> bool:
        """Whether it has been delivered less than it is owed so far, and a smaller part of that than the other."""
        return self.delivered < self.owed and self.delivered * other.owed < other.delivered * self.owed

    def standing(self) -> float:
        """Delivered ÷ owed, as it is expected to be after the lookahead."""
        owed, delivered = self.owed_after_lookahead(), self.delivered + self.held * self.holding_s
        for model, account in self.by_model.items():
            if model != OTHER_MODELS:  # Promises that were kept must not hide a shortfall of its other time.
                kept = min(account.promise.owed, account.promise.delivered)
                owed, delivered = owed - kept, delivered - kept
        return delivered / owed if owed > 0 else INFINITY

    def owed_after_lookahead(self) -> float:
        if not self.demand_parts:
            return self.owed
        share = self.share
        if self.by_model:  # A promise counts only as far as it asks for those cards.
            promises = [account.promise for account in self.by_model.values()]
            share = self.by_model[OTHER_MODELS].share + sum(min(each.demand, each.share) for each in promises)
        return self.owed + owed_rate(self.demand, self.demand_parts, share, self.cap_parts) * self.lookahead_s

    @property
    def is_under_share(self) -> bool:
        return self.held < self.share or self.promise.held < self.promise.share

    def load(self) -> float:
        """What it holds now ÷ its share."""
        return self.held / self.share if self.share else INFINITY


class Accounts:
    def __init__(self, tree: Iterable[TreeNode], policy: Policy, supply: float, kind: type[Account] = Account) -> None:
        self.by_id = {node.id: kind(node, policy) for node in sorted(tree, key=lambda node: node.id)}
        self.unassigned = kind(TreeNode(id=""), policy)
        self.by_model: dict[str, Accounts] = {}  # Empty unless a grant names a model.
        self.machines = 0  # In the tree of a model, those that have it.
        self.roots = [self.unassigned]
        for account in self.by_id.values():
            parent_id = account.node.parent_id
            parent = None if parent_id is None else self.by_id.get(parent_id)
            (parent.children if parent else self.roots).append(account)
        self.top_down = list(self.roots)
        for account in self.top_down:
            self.top_down += account.children
        if len(self.top_down) <= len(self.by_id):
            raise ValueError("The budget tree has a cycle.")
        for account in reversed(self.top_down):
            account.entitlement = max(account.node.entitlement, sum(child.entitlement for child in account.children))
            account.usage = 0 if account.children else account.node.recent_usage
        self._descend(self.roots, [], supply, INFINITY)
        self.projects = [account for account in self.top_down if not account.children]
        self.rerank()

    def of(self, project_id: str) -> Account:
        account = self.by_id.get(project_id)
        return self.unassigned if account is None or account.children else account

    @property
    def lines(self) -> list["Accounts"]:
        """The trees in which jobs wait their turn."""
        return list(self.by_model.values()) or [self]

    def rerank(self) -> None:
        """Call after changing the usage, owed or delivered of projects."""
        for account in reversed(self.top_down):
            if account.children:
                account.usage = sum([child.usage for child in account.children])
            else:
                account.update_lag()
            account.rerank()
        for accounts in self.by_model.values():
            accounts.rerank()

    def _descend(self, siblings: list[Account], above: list[Account], share: float, cap_parts: float) -> None:
        total = sum(account.entitlement for account in siblings)
        for account in siblings:
            account.share = share * account.entitlement / total if total else 0.0
            if cap_parts < INFINITY:
                account.cap_parts = cap_parts * account.entitlement / total if total else 0.0
            if account.node.max_cards is not None:
                account.cap_parts = min(account.cap_parts, account.node.max_cards * CARD)
            account.path = [*above, account]
            account.line += [step.rank for step in account.path]
            account.capped = [(a, a.node.max_cards * CARD) for a in account.path if a.node.max_cards is not None]
            self._descend(account.children, account.path, account.share, account.cap_parts)
