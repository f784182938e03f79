"""All that a scheduler needs to tell a submitter what a job costs, without asking the portal."""

import time
from dataclasses import dataclass, field

from django.conf import settings

from budgets.attribution import Attribution
from budgets.balances import balances
from budgets.member_caps import left_by_member
from budgets.models import Account, Entry, GpuModel, TreeNode
from budgets.quarters import Quarter
from budgets.rates import RateCard, RateStep
from common import clock
from engine.units import DAY_S, MINUTE_S
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.committed import NEVER_S, committed
from scheduler_bridge.state.wallet import Wallet

BALANCES_LAST_S = 10 * MINUTE_S
RATES_LAST_S = 7 * DAY_S
# These end the sentence "Once its budget is spent, a job …".
RUNS_UNFUNDED, WAITS = "runs unfunded, and can be preempted at once", "waits until the project is funded"


@dataclass(frozen=True, slots=True, kw_only=True)
class Payer:
    """An account's project, in weighted GPU-seconds."""

    project: str
    left: int
    committed: int
    when_spent: str
    # Only where the project has earmarked time: for each model, what is left and what of that is not committed.
    by_model: dict[str, tuple[int, int]] = field(default_factory=dict)
    by_user: dict[str, int] = field(default_factory=dict)  # What each capped member has left.


@dataclass(frozen=True, slots=True, kw_only=True)
class PriceList:
    """Models and accounts are in small letters. It is read on other machines, so it lasts by the real clock."""

    balances_until_s: int
    rates_until_s: int
    counts_until_s: int  # What runs after this is paid from a later budget.
    currency: str
    is_enforced: bool
    rates: dict[str, list[RateStep]]
    payers: dict[str, Payer]


def price_list(cluster: Cluster, *, is_enforced: bool) -> PriceList:
    quarter, today, card = Quarter.current(), clock.today(), RateCard()
    rates = {key: card.steps_from(today, cluster.name, pk) for pk, key in GpuModel.objects.values_list("pk", "key")}
    projects = {pk: each for pk, each in balances(quarter).items() if each.node.kind == TreeNode.Kind.PROJECT}
    is_next_funded = Entry.objects.filter(period=str(quarter.plus(1))).exists()
    taken, by_project = committed(quarter, and_later=not is_next_funded), {}
    for pk, balance in projects.items():
        wallet = Wallet(balance, taken[pk], today) if balance.sources else None
        by_project[pk] = Payer(
            project=balance.path,
            left=balance.remaining,
            committed=taken[pk].total,
            when_spent=WAITS if balance.node.when_spent == TreeNode.WhenSpent.STOP else RUNS_UNFUNDED,
            by_model={key: (balance.left_for(key), wallet.left_for(key, today)) for key in rates} if wallet else {},
        )
    for (pk, cluster_name, user), left in left_by_member(quarter, {k: b.budget for k, b in projects.items()}).items():
        if cluster_name == cluster.name and pk in by_project:
            by_project[pk].by_user[user] = left
    attribution, now_s = Attribution(), clock.now_s()
    accounts = {key: attribution.project_at(pk, now_s) for pk, key in Account.objects.values_list("pk", "key")}
    lasts_s = min(max(BALANCES_LAST_S, 3 * settings.CYCLE_S), quarter.end_s - now_s)
    return PriceList(
        balances_until_s=int(time.time()) + lasts_s,
        rates_until_s=int(time.time()) + RATES_LAST_S,
        counts_until_s=quarter.end_s if is_next_funded else NEVER_S,
        currency=settings.CURRENCY,
        is_enforced=is_enforced,
        rates=rates,
        payers={key: by_project[pk] for key, pk in accounts.items() if pk in by_project},
    )
