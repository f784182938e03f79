"""Checkpoints save reading, and never change a figure."""

from collections import Counter
from contextlib import suppress
from datetime import date
from random import Random

import pytest
from django.db import transaction

from budgets import tallies
from budgets.checkpoints import keep_checkpoints
from budgets.models import Checkpoint
from budgets.paying import pay
from budgets.purses import purses_of, uses_of
from budgets.quarters import Quarter
from budgets.rollup import rebuild_usage
from budgets.sources import all_earmarks, payments
from common import clock
from common.errors import Refused
from tests.budgets.awards.support import Q3, award_for, books, set_rates, use
from tests.budgets.awards.test_any_order import a_step
from tests.builders import Q4, load_jobs
from upkeep.audit import find_faults


def assert_equal_to_paying_every_day():
    purses = purses_of(all_earmarks(), None, date.min, Q4.last_day)
    uses, drawn, charged_ms, in_q4 = uses_of(None, date.min, Q4.last_day), Counter(), Counter(), []
    for project_id, own in sorted(purses.items()):
        for purse, part, amount in pay(own, uses[project_id]):
            if purse:
                drawn[purse, Quarter.containing(part.day)] += amount
                charged_ms[purse, Quarter.containing(part.day)] += part.charged_ms
                in_q4 += [(part.day, purse.earmark_id, part.charged_ms, amount)] * (part.day > Q3.last_day)
    quick = {(p, q): t for p, own in tallies.tallies(purses, Q4.last_day).items() for q, t in own.items()}
    assert Counter({key: tally.drawn for key, tally in quick.items()}) == drawn
    assert Counter({key: tally.charged_ms for key, tally in quick.items()}) == charged_ms
    paid = payments(Q4.first_day, Q4.last_day, earmarked_only=True)
    assert [(p.day, p.earmark.pk, p.charged_ms, p.drawn) for p in paid] == in_q4


@pytest.mark.parametrize("seed", range(10, 13))
def test_whatever_changes_after_a_checkpoint_the_sums_are_those_of_paying_every_day(lab, seed):
    set_rates()
    draw = Random(seed)
    for number in range(30):
        with suppress(Refused), transaction.atomic():
            a_step(draw, lab, number)
        assert_equal_to_paying_every_day()
        if draw.random() < 0.7:
            keep_checkpoints()
    assert any(drawn for row in Checkpoint.objects.all() for drawn, _ in row.sums)


@pytest.fixture
def funded(lab):
    set_rates()
    award_for(lab.alder, "G-1", "2026-07-01", "2026-12-31", 184, models=["A100"])
    use("alder", "2026-08-01", 30)
    use("alder", "2026-10-02", 10)
    keep_checkpoints()
    return lab.alder


def test_only_the_days_after_the_checkpoint_are_read_and_todays_usage_leaves_it(funded, monkeypatch):
    first_days = []
    monkeypatch.setattr(tallies, "uses_of", lambda *asked: first_days.append(asked[1]) or uses_of(*asked))
    use("alder", clock.today(), 5)
    assert books(funded)["G-1, A100 only"] == (154, 15)
    assert set(first_days) == {clock.today()}


def test_usage_that_changes_only_its_model_is_paid_again(funded):
    header, times = "job,account,gpus,model,submit,start,end", "2026-10-03T00:00Z,2026-10-03T00:00Z,2026-10-03T01:00Z"
    load_jobs(f"swapped,alder,5,A100,{times}", header=header)
    keep_checkpoints()
    assert books(funded)["G-1, A100 only"] == (154, 15)
    load_jobs(f"swapped,alder,5,V100,{times}", header=header)  # It has the same weight.
    assert books(funded)["G-1, A100 only"] == (154, 10)


def test_the_audit_finds_a_wrong_checkpoint_and_a_rebuild_mends_it(funded):
    Checkpoint.objects.filter(period="2026Q4").update(sums=[[1, 1]])
    assert find_faults()["Summaries equal the daily usage"] == [
        f"The checkpoint of project {funded.pk} in 2026Q4 is off. Run rebuild_usage."
    ]
    rebuild_usage()
    assert not any(find_faults().values())
