"""The waterfall's losses: the site's for those who see all of it, and otherwise the part of the reader's own jobs."""

from dataclasses import dataclass

from budgets.models import TreeNode
from dashboards.operations.figures.activity import total_use
from dashboards.operations.figures.behind import SHEETS, Behind
from dashboards.operations.figures.capacity import capacity_of
from dashboards.operations.pages.waterfall import STEPS, unseen
from dashboards.operations.scope import Scope
from dashboards.summaries.sweep import LOSSES


@dataclass(frozen=True, slots=True)
class Loss:
    part: str
    label: str
    part_seconds: int | None  # None is unknown.
    cost: float | None
    url: str
    behind: Behind | None = None  # If it has been read.


@dataclass(frozen=True, slots=True, kw_only=True)
class Waste:
    losses: list[Loss]  # The largest first, and the unknown last. None is zero.
    is_of_site: bool
    installed: int | None  # Only for the site.
    part_seconds: int | None
    cost: float | None
    is_partly_priced: bool

    @property
    def share(self) -> float | None:
        return self.part_seconds / self.installed if self.installed and self.part_seconds is not None else None


def waste_in(scope: Scope) -> Waste:
    capacity = capacity_of(scope)
    total = capacity.total
    is_of_site = not set(TreeNode.objects.projects().values_list("pk", flat=True)) - scope.paths.keys()
    unknown = unseen(capacity) if total["installed"] else set(LOSSES)
    if not is_of_site and (use := total_use(scope)).held and not use.measured:
        unknown.add("idle")
    losses = []
    for part in (part for part in LOSSES if is_of_site or SHEETS[part] != "nodes"):
        amount, cost = total[part], capacity.cost[part] if capacity.priced else None
        if behind := Behind(scope, part) if amount and not is_of_site else None:
            own = behind.ranked
            amount, cost = int(own["part_seconds"].sum()), float(own["cost"].sum()) if own["cost"].count() else None
        if part in unknown:
            losses.append(Loss(part, STEPS[part].label, None, None, scope.url("losses", part=part)))
        elif amount:
            losses.append(Loss(part, STEPS[part].label, amount, cost, scope.url("losses", part=part), behind))
    is_partly_priced = 0 < capacity.priced < total["installed"]
    by_cost = capacity.priced and not is_partly_priced  # Or a loss with no price would count as small.
    losses.sort(key=lambda loss: (loss.part_seconds is None, -((loss.cost if by_cost else loss.part_seconds) or 0)))
    is_known = any(part not in unknown for part in LOSSES)
    return Waste(
        losses=losses,
        is_of_site=is_of_site,
        installed=total["installed"] if is_of_site and total["installed"] else None,
        part_seconds=sum(loss.part_seconds or 0 for loss in losses) if is_known else None,
        cost=sum(loss.cost or 0 for loss in losses) if is_known and capacity.priced else None,
        is_partly_priced=is_partly_priced,
    )
