from datetime import date
from decimal import Decimal

import pytest

from budgets.imports.rows import read_budgets
from budgets.ledger import grant
from budgets.pricing import set_rate
from budgets.refunds import refund
from common.errors import Refused
from engine.tree import GPU_HOUR
from replays.inputs import scope as scope_module
from replays.inputs.budget_sets import funding_for
from replays.inputs.history import read_history
from replays.inputs.scope import Scope
from replays.models import Replay
from replays.sides import Budgets, Side
from scheduler_bridge.models import Cluster, Job
from tests.builders import HOUR, Q4, load_budgets, load_jobs, load_nodes, seconds, source
from tests.replays.conftest import FAIRSHARE, queued

ALDER, BIRCH = "Lab/Vision/alder", "Lab/Speech/birch"


def scope(first_day="2026-10-01", last_day="2026-10-23"):
    """By default, a fourth of the quarter's 92 days."""
    return Scope([Cluster.objects.get(name="main")], date.fromisoformat(first_day), date.fromisoformat(last_day))


def gpu_hours(side, within=None):
    found = {}
    for part in funding_for(side, within or scope())[0].grants:
        found[part.project_id] = round(found.get(part.project_id, 0) + part.amount / GPU_HOUR, 1)
    return found


def from_file(*rows):
    read = read_budgets(source("path,period,gpu_hours,account", *rows))
    return Side(budgets=Budgets.FILE, file_name="plan.csv", rows=tuple(read))


def test_part_of_a_quarter_gets_that_part_of_its_budgets(history):
    refund(actor=None, project=history.alder, quarter=Q4, gpu_seconds=400 * HOUR, reason="A node failed")
    assert gpu_hours(Side()) == {ALDER: 350, BIRCH: 250}  # A replay repeats the work that the refund paid for.


def test_a_burst_counts_for_the_part_of_its_window_that_is_replayed(history):
    window = date(2026, 10, 22), date(2026, 10, 25)
    grant(actor=None, source=None, target=history.alder, quarter=Q4, gpu_seconds=80 * HOUR, reason="x", window=window)
    assert gpu_hours(Side()) == {ALDER: 290, BIRCH: 250}


def test_a_budget_is_scaled_only_by_the_clusters_that_its_project_uses(history):
    load_nodes("m1,8,B200", cluster="other")
    load_nodes("k1,64,H100", cluster="unused")
    set_rate(actor=None, model="B200", since=date(2026, 1, 1), weight=Decimal(4))
    assert gpu_hours(Side()) == {ALDER: 250, BIRCH: 250}
    load_budgets("Other/cedar,2026Q4,1000")
    load_jobs(*(f"{name},{name},1,2026-11-01,2026-11-01,2026-11-02" for name in ("birch", "cedar")), cluster="other")
    assert gpu_hours(Side()) == {ALDER: 250, BIRCH: 50, "Other/cedar": 0}
    assert gpu_hours(Side(budgets=Budgets.EQUAL)) == {ALDER: 150, BIRCH: 150}


def test_other_sets_of_budgets(history):
    load_budgets(f"{ALDER},2026Q4,3000", f"{BIRCH},2026Q3,400")
    load_jobs("3,alder,1,2026-09-01,2026-09-01,2026-09-02", "4,birch,4,2026-09-01,2026-09-01,2026-09-02")
    assert gpu_hours(Side(budgets=Budgets.QUARTER, quarter="2026Q3")) == {BIRCH: 100}
    assert gpu_hours(Side(budgets=Budgets.EQUAL)) == {ALDER: 500, BIRCH: 500}
    assert gpu_hours(Side(budgets=Budgets.PAST_USE)) == {ALDER: 200, BIRCH: 800}


def test_with_no_past_the_replayed_days_stand_in_and_a_note_says_so(history):
    side, within = Side(budgets=Budgets.PAST_USE), scope(last_day="2026-10-05")
    assert list(gpu_hours(side, within)) == [ALDER]
    assert "show no use" in funding_for(side, within)[1][0]


def test_a_file_may_add_projects_and_take_accounts(history):
    side = Side.from_json(from_file("Lab/vision/ALDER,2025Q1,40,", "Lab/New/cedar,2025Q1,80,birch").to_json())
    funding, at_s = funding_for(side, scope())[0], seconds("2026-10-02T00:00Z")
    assert gpu_hours(side) == {ALDER: 10, "Lab/New/cedar": 20}
    assert [funding.project_at(account, at_s) for account in ("alder", "birch")] == [ALDER, "Lab/New/cedar"]


def test_earlier_jobs_arrive_on_the_first_day_with_the_work_they_had_left(history):
    load_jobs("3,alder,1,2026-10-01,2026-10-01,2026-10-09", "4,birch,2,2026-11-09,2026-11-09,")
    trace, carried_over, _ = read_history(scope("2026-10-09", "2027-01-01"))
    start_s = seconds("2026-10-09T00:00Z")
    assert [(t.job.project_id, t.job.submit_s - start_s, t.duration_s / HOUR) for t in trace.jobs] == [
        ("alder", 0, 48),
        ("birch", 0, 240),
        ("birch", 31 * 24 * HOUR, 36),  # Still running.
    ]
    assert (carried_over, trace.until_s) == (2, seconds("2026-11-10T12:00Z"))


def test_a_job_that_never_started_runs_as_long_as_its_like_but_no_longer_than_it_waited(history):
    load_jobs("3,alder,1,2026-10-02,2026-10-02,2026-10-03", "4,alder,1,2026-10-03,,", "5,alder,2,2026-10-04,,")
    load_jobs("6,alder,1,2026-10-05,,2026-10-05T02:00Z,cancelled", header="job,account,gpus,submit,start,end,state")
    load_jobs("7,alder,1,2026-10-06,,", "8,alder,1,2026-10-07,,")
    Job.objects.filter(job_id="7").update(needs={"held": True})
    Job.objects.filter(job_id="8").update(needs={"copies": 2})
    trace = read_history(scope()).trace
    jobs = trace.assigned(lambda account, at_s: account, 50)[3:]
    assert [t.duration_s / HOUR for t in jobs] == [24, (240 + 24) / 2, 2, 24, 24]
    assert [t.gives_up_at_s for t in jobs] == [None, None, seconds("2026-10-05T02:00Z"), None, None]
    assert trace.left_out == {"held": 1}


def test_the_stated_share_of_jobs_checkpoints(history):
    load_jobs(*(f"{number},alder,1,2026-10-02,2026-10-02,2026-10-03" for number in range(3, 101)))
    trace = read_history(scope()).trace
    for percent in (0, 30, 100):
        saving = [t for t in trace.assigned(lambda account, at_s: account, percent) if t.saves_when_preempted]
        assert len(saving) == pytest.approx(percent, rel=0.05)


REFUSALS = {
    "the same sides": ({"a": FAIRSHARE}, "Both sides are the same"),
    "no cluster": ({"clusters": []}, "at least one cluster"),
    "no nodes": ({"clusters": ["main", "bare"]}, "bare has no nodes.*import_nodes FILE --cluster bare"),
    "no jobs": ({"first_day": "2026-11-01", "last_day": "2026-11-02"}, "No job ran on main.*import_jobs"),
    "no budgets": ({"a": Side(budgets=Budgets.QUARTER, quarter="2020Q1")}, "No project has a budget in 2020Q1"),
    "days swapped": ({"last_day": "2026-09-01"}, "before the first"),
    "the future": ({"first_day": "2027-01-01", "last_day": "2027-01-02"}, "to today"),
    "too many days": ({"first_day": "2025-01-01"}, "at most 366 days"),
}


@pytest.mark.parametrize(("options", "message"), REFUSALS.values(), ids=list(REFUSALS))
def test_a_replay_that_cannot_work_is_refused_at_once(history, options, message):
    Cluster.objects.create(name="bare")
    with pytest.raises(Refused, match=message):
        queued(**options)
    assert not Replay.objects.exists()


def test_a_file_cannot_fund_a_portfolio(history):
    with pytest.raises(Refused, match=r"row 2, column path.*is a portfolio"):
        queued(a=from_file("Lab/Vision,2026Q4,5,"))


def test_too_many_jobs_are_refused(history, monkeypatch):
    monkeypatch.setattr(scope_module, "MAX_JOBS", 2)
    queued()
    monkeypatch.setattr(scope_module, "MAX_JOBS", 1)
    with pytest.raises(Refused, match="over the limit of 1 jobs"):
        queued()
