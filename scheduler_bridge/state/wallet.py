"""What a project could still spend, once what is committed has been paid."""

from datetime import date

from budgets.balances import Balance
from scheduler_bridge.state.committed import Committed


class Wallet:
    """A copy of a balance to spend from, in weighted GPU-seconds. Earmarked time pays first, as in the books."""

    def __init__(self, balance: Balance, taken: Committed, day: date) -> None:
        self._sources = balance.sources
        self._left: list[float] = [*(max(0, source.unspent) for source in self._sources), max(0, balance.spare)]
        for model_key, amount in taken.by_model.items():
            self.spend(model_key, day, amount)

    def left_for(self, model_key: str, day: date) -> int:
        return round(sum(self._left[index] for index in self._paying(model_key, day)))

    def spend(self, model_key: str, day: date, amount: float) -> float:
        """Returns what it could not pay."""
        for index in self._paying(model_key, day):
            paid = min(amount, self._left[index])
            self._left[index] -= paid
            amount -= paid
        return amount

    def _paying(self, model_key: str, day: date) -> list[int]:
        earmarked = [index for index, source in enumerate(self._sources) if source.covers(day, model_key)]
        return [*earmarked, len(self._sources)]
