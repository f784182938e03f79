"""The generated lab's quarterly cycle: one quarter closed, one in progress, and a round under way for the next."""

import random
from datetime import timedelta
from typing import Any

from budgets.awards.warnings import warn_of_ending_awards
from budgets.closing import close_period
from budgets.maintenance import add_maintenance
from budgets.models import GpuModel, TreeNode
from budgets.planning.decisions import decide
from budgets.planning.drafts import start_draft
from budgets.planning.models import Request
from budgets.planning.requests import ask
from budgets.planning.starts import Start
from budgets.quarters import Quarter
from common import clock
from dashboards.advice.alerts import warn_of_budgets
from demo import lab
from demo.clock import LabClock
from demo.planning_rounds import hold_round
from demo.workload import REPLICAS
from engine.units import DAY_S, HOUR_S
from people.models import User
from scheduler_bridge.models import Cluster
from scheduler_bridge.web.plans.switching import switch_planner

SEED = 7


def cap_serving(first: Quarter) -> None:
    team = next(team for team in lab.TEAMS if team.serves)
    reason = "The chat service needs its daytime peak."
    days = {"first_day": first.first_day, "last_day": first.plus(3).last_day}
    request = _ask(team.account, Request.Kind.SERVING, reason, cards=len(REPLICAS), **days)
    decide(actor=User.objects.get(username="leadership"), request=request, approve=True)
    switch_planner(actor=None, cluster=Cluster.objects.get(name=team.cluster), on=True)


def run_cycle_so_far(lab_clock: LabClock) -> None:
    current, draw = Quarter.current(), random.Random(SEED)
    last, following = current.plus(-1), current.plus(1)
    leadership = User.objects.get(username="leadership")
    for quarter in (last, current):
        with lab_clock.at(quarter.start_s - 6 * DAY_S):
            hold_round(quarter, draw, is_decided=True, has_results=quarter == last)
    with lab_clock.at(current.start_s + 4 * DAY_S + 9 * HOUR_S):
        close_period(actor=leadership, quarter=last)
    with lab_clock.at(lab_clock.now_s - 5 * DAY_S):
        hold_round(following, draw, is_decided=False, has_results=False)
        start_s = following.start_s + 40 * DAY_S + 6 * HOUR_S
        window = {"cluster": "atlas", "model": None, "cards": None, "start_s": start_s, "end_s": start_s + 2 * DAY_S}
        add_maintenance(actor=User.objects.get(username="operator"), reason="Work on the cooling", **window)  # type: ignore[arg-type]
    with lab_clock.at(lab_clock.now_s - DAY_S):
        for start in (Start.LAST, Start.SCORE):
            start_draft(actor=leadership, portfolio=TreeNode.objects.get(path=lab.ROOT), quarter=following, start=start)
        _ask(
            "recognition",
            Request.Kind.TOP_UP,
            "The multilingual run needs two more epochs.",
            gpu_seconds=2_000 * HOUR_S,
        )
    with lab_clock.at(lab_clock.now_s - 3 * HOUR_S):
        days = {"first_day": clock.today() + timedelta(days=10), "last_day": clock.today() + timedelta(days=12)}
        _ask("long-context", Request.Kind.RESERVATION, "The final run for the release.", cards=16, **days)
    warn_of_budgets()
    warn_of_ending_awards()


def _ask(account: str, kind: str, reason: str, **terms: Any) -> Request:
    team = next(team for team in lab.TEAMS if team.account == account)
    return ask(
        actor=User.objects.get(username=lab.members_of(team)[0]),
        project=TreeNode.objects.get(name=account),
        kind=kind,
        reason=reason,
        cluster=team.cluster,
        model=GpuModel.objects.get(name=team.models[0]),
        **terms,
    )
