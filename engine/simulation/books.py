"""The simulator's ledger: balances, recent usage, and owed against delivered."""

from collections import Counter, defaultdict, deque

from engine.earmarks import NEVER_S, ORDINARY, Fund, named_models
from engine.grants import Grant, funds_left, tree_at
from engine.scheduling.accounts import Accounts
from engine.scheduling.entries import FOREVER_S
from engine.simulation.book import Book, Charges
from engine.simulation.itemized import ItemizedBook
from engine.simulation.scenario import Scenario
from engine.tree import TreeNode


class Books:
    def __init__(self, scenario: Scenario, usage_window_s: int, now_s: int) -> None:
        self.scenario = scenario
        self.usage_window_s = usage_window_s
        models = sorted({*named_models(scenario.tree), *(model for grant in scenario.grants for model in grant.models)})
        dated = {grant.project_id for grant in scenario.grants if grant.fund != ORDINARY}
        self.by_id: dict[str, Book] = {}
        self.itemized: dict[str, ItemizedBook] = {}
        for node in (TreeNode(id=""), *scenario.tree):  # The first is Unassigned.
            if models or node.id in dated or node.member_balances:
                self.by_id[node.id] = self.itemized[node.id] = ItemizedBook(now_s, models, node.member_balances)
            else:
                self.by_id[node.id] = Book(now_s)
        self.review_times: deque[int] = deque()
        self._grants = list(scenario.grants)
        self._period = self._period_at(now_s)

    def refund(self, project_id: str, amount: int, model: str, now_s: int) -> None:
        """It goes to the fund that is paying for that model, and shows from the next `tree_at` on."""
        left = self.itemized[project_id].left if project_id in self.itemized else {}
        fund = next((fund for fund, there in left.items() if there > 0 and fund.is_good_for(model)), ORDINARY)
        lapses = fund.lapses_at_s != NEVER_S
        self._grants.append(
            Grant(
                project_id=project_id,
                amount=amount,
                starts_at_s=now_s,
                ends_at_s=fund.lapses_at_s if lapses else now_s + 1,
                is_refund=True,
                models=fund.models,
                lapses=lapses,
            )
        )

    def review(self, accounts: Accounts, now_s: int) -> None:
        """Bring the scheduler's view of every project up to date."""
        times = self.review_times
        times.append(now_s)
        stale = 0
        while len(times) > 1 and times[1] <= now_s - self.usage_window_s:
            times.popleft()
            stale += 1
        for account in accounts.projects:
            book = self.by_id[account.id]
            book.accrue(account, now_s)
            for charges in book.charges:
                history = charges.history
                history.append(charges.charged)
                for _ in range(stale):
                    history.popleft()
                charges.recent_usage = self._recent_usage(charges, now_s)
            book.update(account)
        accounts.rerank()

    def tree_at(self, now_s: int) -> tuple[TreeNode, ...]:
        """The tree under the grants and the period that hold from now on. Accrue first."""
        if now_s not in self._period:
            self._start_period(now_s)
        grants = self._grants_of_period()
        spent = {key: book.spent for key, book in self.by_id.items()}
        paid = {(key, fund): amount for key, book in self.itemized.items() for fund, amount in book.paid.items()}
        left, tree = funds_left(now_s, grants, spent, paid), tree_at(now_s, self.scenario.tree, grants, spent, paid)
        for node in tree:
            book = self.by_id[node.id]
            book.open(left[node.id])
            book.meter.owed = min(book.meter.owed, node.budget)
            for charges in book.charges:
                charges.recent_usage = self._recent_usage(charges, now_s)
        named = named_models(tree)
        portfolios = {node.parent_id for node in tree}
        return tuple(node if node.id in portfolios else self.by_id[node.id].described(node, named) for node in tree)

    def _recent_usage(self, charges: Charges, now_s: int) -> int:
        return charges.charged - charges.history[0] if charges.history else 0

    def _start_period(self, now_s: int) -> None:
        lapsing: dict[str, Counter[Fund]] = defaultdict(Counter)
        lasting: dict[str, Counter[Fund]] = defaultdict(Counter)
        for grant in self._grants_of_period():
            (lapsing if grant.ends_at_s <= now_s else lasting)[grant.project_id][grant.fund] += grant.amount
        for key, book in self.by_id.items():
            book.start_period(lapsing[key], lasting[key])
        self._period = self._period_at(now_s)

    def _period_at(self, now_s: int) -> range:
        starts_s = self.scenario.period_starts_s
        return range(
            max((start_s for start_s in starts_s if start_s <= now_s), default=-FOREVER_S),
            min((start_s for start_s in starts_s if start_s > now_s), default=FOREVER_S),
        )

    def _grants_of_period(self) -> list[Grant]:
        return [g for g in self._grants if g.starts_at_s < self._period.stop and g.ends_at_s > self._period.start]


class DecayingBooks(Books):
    """Counts usage as Slurm's fair tree does: none is forgotten, but it halves in each usage window."""

    def __init__(self, scenario: Scenario, usage_window_s: int, now_s: int) -> None:
        super().__init__(scenario, usage_window_s, now_s)
        # For each: its decayed usage, when that was worked out, and what had been charged by then.
        self._decayed = {charges: (0.0, now_s, 0) for book in self.by_id.values() for charges in book.charges}

    def _recent_usage(self, charges: Charges, now_s: int) -> int:
        usage, then_s, charged = self._decayed[charges]
        usage = usage * 0.5 ** ((now_s - then_s) / max(1, self.usage_window_s)) + charges.charged - charged
        self._decayed[charges] = usage, now_s, charges.charged
        return round(usage)
