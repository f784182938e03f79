"""Builds the demo in an empty database."""

import random

from django.db import transaction
from django.utils import timezone

from budgets.quarters import Quarter
from common import clock
from dashboards.summaries.keeping import summarize
from demo import billing, creating, planning
from demo.adoption import adopt
from demo.clock import LabClock
from demo.handover import hand_over
from demo.hardware import compare_hardware
from demo.history import scenario_of
from demo.live import DAYS_A_STEP, LiveLab
from demo.telemetry_history import backfill
from demo.workload import Workload, numbered
from engine.policy import Policy
from engine.simulation.simulate import simulate
from engine.units import DAY_S, HOUR_S
from people.models import Notice

SEED = 1
# The visitor always arrives in mid-quarter, when a burn-down has both a past and a future.
ARRIVAL_S = 52 * DAY_S + 10 * HOUR_S
RECENT_S = 28 * DAY_S
NOTICES_UNREAD_S = 7 * DAY_S


@transaction.atomic
def build() -> LiveLab:
    current = Quarter.current()
    quarters = [current.plus(-1), current]
    lab_clock = LabClock(current.start_s + ARRIVAL_S)
    clock.use(lab_clock)
    with lab_clock.at(quarters[0].start_s - 7 * DAY_S):
        projects = creating.create_lab(quarters[0])
        planning.cap_serving(quarters[0])
    draw = random.Random(SEED)
    for quarter in quarters:
        with lab_clock.at(quarter.start_s - 5 * DAY_S):
            creating.fund(quarter, projects, draw)

    workload = Workload(SEED)
    recent_s = lab_clock.now_s - RECENT_S
    long_ago = workload.between(quarters[0].start_s, recent_s, stretch=3)
    jobs = numbered(long_ago + workload.between(recent_s, lab_clock.now_s))
    scenario = scenario_of(jobs, quarters, lab_clock.now_s, SEED)
    replay = simulate(scenario, Policy())
    hand_over(jobs, scenario, replay, lab_clock)
    backfill(lab_clock)
    adopt(lab_clock)
    planning.run_cycle_so_far(lab_clock)
    billing.bill(lab_clock, quarters[0])
    billing.cap_a_member()

    Notice.objects.filter(at_s__lt=lab_clock.now_s - NOTICES_UNREAD_S).update(read_at=timezone.now())
    summarize(most_days=DAYS_A_STEP)  # This and the first step sum up each cluster's last week.
    live = LiveLab(lab_clock, workload)
    live.step()
    compare_hardware()
    return live
