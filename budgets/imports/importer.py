"""Imports a file of budgets. It checks every row first, and then writes each table at once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import PurePath

from django.dispatch import Signal

from budgets.earmarks import keys_of, known_models
from budgets.frozen import closed_quarters
from budgets.imports.awards import record_award, settle_amount, spread_around
from budgets.imports.budget_row import BudgetRow, StatedTerms
from budgets.imports.cost_centres import set_cost_centres
from budgets.imports.grants import BaseGrants
from budgets.imports.mappings import Mappings
from budgets.imports.rows import read_budgets
from budgets.imports.summary import Summary, importing_previewed
from budgets.models import Award, Earmark, Entry, FormerPath, TreeNode
from budgets.quarters import Quarter
from budgets.sources import all_earmarks
from budgets.supply import overfunding_warning
from budgets.tree import NewNodes
from common import clock
from common.errors import Refused
from common.templatetags.figures import hours
from common.typos import Mistyped
from people.access import require_admin
from people.audit import audit
from people.models import User
from tabular import BadFile, Fault, Source
from tabular.faults import counted, quoted

# Sent inside the transaction for each quarter of a file, with `quarter`, `rows`, `actor` and `summary`.
budgets_imported = Signal()
_COLUMNS = {"period": "period", "gpu_hours": "gpu_hours", "account": "account", "models": "model"}  # By field.


def import_budgets(
    *,
    actor: User | None,
    source: Source,
    quarter: Quarter | None = None,
    replace: bool = False,
    dry_run: bool = False,
    confirm: str | None = None,
) -> Summary:
    """Each row sets a project's base grant. Other entries stand, and portfolios follow from what lies below them.

    With `quarter`, only that one is touched. With `replace`, the base grants that the file lacks go, from its first
    quarter on.
    """
    require_admin(actor, "import budgets")
    rows = rows_for(source, quarter)
    periods = sorted({row.period for row in rows})
    cause = "Budgets were imported"
    with importing_previewed(source, "budget", dry_run, actor=actor, cause=cause, confirm=confirm) as summary:
        writer = _Writer(actor, source.name, rows)
        outcomes = writer.add_rows(rows)
        removed = writer.remove_others(periods[0], quarter, summary) if replace else 0
        writer.write()
        summary.warnings += [*writer.relocations.values(), *writer.mappings.moves]
        if (models := {key for row in rows for key in row.model_keys}) and not known_models():
            names = ", ".join(sorted(models))
            summary.warnings.append(f"No GPU model is known yet, so these names were not checked: {names}.")
        summary.count(outcomes["new"], outcomes["changed"] + removed, outcomes["unchanged"])
        for period in periods:
            listed, total = (
                {key for key, _ in writer.rows[period]},
                sum(row.gpu_seconds for row in rows if row.period == period),
            )
            summary.notes.append(f"{period}: {hours(total)} GPU-hours for {counted(len(listed), 'project')}.")
            funded = Quarter.parse(period)
            budgets_imported.send(sender=Entry, quarter=funded, rows=writer.rows[period], actor=actor, summary=summary)
            if warning := overfunding_warning(funded):
                summary.warnings.append(warning)
        if summary.new or summary.changed:
            audit(actor, "import budgets", source.name, new=summary.new, changed=summary.changed)
    return summary


def rows_for(source: Source, quarter: Quarter | None) -> list[BudgetRow]:
    rows = read_budgets(source, [quarter] if quarter else [])
    kept = [row for row in rows if quarter is None or row.period == str(quarter)]
    if not kept:
        raise BadFile.because(source.name, f"has no budget for {quarter}. Check --period.")
    if others := len(rows) - len(kept):
        source.warn(f"left out: {counted(others, 'budget')} of other quarters than {quarter}.")
    return kept


class _Writer:
    def __init__(self, actor: User | None, file_name: str, rows: Sequence[BudgetRow]) -> None:
        self.actor, self.file_name = actor, file_name
        self.short_name = PurePath(file_name).name  # The ledger shows it to every member, so leave out the folder.
        self.faults: list[Fault] = []
        self.awards: dict[StatedTerms, Award] = {}
        self.amended: set[int] = set()  # Rows that changed an award's terms or a cost centre.
        self._record_awards(rows)  # First, as new days move the grants that are read next.
        self.has_models = any(row.model_keys and not row.terms for row in rows)
        self.earmark = cache(lambda terms, keys: Earmark.of(keys_of(keys), self.awards.get(terms)))
        self.mappings, self.grants, self.new_nodes = Mappings(), BaseGrants(actor), NewNodes(actor)
        self.stored_nodes = TreeNode.objects.in_bulk()
        self.nodes = {node.key: node for node in self.stored_nodes.values()}
        former = FormerPath.objects.select_related("node").exclude(key__in=TreeNode.objects.values("key"))
        self.former = {path.key: path.node for path in former}
        self.relocations: dict[int, str] = {}
        # Row numbers by period, and then by project id and earmark.
        self.rows: dict[str, dict[tuple[int, Earmark | None], int]] = defaultdict(dict)

    def add_rows(self, rows: Sequence[BudgetRow]) -> Counter[str]:
        """How many are new, changed and unchanged."""
        funded: list[tuple[BudgetRow, TreeNode]] = []
        # Earlier periods first, so that a row with no account finds the one that an earlier row gave.
        for row in sorted(rows, key=lambda row: (row.period, not row.accounts, row.row)):
            with self._refusals_as_faults(row.row):
                funded.append((row, self._holder_of_account(row) or self._project(self._present(row.path))))
        self.new_nodes.save()
        outcomes: Counter[str] = Counter()
        recentred, faults = set_cost_centres(self.actor, funded)
        self.amended |= recentred
        self.faults += faults
        for row, project in self._around_closed_quarters(funded):
            with self._refusals_as_faults(row.row):
                outcomes[self._add(row, project)] += 1
        return outcomes

    def _add(self, row: BudgetRow, project: TreeNode) -> str:
        quarter = Quarter.parse(row.period)
        earmark = self.earmark(row.terms, row.model_keys)
        if (other := self.rows[row.period].setdefault((project.pk, earmark), row.row)) != row.row:
            why = "which has both accounts" if row.is_of_account else "which was moved or renamed"
            raise Refused(f"This and row {other} both mean {project}, {why}. Keep one row.")
        reason = f"{'Set' if row.terms else 'Base grant set'} to {hours(row.gpu_seconds)} by {self.short_name}"
        if earmark:
            is_first = (project.pk, row.period, earmark.pk) not in self.grants.earmarked
            changed = self.grants.set_earmarked(project, quarter, earmark, row.gpu_seconds, reason, row.split)
        else:
            is_first = (project.pk, row.period) not in self.grants.stored
            changed = self.grants.set(project, quarter, row.gpu_seconds, reason)
        changed |= self.mappings.add(project, quarter, row) or row.row in self.amended
        if (is_first and row.gpu_seconds > 0) or project.pk not in self.stored_nodes:
            return "new"
        return "changed" if changed else "unchanged"

    def _record_awards(self, rows: Sequence[BudgetRow]) -> None:
        by_award = defaultdict(list)
        for row in rows:
            by_award[row.terms].append(row)
        for terms in filter(None, by_award):
            with self._refusals_as_faults(terms.row, column="award"):
                self.awards[terms], is_changed = record_award(self.actor, by_award[terms])
                self.amended.update([terms.row] * is_changed)
        self._stop_at_faults()

    def _around_closed_quarters(self, funded: list[tuple[BudgetRow, TreeNode]]) -> list[tuple[BudgetRow, TreeNode]]:
        parts = defaultdict(list)
        for row, project in funded:
            if row.is_spread:
                parts[row.row, project].append(row)
        closed, respread = set(map(str, closed_quarters())), dict[BudgetRow, BudgetRow]()
        for (number, project), rows in parts.items():
            with self._refusals_as_faults(number):
                earmark = self.earmark(rows[0].terms, rows[0].model_keys)
                assert earmark is not None
                fixed = {period: self.grants.earmarked[project.pk, period, earmark.pk] for period in closed}
                respread.update(zip(rows, spread_around(rows, fixed), strict=True))
        return [(respread.get(row, row), project) for row, project in funded]

    def remove_others(self, first_period: str, only: Quarter | None, summary: Summary) -> int:
        """Returns how many go. An archived project holds only what it has used, and keeps that.

        Awards that the file does not name stay, and so does time for certain models if the file has none.
        """
        closed = set(map(str, closed_quarters()))
        removed, standing = Counter[str](), Counter[str]()
        earmarks, awards = all_earmarks(), set(self.awards.values())
        stored: list[tuple[int, str, Earmark | None, int]] = [
            (key, period, None, amount) for (key, period), amount in sorted(self.grants.stored.items())
        ]
        for (key, period, earmark_id), amount in sorted(self.grants.earmarked.items()):
            if (award := earmarks[earmark_id].award) in awards or (award is None and self.has_models):
                stored.append((key, period, earmarks[earmark_id], amount))
        for key, period, earmark, gpu_seconds in stored:
            project = self.stored_nodes[key]
            is_in_question = project.kind == TreeNode.Kind.PROJECT and not project.archived_s and gpu_seconds > 0
            if not is_in_question or (key, earmark) in self.rows[period] or (only and period != str(only)):
                continue
            if period < first_period or period in closed:
                standing[period] += 1
                continue
            with self._refusals_as_faults(None, f"has no row for {project} in {period}. "):
                reason = f"Base grant removed, as {self.short_name} lacks it"
                if earmark:
                    self.grants.set_earmarked(project, Quarter.parse(period), earmark, 0, reason)
                else:
                    self.grants.set(project, Quarter.parse(period), 0, reason)
                removed[period] += 1
        for period, count in sorted(removed.items()):
            summary.warnings.append(f"{period}: the file lacks {counted(count, 'project')}, now with no base grant.")
        for period, count in sorted(standing.items()):
            why = "is closed" if period in closed else "comes before the file's first quarter"
            summary.notes.append(f"{period} {why}, and keeps {counted(count, 'budget')} that the file lacks.")
        return removed.total()

    def write(self) -> None:
        self._stop_at_faults()
        self.grants.entries.write()
        for terms, award in self.awards.items():
            with self._refusals_as_faults(terms.row, column="award"):
                settle_amount(self.actor, award, terms.money_of_rows)
        self._stop_at_faults()
        self.mappings.write()

    def _stop_at_faults(self) -> None:
        if self.faults:
            raise BadFile(self.file_name, sorted(dict.fromkeys(self.faults), key=lambda fault: fault.row or 0))

    @contextmanager
    def _refusals_as_faults(self, row: int | None, start: str = "", *, column: str = "") -> Iterator[None]:
        try:
            yield
        except Mistyped as error:
            message = f"{error.question} Correct it; or, if it is meant, first create it under Budgets."
            self.faults.append(Fault(row, "path", message))
        except Refused as error:
            column = column or _COLUMNS.get(error.field or "", "path")
            self.faults.append(Fault(row, column if row else None, f"{start}{error}"))

    def _holder_of_account(self, row: BudgetRow) -> TreeNode | None:
        if not row.is_of_account:
            return None
        quarter = Quarter.parse(row.period)
        at_s = min(max(clock.now_s(), quarter.start_s), quarter.end_s - 1)
        return self.stored_nodes.get(self.mappings.project_at(row.accounts[0], at_s) or 0)

    def _present(self, path: tuple[str, ...]) -> tuple[str, ...]:
        """The path as it is today, if the deepest node that it names has been moved or renamed."""
        for depth in range(len(path), 0, -1):
            key = _key(path[:depth])
            if node := self.former.get(key):
                old = quoted("/".join(path[:depth]))
                self.relocations[node.pk] = f"{old} was read as {quoted(node.path)}, which is its path now."
                return (*node.path.split("/"), *path[depth:])
            if key in self.nodes:
                break
        return path

    def _project(self, path: tuple[str, ...]) -> TreeNode:
        parent = None
        for depth, name in enumerate(path, 1):
            kind = TreeNode.Kind.PROJECT if depth == len(path) else TreeNode.Kind.PORTFOLIO
            key = _key(path[:depth])
            node = self.nodes.get(key)
            if node is None or node.kind == TreeNode.Kind.UNASSIGNED:
                node = self.nodes[key] = self.new_nodes.add(parent, name, kind)
            elif node.kind != kind and kind == TreeNode.Kind.PROJECT:
                raise Refused(f"{quoted(node.path)} is a portfolio. List its projects: it is funded to match them.")
            elif node.kind != kind:
                raise Refused(f"{quoted(node.path)} is a project, so nothing can go under it. Choose another path.")
            parent = node
        assert parent is not None
        return parent


def _key(path: tuple[str, ...]) -> str:
    return "/".join(path).casefold()
