"""The futures of a whole queue. benchmarks/start_estimates.py measures how often their ranges hold."""

from dataclasses import replace
from itertools import count

import pytest

from engine.advice.estimates import newcomer_start
from engine.advice.futures import foresee
from engine.advice.job_statistics import JobStatistics, PastJob
from engine.decide import decide
from engine.policy import Policy
from engine.tree import WhenSpent
from engine.units import DAY_S, HOUR_S
from tests.engine.advice.moments import foresight
from tests.engine.builders import NOW_S, grant, job, nodes, running, snapshot
from tests.engine.test_model_budgets import H100, HARDWARE, tree_of

LONG_AGO = job("past", submit_s=NOW_S - 20 * DAY_S)
THREE_HOURS = [PastJob(job=LONG_AGO, waited_s=0, ran_s=3 * HOUR_S, is_over=True)] * 300
QUEUE = snapshot(nodes(1), running("a", "alder"), *(job(f"w{n}", gpus=8) for n in range(3)))


def hours(at_s):
    return pytest.approx((at_s - NOW_S) / HOUR_S, abs=0.3)


def test_one_run_gives_every_jobs_start_and_that_of_a_job_not_yet_submitted():
    seen = foresight(QUEUE, Policy(), JobStatistics(THREE_HOURS, NOW_S))
    assert [hours(seen.starts[f"w{n}"].likely_s) for n in range(3)] == [2, 5, 8]
    assert hours(seen.ends["a"].likely_s) == 2
    behind_its_own, owed = (newcomer_start(seen.newcomers[name], 8, ()) for name in ("alder", "birch"))
    assert [hours(behind_its_own.likely_s), hours(owed.likely_s)] == [11, 2]
    assert newcomer_start(seen.newcomers["birch"], 9, ()) is None


def test_a_newcomer_starts_at_once_on_the_model_that_is_free():
    state = snapshot([*nodes(1, model="A"), *nodes(1, prefix="b", model="B")], running("a"))
    by_model = foresight(state, Policy(), JobStatistics(THREE_HOURS, NOW_S)).newcomers["alder"]
    assert [hours(newcomer_start(by_model, 5, models).likely_s) for models in (["a"], ["B"], [])] == [2, 0, 0]


def test_a_newcomer_gets_no_start_on_a_model_that_its_project_cannot_pay_for():
    tree = tree_of(grant("alder", 5_760, models=H100), when_spent=WhenSpent.STOP)
    state = snapshot(HARDWARE, running("a", "alder", on="h0"), job("w", gpus=8), tree=tree)
    by_model = foresight(state, Policy(), JobStatistics(THREE_HOURS, NOW_S)).newcomers["alder"]
    assert (hours(by_model["H100"][8].likely_s), by_model["A100"][8].earliest_s) == (5, None)


def test_futures_outlast_the_usage_window_where_a_project_has_no_totals_by_model():
    tree = [replace(node, by_model={}) for node in tree_of(grant("alder", 5_760, models=H100), grant("birch", 5_760))]
    state = snapshot(HARDWARE, running("a", "alder", on="h0"), job("w", gpus=8, models=("H100",)), tree=tree)
    assert (
        hours(foresight(state, Policy(usage_window_s=HOUR_S), JobStatistics(THREE_HOURS, NOW_S)).starts["w"].likely_s)
        == 2
    )


def test_a_job_has_a_start_though_people_like_its_owner_give_up():
    cancelled = [PastJob(job=LONG_AGO, waited_s=HOUR_S, ran_s=None, is_over=True)] * 300
    seen = foresight(QUEUE, Policy(), JobStatistics(THREE_HOURS + cancelled, NOW_S))
    assert hours(seen.starts["w2"].likely_s) == 2


def test_futures_that_run_out_of_time_say_how_far_they_came():
    steps, statistics = count(), JobStatistics(THREE_HOURS, NOW_S)
    seen = foresee(QUEUE, Policy(), decide(QUEUE, Policy()), statistics, lambda: next(steps) / 130)
    assert hours(seen.starts["w0"].likely_s) == 2
    assert seen.starts["w2"].earliest_s is None and seen.starts["w2"].horizon_s < NOW_S + 5 * HOUR_S


def test_a_newcomers_range_holds_a_start_that_comes_between_two_reviews():
    runs = [replace(past, ran_s=HOUR_S + 5 * 60) for past in THREE_HOURS]
    seen = foresight(snapshot(nodes(1), running("a", "alder")), Policy(), JobStatistics(runs, NOW_S))
    estimate = newcomer_start(seen.newcomers["birch"], 8, ())
    assert estimate.earliest_s <= seen.ends["a"].likely_s < estimate.latest_s
