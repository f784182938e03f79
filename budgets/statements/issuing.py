"""Issues a month's statement."""

from dataclasses import replace

from django.conf import settings
from django.db import transaction

from budgets.periods import Month
from budgets.statements.lines import Amounts, Subject
from budgets.statements.models import IssuedLine, IssuedStatement
from budgets.statements.months import first_used_month, next_to_issue
from budgets.statements.reading import Statement, statement_of
from common import clock
from common.database import consistent_read, insert_rows, lock
from common.errors import Conflict, Question
from people.access import require_admin
from people.audit import audit
from people.models import User


def obstacle_to_issuing(month: Month) -> Conflict | None:
    if issued := IssuedStatement.objects.filter(first_day=month.first_day).first():
        return Conflict(f"{month} is already issued, as statement {issued.number}.", code="issued")
    if (due := next_to_issue()) and month.first_day < due.first_day:
        first = IssuedStatement.objects.earliest("first_day").month
        return Conflict(f"Statements began with {first}, so {month} is never issued.", code="out_of_order")
    if clock.now_s() < month.end_s:
        return Conflict(f"{month} runs until {month.last_day}. It can be issued once it is over.", code="not_over")
    if due and month != due:
        return Conflict(f"Statements are issued in order, and {due} comes first.", code="out_of_order")
    if not due and not ((used := first_used_month()) and used.first_day <= month.first_day):
        return Conflict(f"Nothing was used until the end of {month}, so statements cannot begin with it.")
    return None


def skipped_by(month: Month) -> Month | None:
    """The first month with usage, if issuing this one would leave it unbilled for good."""
    used = None if next_to_issue() else first_used_month()
    return used if used and used.first_day < month.first_day else None


def issue_statement(
    *, actor: User | None, month: Month, confirm: str | None = None, dry_run: bool = False, as_first: bool = False
) -> Statement:
    """With `confirm`, from a draft, it issues exactly that draft or nothing. A dry run returns the draft.

    Drafting is slow, and needs no lock: whatever changes before the draft is stored is a correction on the next one.
    """
    require_admin(actor, "issue a statement")
    with consistent_read():
        _require_issuable(month, as_first)
    draft = statement_of(month)
    if confirm not in (None, draft.confirm):
        message = "The draft has changed since you saw it, so nothing was issued. Look it over again."
        raise Conflict(message, field="confirm", code="stale_preview")
    return draft if dry_run else _store(actor, draft, as_first)


def _require_issuable(month: Month, as_first: bool) -> None:
    if obstacle := obstacle_to_issuing(month):
        raise obstacle
    if not as_first and (skipped := skipped_by(month)):
        question = f"Usage began in {skipped}. If {month} is issued first, the months before it never will be."
        raise Question(question, answer="as_first", label="Begin with this month", field="period", code="out_of_order")


@transaction.atomic
def _store(actor: User | None, draft: Statement, as_first: bool) -> Statement:
    lock("budgets")
    month = draft.month
    _require_issuable(month, as_first)
    issued = IssuedStatement.objects.create(
        number=IssuedStatement.objects.count() + 1, first_day=month.first_day, currency=settings.CURRENCY, actor=actor
    )
    rows = ((issued.pk, *line.subject, *line.amounts, line.path, line.award) for line in draft.lines)
    insert_rows(IssuedLine, ("statement_id", *Subject._fields, *Amounts._fields, "path", "reference"), rows)
    audit(actor, "issue statement", issued, lines=len(draft.lines), cents=draft.sums.total.cents)
    return replace(draft, issued=issued)
