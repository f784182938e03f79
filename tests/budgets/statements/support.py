from datetime import date
from decimal import Decimal

from budgets.periods import parse_period
from budgets.pricing import set_rate
from budgets.statements.issuing import issue_statement
from budgets.statements.lines import grouped
from budgets.statements.reading import statement_of


def price(amount, since="2026-01-01", model="A100", weight=1):
    terms = {"weight": Decimal(weight), "price": amount and Decimal(amount), "since": date.fromisoformat(since)}
    set_rate(actor=None, model=model, as_typed=True, **terms)


def issue(month, actor=None, **options):
    return issue_statement(actor=actor, month=parse_period(month), **options)


def read(month, user=None):
    return statement_of(parse_period(month), user)


def costs(month, by="project", user=None):
    return {group.name.rpartition("/")[2]: group.total.cost for group in grouped(read(month, user).lines, by)}
