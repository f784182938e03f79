from collections import Counter
from dataclasses import replace

import pytest

from engine.capacity.changes import Action, Change, Named, changed
from engine.capacity.growth import grown
from engine.capacity.trials import Baseline, run_trial
from engine.cluster import Node, Request
from engine.jobs import Job, JobClass
from engine.policy import Policy, PolicyName
from engine.simulation.figures import figures
from engine.simulation.scenario import TraceJob
from engine.simulation.simulate import simulate
from engine.units import CARD, DAY_S, HOUR_S
from tests.engine.labs import Team, lab
from tests.engine.referee import QUARTER_START_S as START_S
from tests.engine.referee import quarter

SPEEDS = {"k80": 0.5, "v100": 1, "h100": 4}
WEIGHTS = {"h100": 4_000}


def job(name, hours, at_h=0, cards=8, project="a", kind=JobClass.TRAINING, speed=1, **request):
    request = Request(parts=cards * CARD, **request)
    found = Job(id=name, project_id=project, request=request, submit_s=START_S + round(at_h * HOUR_S), job_class=kind)
    return TraceJob(job=found, duration_s=round(hours * HOUR_S), speed=speed)


def site(*jobs, nodes=("v100",), pools=None, days=2):
    cards = [Node(id=f"n{n}", cards=8, model=model, pool=pools[n] if pools else "") for n, model in enumerate(nodes)]
    scenario = quarter(cards, jobs, {"Lab/a": 10_000, "Lab/b": 10_000}, START_S + days * DAY_S)
    return replace(scenario, speeds=SPEEDS, weights=WEIGHTS)


def change(action, cards, model, after_h=0, **options):
    return Change(action=Action(action), cards=cards, model=model, after_s=after_h * HOUR_S, **options)


def trial(scenario, *changes, named=Named.FASTER, policy=PolicyName.FAIRSHARE):
    return run_trial(Baseline(scenario=scenario, policy=Policy(name=policy), named=named), changes)


def runs(scenario, *changes, named=Named.FASTER):
    """By job: the model, and the hours of the start and the end."""
    scenario = changed(scenario, changes, named)
    models = {node.id: node.model for node in scenario.nodes}
    return {
        run.job_id: (models[run.spots[0].node_id], (run.start_s - START_S) / HOUR_S, (run.end_s - START_S) / HOUR_S)
        for run in simulate(scenario, Policy()).runs
    }


@pytest.fixture(scope="module")
def crowded():
    """Six days of jobs that name the V100s, and ask for eight times what there is."""
    teams = [Team(f"Lab/P/t{n}", 1, demand=8, median_s=2 * HOUR_S, active_days=(0, 6)) for n in range(3)]
    scenario = lab(1, 16, teams)
    jobs = [
        replace(t, speed=1, job=replace(t.job, request=replace(t.job.request, models=("v100",)))) for t in scenario.jobs
    ]
    nodes = tuple(replace(node, model="v100") for node in scenario.nodes)
    return replace(scenario, nodes=nodes, jobs=tuple(jobs), speeds=SPEEDS, weights=WEIGHTS, until_s=START_S + 6 * DAY_S)


def test_faster_cards_finish_more_than_as_many_slower_ones(crowded):
    today, v100, h100 = trial(crowded), *(trial(crowded, change("buy", 16, model)) for model in ("v100", "h100"))
    assert today.completed_jobs < v100.completed_jobs < h100.completed_jobs
    assert today.waits.p90_s > v100.waits.p90_s > h100.waits.p90_s
    assert 3 < (h100.work - today.work) / (v100.work - today.work) < 4.5


@pytest.mark.parametrize("policy", [name for name in PolicyName if name != PolicyName.PLANNER])
def test_rented_nodes_take_no_job_before_its_time_and_no_more_than_they_have(crowded, policy):
    scenario = changed(crowded, [change("rent", 16, "h100", after_h=3)], Named.FASTER)
    submitted = {trace.job.id: trace.job.submit_s for trace in scenario.jobs}
    replay = simulate(scenario, Policy(name=policy))
    rented = [run for run in replay.runs if {spot.node_id for spot in run.spots} & scenario.rental.node_ids]
    assert min(run.start_s - submitted[run.job_id] for run in rented) >= 3 * HOUR_S
    for run in rented:
        held = sum(s.parts for other in rented if other.start_s <= run.start_s < other.end_s for s in other.spots)
        assert held <= 16 * CARD


def test_renting_works_beside_budgets_for_one_model(crowded):
    grants = (replace(crowded.grants[0], models=("v100",)), *crowded.grants[1:])
    earmarked = replace(crowded, grants=grants, until_s=START_S + 2 * DAY_S)
    earmarked = replace(earmarked, jobs=tuple(t for t in crowded.jobs if t.job.submit_s < earmarked.until_s))
    assert trial(earmarked, change("rent", 16, "h100", after_h=1)).work > 2 * trial(earmarked).work


def test_a_job_is_the_same_work_wherever_it_runs():
    scenario = site(job("1", 2, speed=4), days=1)
    assert runs(scenario) == {"1": ("v100", 0, 8)}
    swap = change("retire", 8, "v100"), change("buy", 8, "h100")
    assert runs(scenario, *swap) == {"1": ("h100", 0, 2)}
    assert trial(scenario).work == trial(scenario, *swap).work == 64


def test_a_session_lasts_as_long_on_any_card():
    scenario = site(job("1", 2, cards=1, kind=JobClass.INTERACTIVE))
    assert runs(scenario, change("retire", 8, "v100"), change("buy", 8, "h100")) == {"1": ("h100", 0, 2)}


@pytest.mark.parametrize("saves", [True, False])
def test_a_preempted_job_restarts_no_quicker_and_counts_its_work_once(saves):
    long, urgent = replace(job("1", 80), saves_when_preempted=saves), job("2", 4, at_h=1, project="b")
    scenario = site(long, urgent, nodes=["h100"], days=3)
    first, _, second = simulate(scenario, Policy()).runs
    kept_s = first.end_s - first.start_s if saves else 0
    assert second.end_s - second.start_s == 20 * HOUR_S - kept_s + scenario.restart_cost_s
    assert trial(scenario).work == pytest.approx(8 * 84)


@pytest.mark.parametrize("tie", [{"models": ("v100",)}, {"pools": ("old",)}], ids=["model", "partition"])
@pytest.mark.parametrize(
    ("named", "model", "is_used"),
    [
        (Named.FASTER, "h100", True),
        (Named.FASTER, "k80", False),
        (Named.ANY, "k80", True),
        (Named.SAME, "h100", False),
        (Named.SAME, "v100", True),
    ],
)
def test_a_tied_job_uses_only_the_new_cards_that_are_open_to_it(tie, named, model, is_used):
    """The H100s that are there today stand free, and no purchase opens them to it."""
    scenario = site(*(job(name, 4, **tie) for name in "123"), nodes=["v100", "h100"], pools=["old", "new"])
    at_once = [
        used for used, start_h, _ in runs(scenario, change("buy", 8, model), named=named).values() if not start_h
    ]
    assert sorted(at_once) == sorted(["v100", model] if is_used else ["v100"])


def test_a_run_can_span_old_and_bought_nodes_of_one_model():
    scenario = site(job("1", 4), job("2", 4, at_h=1, cards=16), nodes=["v100", "v100"])
    assert runs(scenario, change("buy", 8, "v100"))["2"] == ("v100", 1, 5)


def test_rent_is_paid_for_whole_nodes_and_hours_while_they_are_used():
    scenario = site(job("1", 40), job("2", 6, at_h=1, cards=2), job("3", 1, at_h=20, cards=1))
    rental = change("rent", 8, "h100", after_h=2)
    assert runs(scenario, rental) == {"1": ("v100", 0, 40), "2": ("h100", 3, 4.5), "3": ("h100", 22, 22.25)}
    assert trial(scenario, rental).rented_card_hours == 8 * (2 + 1)
    assert trial(site(job("1", 1), job("2", 1)), rental).rented_card_hours == 0


def test_jobs_that_lose_their_nodes_wait_to_the_end():
    scenario = site(job("1", 1, cards=1), job("2", 1, cards=16), nodes=["v100", "v100"])
    waits = trial(scenario, change("retire", 12, "v100")).waits
    assert (waits.jobs, waits.started, waits.p90_s) == (2, 0.5, 2 * DAY_S)


def test_people_who_give_up_do_not_shorten_the_waits():
    impatient = [replace(job(f"i{n}", 1, at_h=1), gives_up_at_s=START_S + 2 * HOUR_S) for n in range(20)]
    assert trial(site(job("1", 30), job("2", 1, at_h=1), *impatient), policy=PolicyName.FIFO).waits.p50_s == 29 * HOUR_S
    assert trial(site(job("1", 30), *impatient), policy=PolicyName.FIFO).waits.p90_s == 2 * DAY_S


def test_with_no_cancellation_the_waits_are_those_of_any_replay(crowded):
    alike = replace(crowded, jobs=tuple(t for t in crowded.jobs if t.job.job_class == JobClass.TRAINING))
    assert trial(alike).waits == figures(alike, simulate(alike, Policy())).waits_by_class["training"]


def test_budgets_follow_the_weighted_supply():
    scenario = site(job("1", 1))
    scenario = replace(scenario, grants=(scenario.grants[0], replace(scenario.grants[1], models=("v100",))))
    bigger = changed(scenario, [change("buy", 10, "h100", node_cards=4)], Named.FASTER)
    assert [node.cards for node in bigger.nodes] == [8, 4, 4, 2]
    assert [new.amount / old.amount for old, new in zip(scenario.grants, bigger.grants, strict=True)] == [6, 1]


@pytest.mark.parametrize("percent", [0, 30, 100, 250])
def test_growth_is_seeded_and_keeps_the_mix(crowded, percent):
    jobs = grown(crowded.jobs, percent, crowded.until_s)
    assert jobs == grown(crowded.jobs, percent, crowded.until_s)
    assert len({trace.job.id for trace in jobs}) == len(jobs)
    assert max(trace.job.submit_s for trace in jobs) < crowded.until_s
    before, after = (
        Counter((t.job.project_id, t.job.job_class, t.job.request) for t in each) for each in (crowded.jobs, jobs)
    )
    assert all(abs(after[kind] - count * (1 + percent / 100)) <= 1 for kind, count in before.items())
