"""Three old tricks, tried by one of four equal teams on a crowded cluster for a month."""

from dataclasses import replace
from functools import cache

import pytest

from engine.jobs import JobClass
from engine.policy import Policy, PolicyName
from engine.simulation.figures import figures
from engine.simulation.simulate import simulate
from engine.tree import TreeNode
from engine.units import CARD, DAY_S
from tests.engine.labs import Team, lab
from tests.engine.referee import QUARTER_START_S

UNTIL_S = QUARTER_START_S + 30 * DAY_S
TEAMS = [Team(f"Lab/{name}", 1, sizes=(1, 1, 1, 2, 4), active_days=(0, 30)) for name in ("gamer", "a", "b", "c")]
SEEDS = (1, 2)


def crowded(seed):
    return replace(lab(seed, 64, TEAMS), until_s=UNTIL_S)


def others_get(scenario, name=PolicyName.FAIRSHARE):
    teams = figures(scenario, simulate(scenario, Policy(name=name))).teams
    return sum(team.delivered for team in teams if not team.project_id.startswith("gamer"))


@cache
def honest(seed, name=PolicyName.FAIRSHARE):
    return others_get(crowded(seed), name)


def with_gamers_jobs(scenario, change):
    jobs = (replace(t, job=change(t.job)) if t.job.project_id == "gamer" else t for t in scenario.jobs)
    return replace(scenario, jobs=tuple(jobs))


@pytest.mark.parametrize("seed", SEEDS)
def test_raising_every_priority_gains_nothing(seed):
    loud = with_gamers_jobs(crowded(seed), lambda job: replace(job, priority=1_000))
    assert others_get(loud) == pytest.approx(honest(seed), rel=0.005)
    assert others_get(loud, PolicyName.PRIORITY) < 0.75 * honest(seed, PolicyName.PRIORITY)  # It used to work.


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("parent", ["gamer", "Lab"], ids=["under its own portfolio", "beside the others"])
def test_splitting_a_project_in_ten_gains_nothing(seed, parent):
    split = with_gamers_jobs(crowded(seed), lambda job: replace(job, project_id=f"gamer{int(job.id) % 10}"))
    whole = next(grant for grant in split.grants if grant.project_id == "gamer")
    split = replace(
        split,
        tree=(*split.tree, *(TreeNode(id=f"gamer{index}", parent_id=parent) for index in range(10))),
        grants=(
            *(grant for grant in split.grants if grant is not whole),
            *(replace(whole, project_id=f"gamer{index}", amount=whole.amount // 10) for index in range(10)),
        ),
    )
    assert others_get(split) > 0.99 * honest(seed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("job_class", [JobClass.TRAINING, JobClass.INTERACTIVE, JobClass.SERVING])
def test_parking_idle_jobs_gains_nothing(seed, job_class):
    scenario = replace(crowded(seed), approve_serving=False, enforce_limits=job_class == JobClass.INTERACTIVE)
    model = next(trace for trace in scenario.jobs if trace.job.project_id == "gamer")
    job = replace(model.job, request=replace(model.job.request, parts=CARD), submit_s=QUARTER_START_S)
    parked = [
        replace(
            model,
            job=replace(job, id=f"parked{index}", job_class=job_class, min_runtime_s=99 * DAY_S),
            duration_s=99 * DAY_S,
            idle_after_s=0,
        )
        for index in range(64)
    ]
    gamed = replace(scenario, jobs=(*parked, *scenario.jobs))
    assert others_get(gamed) > 0.99 * honest(seed)
