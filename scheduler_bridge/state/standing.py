"""Where each project stands, as the engine needs it. Its amounts are weighted part-seconds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from django.db.models import F, Sum, Value
from django.db.models.functions import Greatest, Least

from budgets.balances import balances
from budgets.member_caps import left_by_member
from budgets.models import GpuModel, Segment
from budgets.quarters import Quarter
from budgets.rates import RateCard
from budgets.sources import payments
from budgets.usage import charged_ms_by_project
from common import clock
from engine.earmarks import ORDINARY, Fund, named_models, pay
from engine.grants import Grant, Paid, funds_left, tree_at
from engine.tree import OTHER_MODELS, UNIT_WEIGHT, ModelTotals, TreeNode
from engine.units import CARD
from scheduler_bridge.models import ProjectShare
from scheduler_bridge.spans import last_end_s
from scheduler_bridge.state.ledger import QuarterHistory, engine_tree, fund_of, grants_in

Usage = dict[str, Counter[int]]  # By node, and by the id of a model.


def budget_tree(now_s: int, usage_window_s: int, rates: RateCard, cluster: str = "") -> list[TreeNode]:
    """Ids are the nodes' keys as text. `allowed_pools` still holds the names that people gave.

    Members with a cap have the names that they have on that cluster.
    """
    quarter = Quarter.containing(clock.moment(now_s).date())
    found = balances(quarter)
    spent = {str(key): balance.ordinary_used * CARD for key, balance in found.items() if not balance.children}
    sources = {key: balance.sources for key, balance in found.items() if balance.sources}
    paid: Counter[tuple[str, Fund]] = Counter()
    for key, own in sources.items():
        for source in own:
            paid[str(key), fund_of(source.earmark, quarter)] += source.drawn * CARD
    tree = tree_at(now_s, engine_tree(found.values()), grants_in(quarter, sources=sources), spent, paid)
    members: dict[str, dict[str, int]] = defaultdict(dict)
    for (key, place, name), left in left_by_member(quarter, {key: b.budget for key, b in found.items()}).items():
        if place == cluster:
            members[str(key)][name] = left * CARD
    capped = [replace(node, member_balances=members[node.id]) if node.id in members else node for node in tree]
    return with_share_totals(_with_usage(capped, _recent_usage(now_s, usage_window_s, rates)), str(quarter))


def past_budget_tree(at_s: int, usage_window_s: int, rates: RateCard) -> list[TreeNode]:
    """As `budget_tree` was then.

    Pools and what a spent budget does are today's. Owed is not counted, and members' caps have no history.
    """
    day = clock.moment(at_s).date()
    quarter, ended_by_s = Quarter.containing(day), last_end_s(at_s)
    history, that_day = QuarterHistory(quarter), _recent_usage(at_s, at_s - clock.midnight_s(day), rates, ended_by_s)
    used = Counter({key: by_model.total() for key, by_model in that_day.items()})
    earlier = charged_ms_by_project(quarter.first_day, day - timedelta(days=1))
    used.update({str(key): charged_ms * CARD // 1000 for key, charged_ms in earlier.items()})
    paid = _paid_by(at_s, history.grants_at(at_s), that_day, used)
    spent = {key: round(amount / CARD) * CARD for key, amount in used.items()}  # Balances are in whole seconds.
    rules = {node.id: node for node in engine_tree(balances(quarter).values())}
    tree = [
        replace(node, when_spent=now.when_spent, allowed_pools=now.allowed_pools)
        for node in history.tree_at(at_s, spent, paid)
        if (now := rules.get(node.id))
    ]
    return _with_usage(tree, _recent_usage(at_s, usage_window_s, rates, ended_by_s))


def with_share_totals(tree: Iterable[TreeNode], period: str) -> list[TreeNode]:
    """The tree, with what the control loop has so far counted as owed and delivered."""
    rows = ProjectShare.objects.filter(period=period).values_list("project", "owed", "delivered", "by_model")
    counted = {str(row[0]): row for row in rows}

    def with_totals(node: TreeNode) -> TreeNode:
        _, owed, delivered, stored = counted[node.id]
        by_model = {model: ModelTotals(0, *totals) for model, totals in (stored or {}).items()}
        for model, totals in node.by_model.items():
            by_model[model] = by_model.get(model, totals)._replace(recent_usage=totals.recent_usage)
        return replace(node, owed=owed, delivered=delivered, by_model=by_model)

    return [with_totals(node) if node.id in counted else node for node in tree]


def _paid_by(at_s: int, grants: list[Grant], that_day: Usage, used: Counter[str]) -> Paid:
    """What earmarked time had paid by then. It is taken off `used`."""
    paid: Counter[tuple[str, Fund]] = Counter()
    if all(grant.fund == ORDINARY for grant in grants):
        return paid
    day = clock.moment(at_s).date()
    quarter, keys = Quarter.containing(day), _model_keys()
    for payment in payments(quarter.first_day, day, earmarked_only=True):
        if payment.earmark and payment.day < day:
            paid[str(payment.project_id), fund_of(payment.earmark, quarter)] += payment.charged_ms * CARD // 1000
    for key, before in funds_left(at_s, grants, paid=paid).items():
        left = {fund: amount for fund, amount in before.items() if fund != ORDINARY}
        for model_id, amount in sorted(that_day.get(key, {}).items()):
            pay(left, keys[model_id], amount)
        paid.update({(key, fund): before[fund] - amount for fund, amount in left.items()})
    for (key, _), amount in paid.items():
        used[key] -= amount
    return paid


def _with_usage(tree: Sequence[TreeNode], recent: Usage) -> list[TreeNode]:
    named = named_models(tree)
    keys = _model_keys() if named else {}

    def with_usage(node: TreeNode) -> TreeNode:
        by_model: Counter[str] = Counter()
        for model_id, amount in recent[node.id].items() if named else ():
            by_model[keys[model_id] if keys[model_id] in named else OTHER_MODELS] += amount
        totals = {model: ModelTotals(recent_usage=amount) for model, amount in by_model.items()}
        return replace(node, recent_usage=recent[node.id].total(), by_model=totals)

    return [with_usage(node) if node.id in recent else node for node in tree]


def _model_keys() -> dict[int, str]:
    return dict(GpuModel.objects.values_list("pk", "key"))


def _recent_usage(now_s: int, window_s: int, rates: RateCard, ended_by_s: int | None = None) -> Usage:
    """`ended_by_s` is a time by which every run that had begun was over. It spares reading all that came later."""
    since_s, today = now_s - window_s, clock.moment(now_s).date()
    inside = Least("end_s", Value(now_s)) - Greatest("start_s", Value(since_s))
    segments = Segment.objects.filter(funded=True, end_s__gt=since_s, start_s__lt=now_s)
    if ended_by_s is not None:
        segments = segments.filter(end_s__lte=ended_by_s)
    recent: Usage = defaultdict(Counter)
    # Without the "+ 0", SQLite would read all of history in the order of the index by project.
    groups = segments.values_list("cluster", "model_id", F("project_id") + 0)
    for cluster, model_id, project_id, total in groups.annotate(t=Sum(F("parts") * inside)):
        weight = rates.on(today, cluster, model_id).weight_milli
        recent[str(project_id)][model_id] += int(total) * weight // UNIT_WEIGHT
    return dict(recent)
