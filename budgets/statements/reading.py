"""A month's statement: the one that was issued, or else its draft."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.db.models import QuerySet, Sum

from budgets.charges import accrue
from budgets.models import Award, TreeNode
from budgets.periods import Month, months_of
from budgets.quarters import Quarter
from budgets.statements.dues import dues
from budgets.statements.lines import Amounts, Group, Line, Subject, group_of
from budgets.statements.models import IssuedLine, IssuedStatement, Kind
from budgets.statements.months import months_between, next_to_issue
from common.database import InList, consistent_read
from common.templatetags.figures import amount, hours
from people.models import User

SUMS: list[Any] = [Sum(name) for name in Amounts._fields]


@dataclass(frozen=True, slots=True)
class Statement:
    month: Month
    lines: list[Line]
    issued: IssuedStatement | None

    def __str__(self) -> str:
        return str(self.issued or f"Draft statement, {self.month}")

    @property
    def currency(self) -> str:
        return self.issued.currency if self.issued else str(settings.CURRENCY)

    @property
    def sums(self) -> Group:
        return group_of("Total", self.lines)

    @property
    def correction_count(self) -> int:
        return sum(line.is_correction for line in self.lines)

    @property
    def free_card_hours(self) -> float:
        unfunded = (
            line.amounts for line in self.lines if line.subject.kind == Kind.UNFUNDED and not line.is_correction
        )
        return sum(amounts.card_hours for amounts in unfunded if amounts.cost == 0)

    @property
    def confirm(self) -> str:
        """Differs if any line does."""
        return sha256(repr((self.month, self.currency, self.lines)).encode()).hexdigest()[:16]

    @property
    def warnings(self) -> list[str]:
        """They name what has no price."""
        unpriced = [line for line in self.lines if line.amounts.lacks_a_price]
        found = []
        if usage := [line for line in unpriced if line.amounts.unpriced_part_seconds]:
            held = amount(sum(line.amounts.unpriced_card_hours for line in usage))
            models = ", ".join(sorted({line.subject.model for line in usage}))
            found.append(f"The cost of {held} card-hours is unknown and in no total, as they had no price: {models}.")
        if credits := [line for line in unpriced if line.amounts.unpriced_refunded_s]:
            refunded = hours(sum(line.amounts.unpriced_refunded_s for line in credits))
            paths = ", ".join(sorted({line.path for line in credits}))
            found.append(f"The credit for {refunded} GPU-hours is unknown, as the project paid no price: {paths}.")
        return found


def statement_of(month: Month, user: User | None = None) -> Statement:
    """With a user, only the lines of the projects that they may see."""
    accrue()
    with consistent_read():
        project_ids = visible_project_ids(user)
        if issued := IssuedStatement.objects.filter(first_day=month.first_day).first():
            return Statement(month, _issued_lines(issued, project_ids), issued)
        return Statement(month, _draft_lines(month, project_ids), None)


def statements_of(period: Quarter | Month, user: User | None = None) -> list[Statement]:
    return [statement_of(month, user) for month in (months_of(period) if isinstance(period, Quarter) else [period])]


def visible_project_ids(user: User | None) -> list[int] | None:
    """None means all."""
    if user is None or user.sees_everything:
        return None
    return list(TreeNode.objects.visible_to(user).values_list("pk", flat=True))


def billed_lines(project_ids: list[int] | None) -> QuerySet[Any]:
    lines = IssuedLine.objects.all()
    return lines if project_ids is None else lines.filter(project__in=InList(project_ids))


def _issued_lines(issued: IssuedStatement, project_ids: list[int] | None) -> list[Line]:
    rows = billed_lines(project_ids).filter(statement=issued)
    width, month = len(Subject._fields), str(issued.month)
    return [
        Line(Subject(*values[:width]), Amounts(*values[width:]), path, award, is_correction=values[0] != month)
        for *values, path, award in rows.values_list(*Subject._fields, *Amounts._fields, "path", "reference")
    ]


def _draft_lines(month: Month, project_ids: list[int] | None) -> list[Line]:
    """The next to be issued also bills the difference between what is due for each issued month and what was billed."""
    months, billed = [month], {}
    if month == next_to_issue():
        months = months_between(IssuedStatement.objects.earliest("first_day").first_day, month.last_day)
        rows = billed_lines(project_ids).order_by().values_list(*Subject._fields).annotate(*SUMS)
        width = len(Subject._fields)
        billed = {Subject(*row[:width]): Amounts(*map(int, row[width:])) for row in rows}
    due, nothing, own = dues(months, project_ids), Amounts(), str(month)
    paths = dict(TreeNode.objects.order_by().values_list("pk", "path"))
    awards: dict[int | None, str] = dict(Award.objects.values_list("pk", "reference"))
    lines = [
        Line(subject, amounts, paths[subject.project_id], awards.get(subject.award_id, ""), subject.month != own)
        for subject in due.keys() | billed.keys()
        if (amounts := due.get(subject, nothing).minus(billed.get(subject, nothing))) != nothing
    ]
    return sorted(lines, key=_place)


def _place(line: Line) -> tuple[Any, ...]:
    month, _, cost_centre, award_id, model, kind = line.subject
    return line.is_correction, month, line.path.casefold(), not model, model, kind, cost_centre, award_id or 0
