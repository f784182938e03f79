"""The one function behind the `quote` command, route and page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from assistant.asker import Asker
from assistant.quoting.funds import Funds
from assistant.quoting.options import Market, Option
from assistant.quoting.work import Work
from budgets.charges import accrue
from budgets.models import TreeNode
from common.errors import Refused
from engine.units import CARD, DECIMALS, HOUR_S

MOST_WORKS = 25


@dataclass(frozen=True, kw_only=True)
class Quote:
    """The totals are those of `dearest`, since a job that names no model may be given any."""

    project: TreeNode
    choices: list[list[Option]]  # For each work, its options.
    dearest: list[Option]  # For each work, its dearest option of those on which it could start.
    funds: Funds
    shortfall: str  # Why the project cannot afford it. Empty if it can.
    runs_out: date | None  # With this work. None, here as below, is after the quarter.
    runs_out_without: date | None
    notes: Sequence[str] = ()  # What was read and not used, or could not be known.

    @property
    def options(self) -> list[Option]:
        return [option for found in self.choices for option in found]

    @property
    def affordable(self) -> bool:
        return not self.shortfall

    @property
    def gpu_hours(self) -> float:
        return round(sum(option.gpu_seconds() for option in self.dearest) / HOUR_S, DECIMALS)

    @property
    def card_hours(self) -> float:
        return round(sum(option.part_seconds for option in self.dearest) / (CARD * HOUR_S), DECIMALS)

    @property
    def cost(self) -> float | None:
        costs = [option.cost_milli for option in self.dearest]
        return None if None in costs else sum(filter(None, costs)) / 1000

    @property
    def has_cheaper_options(self) -> bool:
        return any(
            len({(o.gpu_seconds(), o.cost_milli) for o in found if not o.obstacle}) > 1 for found in self.choices
        )


def quote(asker: Asker, project: TreeNode, *works: Work, notes: Sequence[str] = ()) -> Quote:
    if not asker.tree().filter(pk=project.pk).exists():
        raise Refused("There is no such project that you can see.", field="project")
    if project.kind != TreeNode.Kind.PROJECT:
        raise Refused(f"{project} is not a project, and only projects run jobs.", field="project")
    if project.archived_s:
        raise Refused(f"{project} has ended, and runs no more jobs.", field="project")
    if not 0 < len(works) <= MOST_WORKS:
        raise Refused(f"A quote takes from 1 to {MOST_WORKS} different jobs.")
    accrue()
    market, funds = Market(project), Funds(project, asker.user)
    choices = [market.options(work) for work in works]
    dearest = [max(found, key=lambda o: (not o.obstacle, o.gpu_seconds(), o.cost_milli or 0)) for found in choices]
    for found, chosen in zip(choices, dearest, strict=True):
        others = [option for option in dearest if option is not chosen]
        for option in found:
            option.affordable = not funds.shortfall([*others, option])
    return Quote(
        project=project,
        choices=choices,
        dearest=dearest,
        funds=funds,
        shortfall=funds.shortfall(dearest),
        runs_out=funds.runs_out(dearest),
        runs_out_without=funds.runs_out([]),
        notes=notes,
    )
