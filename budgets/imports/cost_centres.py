"""Sets the cost centres that a file of budgets gives its projects."""

from collections import defaultdict
from collections.abc import Iterable

from budgets.cost_centres import CostCentres, set_cost_centre
from budgets.imports.budget_row import BudgetRow
from budgets.models import TreeNode
from budgets.quarters import Quarter
from common import clock
from common.errors import Refused
from people.models import User
from tabular import Fault
from tabular.faults import quoted


def set_cost_centres(actor: User | None, funded: Iterable[tuple[BudgetRow, TreeNode]]) -> tuple[set[int], list[Fault]]:
    """Returns the rows that changed one, and the faults. Rows come in the order of their quarters.

    A project with several in the file has each from the start of its row's quarter. So has one that is billed to
    another today, if that quarter is still ahead. A row that says what held in its quarter changes nothing.
    """
    named: dict[TreeNode, dict[str, BudgetRow]] = defaultdict(dict)
    changed, faults = set(), []
    for row, project in funded:
        if row.cost_centre:
            other = named[project].setdefault(row.period, row)
            if other.cost_centre.casefold() != row.cost_centre.casefold():
                message = f"{project} has {quoted(other.cost_centre)} in row {other.row}. It can have one at a time."
                faults.append(Fault(row.row, "cost_centre", message))
    stored, today = CostCentres(), clock.today()
    for project, by_period in named.items():
        rows = list(by_period.values())
        is_dated = len({row.cost_centre.casefold() for row in rows}) > 1
        just_set = ""
        for row in rows:
            quarter = Quarter.parse(row.period)
            if (just_set or stored.own_in(quarter, project.pk)).casefold() == row.cost_centre.casefold():
                continue
            is_ahead = quarter.first_day > today and stored.on(today, project.pk)
            since, just_set = quarter.first_day if is_dated or is_ahead else None, row.cost_centre
            try:
                if set_cost_centre(actor=actor, node=project, name=row.cost_centre, since=since):
                    changed.add(row.row)
            except Refused as error:
                faults.append(Fault(row.row, "cost_centre", str(error)))
    return changed, faults
