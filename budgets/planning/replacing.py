"""Ends stopgaps, and the warnings about them, once a plan has come."""

from collections import Counter
from collections.abc import Collection, Iterator

from budgets.balances import Balance, balances
from budgets.commitments import committed_in
from budgets.entries import Movement, shift, write_entry
from budgets.imports.summary import Summary
from budgets.models import Earmark, Entry, Line, TreeNode
from budgets.planning.default_plan import projects_below
from budgets.planning.earmarked import earmarked_shares, share_beside
from budgets.planning.exemptions import serving_by_project
from budgets.planning.models import Continuation
from budgets.planning.sheet import covers_half, shares_to_continue
from budgets.quarters import Quarter
from budgets.stopgaps import standing_model_stopgaps, standing_stopgaps
from people.models import User
from tabular.faults import counted

Kind = TreeNode.Kind
Rows = Collection[tuple[int, Earmark | None]]  # Those of a file, by project id and earmark.


def end_warnings(quarter: Quarter) -> None:
    if warnings := list(Continuation.objects.filter(period=str(quarter)).select_related("node")):
        waiting = [balance.node for balance in awaiting_a_plan(quarter) if balance.node.kind == Kind.PROJECT]
        for warning in warnings:
            if not any(warning.node == node or warning.node.is_above(node) for node in waiting):
                warning.delete()


def awaiting_a_plan(quarter: Quarter) -> dict[Balance, int]:
    """The stopgaps that no base grant has replaced."""
    standing = standing_stopgaps(quarter)
    found = balances(quarter) if standing else {}
    return {balance: standing[key] for key, balance in found.items() if standing[key] and not balance.node.archived_s}


def left_out_of(quarter: Quarter, project_ids: Collection[int], stopgaps: Collection[Balance]) -> set[Balance]:
    """Of these stopgaps, those in a portfolio for which base grants to these projects amount to a plan."""
    last, left_out = shares_to_continue(quarter.plus(-1)), set[Balance]()
    for balance in {above for stopgap in stopgaps for above in _lineage(stopgap)}:
        if covers_half(project_ids, [b.node.pk for b in projects_below(balance) if last[b.node.pk]]):
            left_out.update(balance.walk())
    projects = TreeNode.objects.projects().filter(archived_s=None).values_list("pk", flat=True)
    if covers_half(project_ids, [key for key in projects if last[key]]):  # Projects at the top go with the whole site.
        left_out.update(b for b in stopgaps if b.parent is None and b.node.kind == Kind.PROJECT)
    return left_out.intersection(stopgaps)


def withdraw_stopgaps(*, quarter: Quarter, rows: Rows, actor: User | None, summary: Summary, **signal: object) -> None:
    """After an import. What is used, passed on or needed for an exception stays, as it does in a published plan."""
    project_ids = {key for key, earmark in rows if earmark is None}
    reason = f"The imported plan for {quarter} replaces the shares of {quarter.plus(-1)}"
    _end_model_stopgaps(quarter, rows, actor, reason)
    _make_way_for_earmarked(quarter, {key for key, earmark in rows if earmark}, actor, reason)
    if stopgaps := awaiting_a_plan(quarter):
        left_out = left_out_of(quarter, project_ids, stopgaps)
        needed = committed_in(quarter) + serving_by_project(quarter)
        for balance in filter(left_out.__contains__, stopgaps):
            amount = max(0, min(stopgaps[balance], balance.spare - needed[balance.node.pk]))
            movement = Movement(
                kind=Entry.Kind.BASE,
                quarter=quarter,
                source=balance.node,
                target=_payer(balance, quarter),
                gpu_seconds=amount,
            )
            write_entry(movement, actor=actor, reason=reason)  # Even of nothing, as it ends the stopgap.
        is_left_out = Counter(balance in left_out for balance in stopgaps if balance.node.kind == Kind.PROJECT)
        if is_left_out[True]:
            summary.warnings.append(
                f"The file is a plan for {quarter}, so the shares of {quarter.plus(-1)} end for "
                f"{counted(is_left_out[True], 'project')} that it does not list."
            )
        if is_left_out[False]:
            summary.notes.append(
                f"The shares of {quarter.plus(-1)} go on for {counted(is_left_out[False], 'other project')}."
            )
    end_warnings(quarter)


def _end_model_stopgaps(quarter: Quarter, rows: Rows, actor: User | None, reason: str) -> None:
    """Of the projects that the file funds with more than an award, or that it leaves out of a plan."""
    if not (standing := standing_model_stopgaps(quarter)):
        return
    found = balances(quarter)
    holders = {found[key] for key, _ in standing if key in found and not found[key].node.archived_s}
    listed = {key for key, earmark in rows if not (earmark and earmark.award)}
    left_out = left_out_of(quarter, {key for key, earmark in rows if earmark is None}, holders)
    for balance in found.values():
        if balance in left_out or (balance in holders and balance.node.pk in listed):
            for source in balance.sources:
                if stopgap := standing[balance.node.pk, source.earmark.pk]:
                    is_confirmed = (balance.node.pk, source.earmark) in rows
                    amount = 0 if is_confirmed else max(0, min(stopgap, source.unspent))
                    movement = shift(Entry.Kind.MODEL_BASE, quarter, balance.node, None, amount, source.earmark)
                    write_entry(movement, actor=actor, reason=reason)


def _make_way_for_earmarked(quarter: Quarter, project_ids: set[int], actor: User | None, reason: str) -> None:
    """Cut these projects' stopgaps to what they would have been, had the file come before the quarter."""
    if not project_ids or not (stopgaps := awaiting_a_plan(quarter)):
        return
    last, serving, committed = shares_to_continue(quarter.plus(-1)), serving_by_project(quarter), committed_in(quarter)
    earmarked, last_earmarked = earmarked_shares(quarter), earmarked_shares(quarter.plus(-1))
    for balance, stopgap in stopgaps.items():
        if (key := balance.node.pk) in project_ids:
            due = share_beside(last[key], last_earmarked[key], earmarked[key]) + serving[key]
            if (amount := min(stopgap - due, balance.spare - committed[key] - serving[key])) > 0:
                movement = shift(Entry.Kind.BASE, quarter, balance.node, _payer(balance, quarter), amount)
                write_entry(movement, actor=actor, reason=reason, is_stopgap=True)


def _lineage(balance: Balance | None) -> Iterator[Balance]:
    while balance:
        yield balance
        balance = balance.parent


def _payer(balance: Balance, quarter: Quarter) -> TreeNode | None:
    """The portfolio whose share a stopgap came from, if it did."""
    entries = Entry.objects.filter(
        period=str(quarter), is_stopgap=True, lines__node=balance.node, lines__gpu_seconds__gt=0
    )
    paid = Line.objects.filter(entry__in=entries, gpu_seconds__lt=0, node__kind=Kind.PORTFOLIO, node__archived_s=None)
    return line.node if (line := paid.first()) else None
