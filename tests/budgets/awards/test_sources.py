from dataclasses import replace
from datetime import date

import pytest

from budgets import ledger
from budgets.accounts import assign_account
from budgets.archiving import archive_node, merge_projects
from budgets.awards.funding import fund_project
from budgets.awards.terms import Terms, allotted, save_award
from budgets.balances import balance_of
from budgets.closing import close_period
from budgets.preview.table import Holdings
from budgets.sources import payments
from common.errors import NotAllowed, Refused
from tests.budgets.awards.support import Q1, Q3, award_for, books, set_rates, use
from tests.builders import HOUR, Q4


@pytest.fixture(autouse=True)
def rates(lab):
    set_rates()


def grant(target, gpu_hours, *models, quarter=Q4, source=None):
    amount = gpu_hours * HOUR
    ledger.grant(
        actor=None, source=source, target=target, quarter=quarter, gpu_seconds=amount, reason="-", models=models
    )


def test_time_for_a_model_is_spent_only_there_and_the_rest_overdraws_the_ordinary_budget(lab):
    grant(lab.alder, 500, "H100")
    use("alder", "2026-10-05", 100, "H100")
    use("alder", "2026-10-06", 1200)
    assert books(lab.alder) == {"H100 only": (500, 250), "ordinary": (1000, 1200)}
    balance = balance_of(lab.alder, Q4)
    assert (balance.left_for("H100"), balance.left_for("a100")) == (250 * HOUR, 0)


def test_an_award_is_spread_by_days_and_keeps_what_a_quarter_leaves(lab):
    award_for(lab.alder, "G-1", "2026-07-01", "2027-12-31", 5490)  # Ten a day.
    use("alder", "2026-06-30", 7)
    use("alder", "2026-08-01", 20)
    assert books(lab.alder, Q3) == {"G-1": (920, 20), "ordinary": (0, 0)}
    assert books(lab.alder) == {"G-1": (1820, 0), "ordinary": (1000, 0)}
    assert books(lab.alder, Q1)["G-1"] == (900, 0)
    assert Holdings.read().held["2026Q4", lab.alder.pk] == balance_of(lab.alder, Q4).budget == 2820 * HOUR


def test_the_soonest_to_end_pays_first_and_then_lapses(lab):
    award_for(lab.alder, "Long", "2026-10-01", "2026-12-31", 300)
    award_for(lab.alder, "Short", "2026-10-01", "2026-10-31", 100)
    use("alder", "2026-10-31", 60)
    use("alder", "2026-11-01", 50)
    assert books(lab.alder) == {"Short": (100, 60), "Long": (300, 50), "ordinary": (1000, 0)}
    assert balance_of(lab.alder, Q4).remaining == 1250 * HOUR


def test_a_split_shares_each_hour_until_one_side_is_spent(lab):
    award_for(lab.alder, "A", "2026-10-01", "2026-12-31", 90, split=60)
    award_for(lab.alder, "B", "2026-10-01", "2026-12-31", 500, split=40)
    use("alder", "2026-10-01", 100)
    assert books(lab.alder) == {"A": (90, 60), "B": (500, 40), "ordinary": (1000, 0)}
    use("alder", "2026-10-02", 100)
    assert books(lab.alder) == {"A": (90, 90), "B": (500, 110), "ordinary": (1000, 0)}


def test_money_pays_the_rate_cards_prices(lab):
    award = award_for(lab.alder, "M", "2026-10-01", "2026-12-31", money="1000")
    assert award.gpu_seconds == 500 * HOUR  # At the H100's price, which is the dearer.
    use("alder", "2026-10-01", 600)
    assert balance_of(lab.alder, Q4).remaining == (1000 + 200) * HOUR
    use("alder", "2026-10-02", 100, "H100")
    paid = [(p.award, p.cost_milli) for p in payments(Q4.first_day, Q4.last_day)]
    assert paid == [(award, 600_000), (award, 400_000), (None, 100_000)]


def test_earmarked_time_cannot_be_moved_as_ordinary_time(lab):
    award_for(lab.alder, "G-1", "2026-10-01", "2026-12-31", 300)
    grant(lab.alder, 500, "H100")
    move = {"actor": lab.owner, "source": lab.alder, "target": lab.birch, "quarter": Q4, "reason": "-"}
    with pytest.raises(ledger.InsufficientBudget):
        ledger.transfer(gpu_seconds=1001 * HOUR, **move)
    ledger.transfer(gpu_seconds=200 * HOUR, models=["h100"], **move)
    assert books(lab.birch) == {"H100 only": (200, 0), "ordinary": (1000, 0)}


def test_a_portfolio_cannot_promise_a_model_out_of_ordinary_time(lab):
    grant(lab.vision, 500)
    with pytest.raises(ledger.InsufficientBudget, match="H100 only"):
        grant(lab.alder, 100, "H100", source=lab.vision)
    with pytest.raises(Refused, match="not a GPU model of this site"):
        grant(lab.alder, 100, "H1000")


def test_closing_carries_a_models_time_for_that_model_and_no_award_twice(lab):
    award_for(lab.alder, "G-1", "2026-07-01", "2026-12-31", 200)
    grant(lab.alder, 500, "H100", quarter=Q3)
    grant(lab.alder, 80, quarter=Q3)
    close_period(actor=None, quarter=Q3, carry_over_percent=50)
    assert books(lab.alder) == {"H100 only": (250, 0), "G-1": (200, 0), "ordinary": (1040, 0)}


def test_late_usage_leaves_a_closed_quarter_and_is_paid_once(lab):
    award_for(lab.alder, "G-1", "2026-07-01", "2026-12-31", 200)
    use("alder", "2026-08-01", 30)
    close_period(actor=None, quarter=Q3)
    use("alder", "2026-08-02", 90)
    assert books(lab.alder, Q3) == {"G-1": (100, 30), "ordinary": (0, 0)}
    assert books(lab.alder) == {"G-1": (100, 0), "ordinary": (980, 0)}


def test_archiving_returns_an_awards_time_to_the_award(lab):
    award = award_for(lab.alder, "G-1", "2026-07-01", "2027-03-31", 2740)
    grant(lab.alder, 500, "H100")
    use("alder", "2026-10-05", 40)
    archive_node(actor=None, node=lab.alder)
    assert allotted(award) == 40 * HOUR
    assert books(lab.vision) == {"H100 only": (500, 0), "ordinary": (1000, 0)}


def test_time_that_a_merge_passed_on_is_not_spent_again_by_late_usage(lab):
    award_for(lab.alder, "G-1", "2026-07-01", "2026-12-31", 200)
    merge_projects(actor=None, project=lab.alder, into=lab.birch)
    use("birch", "2026-11-10", 200)
    use("alder", "2026-08-01", 50)
    assert books(lab.birch)["G-1"] == (200, 200)
    assert books(lab.alder, Q3)["ordinary"] == (0, 50)


def test_new_days_move_time_into_them_and_no_amount_falls_below_what_projects_have(lab):
    award = award_for(lab.alder, "G-1", "2026-10-01", "2027-03-31", 1820)
    terms = Terms(reference="G-1", first_day=Q4.first_day, last_day=date(2026, 12, 1), gpu_seconds=1820 * HOUR)
    save_award(actor=None, award=award, terms=terms)
    assert books(lab.alder)["G-1"] == (1820, 0)
    with pytest.raises(Refused, match="its projects would have 1,820"):
        save_award(actor=None, award=award, terms=replace(terms, gpu_seconds=HOUR))
    with pytest.raises(Refused, match="its projects would have 1,821"):
        fund_project(actor=None, award=award, project=lab.birch, gpu_seconds=HOUR)
    with pytest.raises(NotAllowed):
        fund_project(actor=lab.owner, award=award, project=lab.alder, gpu_seconds=0)


def test_an_owner_cannot_free_ordinary_time_by_moving_its_usage_to_time_for_another_model(lab):
    grant(lab.birch, 5000, "H100")
    use("birch", "2026-10-05", 1000)
    use("alder", "2026-10-05", 400)
    with pytest.raises(Refused, match="400 GPU-hours short"):
        assign_account(actor=lab.owner, account="alder", project=lab.birch, since=Q4.first_day)
