"""The sets of budgets that stored history can be replayed under."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

from django.db.models import Min, Sum

from budgets.models import AccountMapping, DailyUsage
from budgets.models import TreeNode as Node
from budgets.quarters import Quarter
from common import clock
from common.errors import Refused
from engine.earmarks import ORDINARY
from engine.grants import Grant
from engine.tree import Models
from engine.units import CARD, HOUR_S
from replays.inputs.cluster_parts import parts_replayed
from replays.inputs.funding import Funding
from replays.inputs.hardware import qualified
from replays.inputs.scope import Scope
from replays.sides import Budgets, Side
from scheduler_bridge.state.ledger import counted_since_s, engine_node, grants_in

PAST_DAYS = 90
COUNT_BEGINS_WITHIN_S = HOUR_S  # The loop starts a quarter's count in its first cycle, not on the stroke of midnight.


def funding_for(side: Side, scope: Scope) -> tuple[Funding, list[str]]:
    """The funding, and notes for the result's reader. Raises Refused, or BadFile, if the side would have no budgets."""
    ledger = _Ledger(scope)
    funding, notes = ledger.unfunded_tree(), list(side.warnings)
    if side.budgets == Budgets.LEDGER:
        funding.grants = ledger.grants_replayed()
    elif side.budgets == Budgets.QUARTER:
        amounts = ledger.funded_by_models(Quarter.parse(side.quarter))
        for quarter in scope.quarters:
            for (path, models), gpu_seconds in amounts.items():
                funding.grant(path, gpu_seconds, quarter, models)
    elif side.is_draft:
        inside = f"{side.portfolio}/".casefold()
        funding.grants = [  # A plan replaces only ordinary time.
            grant
            for grant in ledger.grants_replayed()
            if grant.fund != ORDINARY or not f"{grant.project_id}/".casefold().startswith(inside)
        ]
        for quarter in scope.quarters:
            for row in side.rows:
                funding.grant(funding.add_branch(row.path)[-1], row.gpu_seconds, quarter, row.model_keys)
    elif side.budgets == Budgets.FILE:
        _add_file(funding, side, scope)

    parts = parts_replayed(funding, scope)
    funding.grants = [replace(g, amount=round(g.amount * parts[g.project_id])) for g in funding.grants]
    if min(parts.values(), default=1) < 1:
        notes.append("A project that also uses other clusters gets the replayed clusters' part of its budget.")

    if side.budgets == Budgets.EQUAL:
        active = set(
            scope.jobs.filter(project__kind=Node.Kind.PROJECT).values_list("project__path", flat=True).distinct()
        )
        for quarter in scope.quarters:
            active.update(path for path in ledger.projects.intersection(+ledger.funded_in(quarter)) if parts[path])
        _share_out(funding, dict.fromkeys(active, 1), scope, ledger, parts)
    elif side.budgets == Budgets.PAST_USE:
        use = _use(scope, scope.first_day - timedelta(days=PAST_DAYS), scope.first_day - timedelta(days=1))
        if not use:
            use = _use(scope, scope.first_day, scope.last_day)
            notes.append(f"The {PAST_DAYS} days before show no use, so past use is the use in the replayed days.")
        _share_out(funding, use, scope, ledger, parts)

    funding.grants = [part for grant in funding.grants if (part := _part_in(scope, grant))]
    funded = {Quarter.containing(clock.moment(g.starts_at_s).date()) for g in funding.grants if g.amount > 0}
    if not funded and not side.is_actual:
        raise Refused(_why_none(side, scope), code="no_budgets")
    if unfunded := [str(quarter) for quarter in scope.quarters if quarter not in funded]:
        effect = "nothing was owed" if side.is_actual else "jobs run unfunded"
        notes.append(f"{side.budgets_label}: nothing is funded in {', '.join(unfunded)}, so {effect} then.")
    return funding, notes


class _Ledger:
    """The site's tree as it is today, and its grants, with each node's path for its id."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._nodes = list(Node.objects.exclude(kind=Node.Kind.UNASSIGNED))
        self._paths = {str(node.pk): node.path for node in self._nodes}
        self.projects = {node.path for node in self._nodes if node.kind == Node.Kind.PROJECT}

    def unfunded_tree(self) -> Funding:
        funding = Funding()
        for stored in self._nodes:
            node = engine_node(stored, stored.parent_id)
            funding.tree[stored.path.casefold()] = replace(
                node,
                id=stored.path,
                parent_id=self._paths.get(node.parent_id or ""),
                allowed_pools=self._scope.hardware.pools(node.allowed_pools),
            )
        mappings = AccountMapping.objects.values_list("account__key", "since_s", "project__path", "project__kind")
        for account, since_s, path, kind in mappings:
            funding.mappings.setdefault(account, {})[since_s] = path if kind == Node.Kind.PROJECT else ""
        return funding

    def grants_replayed(self) -> list[Grant]:
        """Entries keep their dates in a quarter that the control loop has counted since before the first job."""
        first_job_s = self._scope.jobs.aggregate(first=Min("submit_s"))["first"]
        grants = []
        for quarter in self._scope.quarters:
            since_s = counted_since_s(quarter)
            begins_s = max(first_job_s, self._scope.start_s, quarter.start_s)
            was_counted = since_s is not None and since_s <= begins_s + COUNT_BEGINS_WITHIN_S
            grants += self._by_path(grants_in(quarter, since_s if was_counted else None))
        return grants

    def funded_in(self, quarter: Quarter) -> Counter[str]:
        """GPU-seconds by path, without refunds."""
        amounts: Counter[str] = Counter()
        for (path, _), amount in self.funded_by_models(quarter).items():
            amounts[path] += amount
        return amounts

    def funded_by_models(self, quarter: Quarter) -> Counter[tuple[str, Models]]:
        amounts: Counter[tuple[str, Models]] = Counter()
        for grant in self._by_path(grants_in(quarter)):
            if not grant.is_refund:
                amounts[grant.project_id, grant.models] += grant.amount // CARD
        return amounts

    def _by_path(self, grants: list[Grant]) -> list[Grant]:
        return [replace(g, project_id=self._paths[g.project_id]) for g in grants if g.project_id in self._paths]


def _add_file(funding: Funding, side: Side, scope: Scope) -> None:
    """A file with one quarter stands for every quarter replayed."""
    periods = [str(quarter) for quarter in scope.quarters]
    if len({row.period for row in side.rows}) == 1:
        rows = [
            replace(row, period=period, days=row.days if period == row.period else None)
            for period in periods
            for row in side.rows
        ]
    else:
        rows = [row for row in side.rows if row.period in periods]
    funding.add_rows(rows, side.file_name)


def _use(scope: Scope, first_day: date, last_day: date) -> Counter[str]:
    names = [cluster.name for cluster in scope.clusters]
    days = DailyUsage.objects.filter(cluster__in=names, day__range=(first_day, last_day))
    use: Counter[str] = Counter()
    rows = days.filter(project__kind=Node.Kind.PROJECT).values_list("project__path", "cluster", "model__key")
    for path, cluster, model, part_seconds in rows.annotate(Sum("part_seconds")):
        use[path] += int(part_seconds) * scope.weights[qualified(cluster, model)]
    return +use


def _share_out(
    funding: Funding, shares: Mapping[str, int], scope: Scope, ledger: _Ledger, parts: Mapping[str, float]
) -> None:
    """Divide what the ledger has for these clusters, so that only the split differs, or failing that their supply."""
    whole, supply = sum(shares.values()), scope.supply_of(cluster.name for cluster in scope.clusters)
    for quarter in scope.quarters:
        funded = sum(amount * parts[path] for path, amount in ledger.funded_in(quarter).items())
        total = round(funded or supply * (quarter.end_s - quarter.start_s))
        for project_id, share in sorted(shares.items()):
            funding.grant(project_id, total * share // whole, quarter)


def _part_in(scope: Scope, grant: Grant) -> Grant | None:
    start_s, end_s = max(grant.starts_at_s, scope.start_s), min(grant.ends_at_s, scope.until_s)
    share = (end_s - start_s) / (grant.ends_at_s - grant.starts_at_s)
    if share <= 0 or (grant.made_at_s or 0) > scope.until_s:
        return None
    return replace(grant, amount=round(grant.amount * share), starts_at_s=start_s, ends_at_s=end_s)


def _why_none(side: Side, scope: Scope) -> str:
    quarters = " or ".join(map(str, scope.quarters))
    if side.budgets == Budgets.FILE:
        return f"{side.file_name} funds nothing in {quarters}. Add rows for it."
    if side.budgets in (Budgets.LEDGER, Budgets.QUARTER):
        fix = "Fund some, import budgets, or choose another set of budgets here."
        return f"No project has a budget in {side.quarter or quarters}. {fix}"
    return "None of these jobs belongs to a project. Import budgets that name their accounts, or give a file here."
