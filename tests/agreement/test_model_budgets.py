"""Budgets for certain models and days, put to each part that answers them."""

import json

import pytest

from budgets.balances import balance_of
from budgets.imports.rows import read_budgets
from budgets.ledger import grant
from budgets.rates import RateCard
from common import clock
from engine.tree import GPU_HOUR
from engine.units import CARD
from people.models import User
from replays.inputs.funding import Funding
from replays.sides import Budgets, Side
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.state.snapshots import build_snapshot
from scheduler_bridge.state.standing import budget_tree, past_budget_tree
from tests.agreement.answers import by_a_replay, by_the_cockpit, by_the_loop, by_the_report, close_to
from tests.budgets.awards.support import award_for, set_rates, use
from tests.builders import HOUR, Q4, load_budgets, load_jobs, load_nodes, node, source
from tests.scheduler_bridge.control.simulated import run_for, simulated_cluster, submit

ALDER, BIRCH = "Lab/alder", "Lab/birch"


@pytest.fixture
def teams(db):
    load_budgets(f"{ALDER},2026Q4,0", f"{BIRCH},2026Q4,0")
    set_rates()
    User.objects.create(username="operator", is_operator=True)
    return node(ALDER), node(BIRCH)


def fund(project, gpu_hours, *models):
    grant(
        actor=None, source=None, target=project, quarter=Q4, gpu_seconds=gpu_hours * HOUR, reason="Test", models=models
    )


def test_the_loop_the_pages_and_a_replay_agree_on_what_is_owed_of_each_model(teams, site_clock):
    alder, birch = teams
    for project, gpu_hours, model in [
        (alder, 7500, "H100"),
        (alder, 1000, "A100"),
        (birch, 2500, "H100"),
        (birch, 3000, "A100"),
    ]:
        fund(project, gpu_hours, model)
    site_clock.set("2026-12-31T12:00Z")
    cluster = simulated_cluster(models=("H100", "A100"))
    run_cycle(cluster)
    site_clock.advance(HOUR)
    for account, model in [("alder", "H100"), ("birch", "A100")]:
        submit(cluster, account, gpus=8, hours=2, models=[model])
    run_cycle(cluster)
    run_for(cluster, site_clock, 3 * HOUR, step=HOUR)
    # Each is owed three quarters of the model that it asked for, and nothing of the other.
    right = {(ALDER, "owed"): 6 * 2.5 * 2, (BIRCH, "owed"): 6 * 2, (ALDER, "delivered"): 40, (BIRCH, "delivered"): 16}
    counted = {each.id: each for each in build_snapshot(cluster).tree}[str(alder.pk)]
    assert counted.by_model["h100"] == (40 * GPU_HOUR, counted.owed, counted.delivered)
    assert by_the_loop("owed", "delivered") == close_to(right)
    site_clock.set("2027-01-01T00:00Z")
    for answer in (by_the_report, by_the_cockpit, by_a_replay):
        assert answer("owed", "delivered") == close_to(right)


def test_no_more_of_a_model_is_owed_than_its_budget_and_a_partition_says_which_model(teams, site_clock):
    alder, birch = teams
    for project, gpu_hours, model in [(alder, 50, "H100"), (alder, 5000, "A100"), (birch, 5000, "A100")]:
        fund(project, gpu_hours, model)
    site_clock.set("2027-01-01T00:00Z")
    load_nodes("h,8,H100,fast", "a,8,A100,slow", header="node,gpus,model,partition")
    load_jobs(
        *(
            f"{n},alder,8,fast,h,2026-12-31T00:00Z,2026-12-31T{start:02}:00Z,2026-12-31T{start + 5:02}:00Z"
            for n, start in enumerate((0, 5))
        ),
        header="job,account,gpus,partition,nodes,submit,start,end",
    )
    right = {(ALDER, "owed"): 50, (BIRCH, "owed"): 0}
    assert by_the_report("owed") == by_the_cockpit("owed") == close_to(right)


@pytest.mark.parametrize("now", ["2026-10-20T12:00Z", "2026-11-20T12:00Z"])
def test_the_engine_may_spend_on_each_model_what_the_ledger_has_left(teams, site_clock, now):
    alder, _ = teams
    site_clock.set("2026-09-01T12:00Z")
    award_for(alder, "Short", "2026-09-01", "2026-10-31", 610)
    award_for(alder, "Late", "2026-11-01", "2027-03-31", 1510, models=["A100"])
    fund(alder, 100, "H100")
    fund(alder, 30)
    site_clock.set(now)
    use("alder", "2026-10-10", 60, "H100")
    use("alder", "2026-10-20", 70, "A100")
    balance = balance_of(alder, Q4)
    assert any(source.kept for source in balance.sources) or now > "2026-11"
    for read in (budget_tree, past_budget_tree):
        [seen] = [each for each in read(site_clock.now_s, HOUR, RateCard()) if each.id == str(alder.pk)]
        for model in ("h100", "a100", "t4"):
            assert seen.balance_on(model) == balance.left_for(model) * CARD


def test_a_file_of_awards_for_a_replay_keeps_its_models_and_days_when_stored(teams):
    header = "path,gpu_hours,model,award,funder,first_day,last_day"
    rows = read_budgets(source(header, f"{ALDER},610,H100,G-1,A foundation,2026-11-01,2026-12-15"))
    side = Side.from_json(json.loads(json.dumps(Side(budgets=Budgets.FILE, rows=tuple(rows)).to_json())))
    funding = Funding()
    funding.add_rows(side.rows, "budgets.csv")
    [found] = funding.grants
    days = [str(clock.moment(at_s).date()) for at_s in (found.starts_at_s, found.ends_at_s - 1)]
    assert (found.amount, found.models, found.lapses) == (610 * GPU_HOUR, ("h100",), True)
    assert days == ["2026-11-01", "2026-12-15"]


def test_a_requeued_job_that_named_no_model_moves_to_the_one_that_its_project_can_pay_for(teams, site_clock):
    alder, birch = teams
    fund(alder, 1000, "H100")
    fund(birch, 1000, "A100")
    cluster = simulated_cluster(models=("H100", "A100"))
    submit(cluster, "alder", hours=1)
    second = submit(cluster, "alder")
    run_for(cluster, site_clock, 600, step=300)
    submit(cluster, "birch")
    run_for(cluster, site_clock, 2 * HOUR)
    runs = cluster.jobs.get(job_id=second).runs.order_by("start_s")
    assert [(run.model_names, run.is_funded) for run in runs] == [("A100", False), ("H100", True)]
