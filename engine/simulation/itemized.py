"""A project's book where grants name models or days, or members have caps, so that it matters what a charge was for."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from engine.earmarks import ORDINARY, Fund, pay
from engine.grants import balances_of
from engine.scheduling.accounts import Account
from engine.scheduling.machines import Holder
from engine.scheduling.model_accounts import set_balances, set_totals
from engine.shares import ShareTotals
from engine.simulation.book import Book, Charges
from engine.tree import ANY_MODEL, OTHER_MODELS, Models, ModelTotals, TreeNode


class ItemizedBook(Book):
    """`spendable` and `spent` are those of its ordinary time."""

    def __init__(self, now_s: int, models: Iterable[str], member_balances: Mapping[str, int]) -> None:
        """`models` are all that any grant ever names."""
        super().__init__(now_s)
        self.left: dict[Fund, int] = {}  # Of its other funds, in paying order.
        self.paid: Counter[Fund] = Counter()
        self.by_model = {model: Charges() for model in (*models, OTHER_MODELS)}
        self.earlier_by_model: dict[str, ShareTotals] = {}
        self._opening = member_balances
        self._member_balances = Counter(member_balances)
        self._member_rates: Counter[str] = Counter()

    @property
    def balance(self) -> int:
        return sum(self._balances().values())

    @property
    def charges(self) -> list[Charges]:
        return [self, *self.by_model.values()]

    @property
    def totals_by_model(self) -> dict[str, ShareTotals]:
        return {
            model: meter.totals.plus(self.earlier_by_model.get(model, ShareTotals(0, 0)))
            for model, meter in self.meter.by_model.items()
        }

    @property
    def totals_by_promise(self) -> dict[str, ShareTotals]:
        """Under `OTHER_MODELS` stands its time for any model, which has delivered all that no promise owed."""
        totals = self.totals_by_model
        if rest := totals.pop(OTHER_MODELS, None):
            beyond = sum(max(0, each.delivered - each.owed) for each in totals.values())
            totals[OTHER_MODELS] = ShareTotals(rest.owed, rest.delivered + beyond)
        return totals

    def open(self, left: Mapping[Fund, int]) -> None:
        super().open(left)
        self.left = {fund: amount for fund, amount in left.items() if fund != ORDINARY}

    def accrue(self, account: Account, now_s: int) -> None:
        seconds, self.accrued_to_s = now_s - self.accrued_to_s, now_s
        if not seconds:
            return
        self.charged += self.charging * seconds
        before = dict(self.left)
        for model, charges in self.by_model.items():
            charges.charged += charges.charging * seconds
            self.spent += pay(self.left, model, charges.charging * seconds)
        self.paid.update({fund: amount - self.left[fund] for fund, amount in before.items()})
        self._member_balances.subtract({user: rate * seconds for user, rate in self._member_rates.items()})
        self.meter.advance((account,), seconds)

    def charge(self, holder: Holder, sign: int) -> None:
        super().charge(holder, sign)
        model = holder.places[0][0].node.model_key if holder.places else OTHER_MODELS
        self.by_model.get(model, self.by_model[OTHER_MODELS]).charging += sign * holder.rate
        if holder.entry.job.user in self._opening:
            self._member_rates[holder.entry.job.user] += sign * holder.rate

    def start_period(self, lapsing: Mapping[Fund, int], lasting: Mapping[Fund, int]) -> None:
        self.earlier_by_model = self.totals_by_model
        super().start_period(lapsing, lasting)
        for fund, amount in self.paid.items():
            self.paid[fund] = max(0, min(amount - lapsing.get(fund, 0), lasting.get(fund, 0)))
        self._member_balances = Counter(self._opening)

    def update(self, account: Account) -> None:
        super().update(account)
        earmarked = ((Fund(models), amount) for models, amount in self._balances().items() if models != ANY_MODEL)
        set_balances(account, self.balance, earmarked)
        set_totals(account, self._model_totals(account.by_model))
        for user, member in account.members.items():
            member.balance = self._member_balances[user]

    def described(self, node: TreeNode, named: Collection[str]) -> TreeNode:
        by_model = self._model_totals([*named, OTHER_MODELS]) if named else {}
        balances = self._balances()
        return replace(
            super().described(node, named),
            earmarks=tuple(replace(earmark, balance=balances.get(earmark.models, 0)) for earmark in node.earmarks),
            by_model=by_model,
            member_balances=dict(self._member_balances),
        )

    def _balances(self) -> dict[Models, int]:
        return balances_of(self.left | {ORDINARY: self.spendable - self.spent})

    def _model_totals(self, models: Iterable[str]) -> dict[str, ModelTotals]:
        usage = dict.fromkeys(models, 0)
        for model, charges in self.by_model.items() if usage else ():
            usage[model if model in usage else OTHER_MODELS] += charges.recent_usage
        return {model: ModelTotals(amount, *self.meter.by_model[model].totals) for model, amount in usage.items()}
