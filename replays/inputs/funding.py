"""The budget tree of a replay, its grants, and whose each account is. A node's id is its path."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

from budgets.imports.budget_row import BudgetRow
from budgets.quarters import Quarter
from engine.grants import Grant
from engine.tree import TreeNode
from engine.units import CARD
from scheduler_bridge.state.ledger import limited_to
from tabular import BadFile, Fault
from tabular.faults import quoted

NO_PROJECT = ""


@dataclass(slots=True)
class Funding:
    tree: dict[str, TreeNode] = field(default_factory=dict)  # By case-folded path.
    grants: list[Grant] = field(default_factory=list)
    mappings: dict[str, dict[int, str]] = field(default_factory=dict)  # Case-folded account to {since: project}.

    def project_at(self, account: str, at_s: int) -> str:
        """An account's first mapping covers its past too."""
        if not (projects := self.mappings.get(account)):
            return NO_PROJECT
        return projects[max((since_s for since_s in projects if since_s <= at_s), default=min(projects))]

    def grant(
        self,
        project_id: str,
        gpu_seconds: int,
        quarter: Quarter,
        models: Iterable[str] = (),
        days: tuple[date, date] | None = None,
    ) -> None:
        """`days` are those of an award."""
        start_s, end_s = quarter.start_s, quarter.end_s
        whole = Grant(project_id=project_id, amount=gpu_seconds * CARD, starts_at_s=start_s, ends_at_s=end_s)
        self.grants.append(limited_to(whole, models, days, quarter))

    def add_rows(self, rows: Iterable[BudgetRow], file_name: str) -> None:
        """Projects, grants and mappings as `import_budgets` would make them, or BadFile."""
        portfolios = {node.parent_id for node in self.tree.values()}
        projects = {node.id for node in self.tree.values()} - portfolios
        accounts_of: dict[str, set[str]] = {}
        for account, history in self.mappings.items():
            for project_id in history.values():
                accounts_of.setdefault(project_id, set()).add(account)
        claims: dict[tuple[str, str], tuple[str, int]] = {}
        faults = []
        for row in sorted(rows, key=lambda row: (row.period, not row.accounts, row.row)):
            *above, project_id = self.add_branch(row.path)
            if project_id in portfolios or projects.intersection(above):
                message = f"{quoted(project_id)} is a portfolio here, or lies under a project. Choose another path."
                faults.append(Fault(row.row, "path", message))
            quarter, own_name = Quarter.parse(row.period), row.path[-1].casefold()
            self.grant(project_id, row.gpu_seconds, quarter, row.model_keys, row.days)
            known = accounts_of.setdefault(project_id, set())
            default = [own_name] if row.maps_accounts and (not known or own_name in known) else []
            for account in map(str.casefold, row.accounts or default):
                holder, holder_row = claims.setdefault((account, row.period), (project_id, row.row))
                if holder != project_id:
                    message = f"{quoted(account)} is the account of {holder} in row {holder_row}."
                    faults.append(Fault(row.row, "account", f"{message} Give this project its own in this column."))
                self.mappings.setdefault(account, {})[quarter.start_s] = project_id
                known.add(account)
        if faults:
            raise BadFile(file_name, sorted(faults, key=lambda fault: fault.row or 0))

    def add_branch(self, path: Iterable[str]) -> list[str]:
        """The ids from the top down, with the nodes that were missing added."""
        ids: list[str] = []
        for name in path:
            node = TreeNode(id=f"{ids[-1]}/{name}", parent_id=ids[-1]) if ids else TreeNode(id=name)
            ids.append(self.tree.setdefault(node.id.casefold(), node).id)
        return ids
