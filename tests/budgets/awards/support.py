from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import count

from budgets.awards.funding import fund_project
from budgets.awards.terms import Terms, save_award
from budgets.balances import balance_of
from budgets.pricing import set_rate
from budgets.quarters import Quarter
from tests.builders import HOUR, Q4, load_jobs

Q3, Q1 = Quarter(2026, 3), Quarter(2027, 1)
_job_ids = count(1)


def set_rates(h100_price=5, a100_price=1):
    """An H100 weighs 2.5, and its GPU-hour costs 2. An A100 weighs 1, and its GPU-hour costs 1."""
    for model, weight, price in (("H100", "2.5", h100_price), ("A100", "1", a100_price)):
        terms = {"weight": Decimal(weight), "price": None if price is None else Decimal(price)}
        set_rate(actor=None, model=model, since=date(2026, 1, 1), as_typed=True, **terms)


def award_for(project, reference, first, last, gpu_hours=None, *, money=None, models=(), split=None):
    terms = Terms(
        reference=reference,
        funder="A foundation",
        first_day=date.fromisoformat(first),
        last_day=date.fromisoformat(last),
        gpu_seconds=None if money else gpu_hours * HOUR,
        money=Decimal(money) if money else None,
    )
    award = save_award(actor=None, terms=terms, models=models)
    fund_project(actor=None, award=award, project=project, gpu_seconds=award.gpu_seconds, models=models, split=split)
    return award


def use(account, day, card_hours, model="A100"):
    """That many cards, for the first hour of the day."""
    start = datetime.fromisoformat(f"{day}T00:00Z")
    row = f"{next(_job_ids)},{account},{card_hours},{model},{start},{start},{start + timedelta(hours=1)}"
    load_jobs(row, header="job,account,gpus,model,submit,start,end")


def books(project, quarter=Q4):
    """The GPU-hours that each source has and has paid."""
    balance = balance_of(project, quarter)
    found = {str(source.earmark): (source.amount, source.used) for source in balance.sources}
    found["ordinary"] = (balance.ordinary_held, balance.ordinary_used)
    return {name: tuple(round(value / HOUR, 2) for value in pair) for name, pair in found.items()}
