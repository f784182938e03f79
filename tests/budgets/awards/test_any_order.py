"""Whatever is funded, used, closed, repriced or merged, and in whatever order, each hour has one rightful source."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest
from django.db import transaction
from django.db.models import Sum
from hypothesis import given
from hypothesis import strategies as st

from budgets import ledger
from budgets.archiving import merge_projects
from budgets.awards.funding import fund_project
from budgets.awards.terms import save_award, terms_of
from budgets.balances import balances
from budgets.checkpoints import keep_checkpoints
from budgets.closing import close_period
from budgets.frozen import closed_quarters
from budgets.models import Award, DailyUsage, GpuModel, Line
from budgets.paying import Deposit, Purse, Use, pay
from budgets.preview.table import Holdings
from budgets.pricing import set_rate
from budgets.quarters import Quarter
from budgets.sources import payments
from common.errors import Refused
from tests.budgets.awards.support import Q3, award_for, set_rates, use
from tests.builders import HOUR, Q4
from upkeep.audit import find_faults

Q2, START = Quarter(2026, 2), date(2026, 4, 1)
MODEL_SETS = ((), (), ("h100",), ("a100",), ("a100", "h100"))

days = st.integers(0, 9).map(lambda offset: START + timedelta(offset))
deposits = st.lists(
    st.builds(Deposit, days, st.integers(-5, 20), st.none() | st.integers(0, 3)), min_size=1, max_size=3
)
purses = st.builds(
    Purse,
    st.integers(0, 9),
    deposits,
    last_day=days,
    model_keys=st.sampled_from(MODEL_SETS),
    price_milli=st.none() | st.integers(1, 10**7),
)
amounts = st.integers(0, 20_000)
uses = st.builds(Use, days, st.sampled_from(["a100", "h100"]), st.just(""), amounts, amounts, st.none() | amounts)


@given(st.lists(purses, max_size=4), st.lists(uses, max_size=8, unique_by=lambda use: use[:3]))
def test_the_rule_cuts_each_use_exactly_and_keeps_every_purse_to_its_limits(held, used):
    paid = list(pay(held, used))
    assert paid == list(pay(held, reversed(used)))
    for whole in used:
        parts = [part for _, part, _ in paid if part[:3] == whole[:3]]
        assert [sum(part[at] or 0 for part in parts) for at in (3, 4, 5)] == [figure or 0 for figure in whole[3:]]
    for purse in held:
        own = [payment for payment in paid if payment.purse is purse]
        for payment in own:
            assert payment.use.day <= purse.last_day and payment.use.model_key in (purse.model_keys or ["a100", "h100"])
            drawn = sum(other.drawn for other in own if other.use.day <= payment.use.day)
            for until in (payment.use.day, date.max):
                gpu_seconds = sum(deposit.gpu_seconds for deposit in purse.deposits if deposit.day <= until)
                assert drawn * HOUR <= gpu_seconds * (purse.price_milli or 1000 * HOUR)


def a_step(draw, lab, number):
    project, other = draw.sample([lab.alder, lab.birch], 2)
    first, last = sorted(START + timedelta(draw.randrange(220)) for _ in range(2))
    quarter, models, amount = draw.choice([Q2, Q3, Q4]), draw.choice(MODEL_SETS), draw.randrange(1, 200)
    award = draw.choice(list(Award.objects.all()) or [None])
    move = {"actor": None, "quarter": quarter, "gpu_seconds": amount * HOUR // 4, "reason": "-", "models": models}
    kind = (
        "award"
        if number < 3
        else draw.choice([*["use"] * 6, "award", "grant", "transfer", "fund", "amend", "close", "rate"])
    )
    if kind == "use":
        use(project.name, first, draw.randrange(1, 60), draw.choice(["A100", "H100"]))
    elif kind == "award":
        terms = {"money": draw.choice([None, amount]), "models": models, "split": draw.choice([None, 1, 3])}
        award_for(project, f"G{number}", str(first - timedelta(40)), str(last + timedelta(40)), amount, **terms)
    elif kind == "grant":
        ledger.grant(source=None, target=project, **move)
    elif kind == "transfer":
        ledger.transfer(source=project, target=other, **move)
    elif kind == "fund":
        fund_project(actor=None, award=award, project=project, gpu_seconds=amount * HOUR // 9, models=models)
    elif kind == "amend":
        save_award(actor=None, award=award, terms=replace(terms_of(award), last_day=last))
    elif kind == "close":
        close_period(actor=None, quarter=draw.choice([Q2, Q3]), carry_over_percent=draw.choice([0, 50]))
    else:
        set_rate(actor=None, model="H100", since=first, weight=Decimal(draw.randrange(1, 5)), price=Decimal(amount) / 7)
    if number == 22:
        merge_projects(actor=None, project=project, into=other)


def figures(quarter):
    return {key: (b.budget, b.used, b.remaining, b.spare) for key, b in balances(quarter).items()}


@pytest.mark.parametrize("seed", range(3))
def test_no_award_is_misspent_and_every_hour_has_one_source_whatever_arrives_late(lab, seed):
    set_rates()
    draw, frozen = Random(seed), {}
    for number in range(30):
        with suppress(Refused), transaction.atomic():
            a_step(draw, lab, number)
        if number % 2:
            keep_checkpoints()
        if number == 14 and Q2 not in closed_quarters():
            close_period(actor=None, quarter=Q2)
        for quarter in closed_quarters():
            assert frozen.setdefault(quarter, figures(quarter)) == figures(quarter)

    paid, keys = payments(START, Q4.last_day), dict(GpuModel.objects.values_list("pk", "key"))
    columns = ("part_seconds", "charged_ms", "cost_milli")
    stored = DailyUsage.objects.values_list("day", "project", "model").annotate(*map(Sum, columns))
    for *where, part_seconds, charged_ms, cost_milli in stored:
        parts = [p for p in paid if [p.day, p.project_id, p.model_id] == where]
        assert [sum(getattr(p, name) for p in parts) for name in columns] == [part_seconds, charged_ms, cost_milli]
    assert any(payment.award for payment in paid)
    for award in Award.objects.all():
        own = [payment for payment in paid if payment.award == award]
        assert all(award.first_day <= p.day <= award.last_day for p in own)
        assert all(keys[p.model_id] in (p.earmark.model_keys or keys.values()) for p in own)
        if award.money_milli:
            assert sum(p.cost_milli for p in own) <= award.money_milli
        else:
            assert sum(p.charged_ms for p in own) <= award.gpu_seconds * 1000

    # What no earmark paid for was charged to ordinary time once: in its own quarter, or by a late adjustment.
    in_quarters = sum(b.ordinary_used for quarter in (Q2, Q3, Q4) for b in balances(quarter).values())
    late = Line.objects.ordinary().filter(node=None, entry__reason__endswith="which is closed")
    charged = in_quarters + late.aggregate(total=Sum("gpu_seconds", default=0))["total"]
    assert charged == pytest.approx(sum(p.charged_ms for p in paid if not p.earmark) / 1000, abs=6)
    held = Counter({(str(q), key): b.held for q in (Q2, Q3, Q4) for key, b in balances(q).items()})
    assert +held == +Counter({key: amount for key, amount in Holdings.read().held.items() if key in held})
    assert not any(find_faults().values())
