"""What card-hours and tokens cost. Unfunded hours count too: they cost the lab money, whether or not it bills them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from dashboards.operations.blocks import ratio
from dashboards.operations.scope import Scope
from dashboards.summaries.sheets import LAYOUTS, rows_of

MILLION = 1_000_000


class Bill(NamedTuple):
    """Time is in part-seconds. It comes from the same daily usage as the budgets."""

    held: int
    funded: int
    priced: int
    cost_milli: int
    measured: int
    idle: int
    idle_cost: float

    @property
    def cost(self) -> float:
        return self.cost_milli / 1000


def total_bill(scope: Scope) -> Bill:
    return Bill(**LAYOUTS["bills"].totals(scope.sheet("bills")))


def bills_by(scope: Scope, *keys: str) -> Iterator[tuple[Any, ...]]:
    """The values of those keys, and then their bill."""
    for row in rows_of(LAYOUTS["bills"].summed(scope.sheet("bills"), *keys)):
        yield *row[: len(keys)], Bill._make(row[len(keys) :])


class TokenBill(NamedTuple):
    input: float
    output: float
    # These cover only the tokens whose cards are known and have a price.
    paid_input: float
    paid_output: float
    work: float  # In input tokens.
    output_work: float
    cost: float
    measured_cost: float
    idle_cost: float
    # All that its runs held, in part-seconds, and of that the time in which any of their tokens were counted.
    held: int
    counted: int

    @property
    def coverage(self) -> float | None:
        return ratio(min(self.counted, self.held), self.held)

    @property
    def per_million(self) -> float | None:
        return ratio(self.cost * MILLION, self.paid_input + self.paid_output)

    @property
    def per_million_input(self) -> float | None:
        return ratio(self.cost * MILLION, self.work) if self.paid_input else None

    @property
    def per_million_output(self) -> float | None:
        return ratio(self.cost * MILLION * self.output_work, self.work * self.paid_output)

    @property
    def idle_share(self) -> float | None:
        return ratio(self.idle_cost, self.measured_cost)


def token_bills(scope: Scope) -> dict[tuple[str, str, int], TokenBill]:
    """By served model, kind and project."""
    keys = ["served_model", "kind", "project"]
    runs = LAYOUTS["tokens"].summed(scope.sheet("tokens"), *keys, "cluster", "run")
    weights = {cluster.pk: scope.options(cluster).output_weight for cluster in scope.clusters}
    runs["output_work"] = runs["paid_output"] * runs["cluster"].map(weights)
    runs["work"] = runs["paid_input"] + runs["output_work"]
    runs["counted"] = _held_by(runs["run"], runs)
    runs["held"] = _held_by(runs["run"], scope.period.sheet("token_runs"))
    bills = runs.groupby(keys, as_index=False)[list(TokenBill._fields)].sum()
    return {row[:3]: TokenBill._make(row[3:]) for row in rows_of(bills)}


def token_cost_by_day(scope: Scope) -> dict[str, dict[int, float]]:
    """The cost of a million tokens, by served model and day. The model that cost most comes first."""
    days = LAYOUTS["token_days"].summed(scope.sheet("token_days"), "served_model", "day")
    days = days[days["paid"] > 0]
    costs = days.groupby("served_model", observed=True)["cost"].sum().sort_values(ascending=False, kind="stable")
    found: dict[str, dict[int, float]] = {served_model: {} for served_model in costs.index}
    for served_model, day, paid, cost in rows_of(days):
        found[served_model][day] = cost * MILLION / paid
    return found


def _held_by(run_ids: pd.Series, rows: pd.DataFrame) -> Any:
    """For each of those runs, the sum of `held` in its rows."""
    return rows.groupby("run")["held"].sum().reindex(run_ids, fill_value=0).to_numpy()
