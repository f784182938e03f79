"""A cluster's plan as one user may see it. The page and the API both show this."""

from dataclasses import dataclass, replace

from engine.day_plan import Block
from engine.decide import decide
from engine.forecasting.demand import SLOT_S, SLOTS, Demand, slot_peaks
from engine.fragmentation import Room
from engine.policy import PolicyName
from engine.units import DAY_S
from people.models import User
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.records import PART_OF
from scheduler_bridge.state.forecasts import ServiceHistory, service_histories
from scheduler_bridge.state.policy import planning_timer, policy_of
from scheduler_bridge.state.snapshots import build_snapshot
from scheduler_bridge.web.plans.won_back import won_back

WON_BACK_DAYS = 7


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot:
    """Half an hour of serving, in cards. A past slot has the forecast that stood a day ago."""

    at_s: int
    actual: float | None
    expected: float
    low: float
    high: float
    kept: int


@dataclass(frozen=True, slots=True, kw_only=True)
class VisibleBlock:
    block: Block
    job: Job | None  # None for a job that the user may not see.

    @property
    def cards(self) -> int:
        return sum(cards for _, cards in self.block.cards)

    @property
    def state(self) -> str:
        return "running" if self.block.is_running else "lent" if self.block.is_lent else "planned"


@dataclass(frozen=True, slots=True, kw_only=True)
class Outlook:
    cluster: Cluster
    now_s: int
    is_on: bool  # If not, this is what the planner would do.
    timed_out: bool
    reorders: bool  # If not, jobs start in the order of `fairshare`.
    gain: float | None
    cards_by_node: dict[str, int]
    serving_cap: int
    days_seen: int
    services: int
    repeating_yesterday: int  # How many of them are forecast so.
    slots: list[Slot]  # The last 24 hours and the next. Empty with no service.
    blocks: list[VisibleBlock]
    waiting: int
    won_back: float | None

    @property
    def forecast_error(self) -> float | None:
        """The mean over the last 24 hours, in cards."""
        errors = [abs(slot.actual - slot.expected) for slot in self.slots if slot.actual is not None]
        return sum(errors) / len(errors) if errors else None

    @property
    def planned(self) -> int:
        return sum(not seen.block.is_running for seen in self.blocks)


def outlook_of(cluster: Cluster, user: User) -> Outlook:
    policy = policy_of(cluster)
    snapshot = build_snapshot(cluster, with_forecasts=True)
    planning = replace(policy, name=PolicyName.PLANNER)
    plan = decide(snapshot, planning, out_of_time=planning_timer(policy)).day_plan
    now_s, room = snapshot.now_s, Room(snapshot)
    histories = service_histories(cluster, now_s)
    cards_by_node = {node.id: node.cards for node in snapshot.nodes}
    served_on = {name for service in snapshot.forecasts.services for name in room.suited_nodes(service.request)}
    cap, week = sum(history.cap for history in histories), (now_s - WON_BACK_DAYS * DAY_S, now_s)
    visible = {job.job_id: job for job in cluster.jobs.active().visible_to(user).select_related("project")}
    blocks = sorted(plan.blocks if plan else (), key=lambda block: (not block.is_running, block.start_s))
    return Outlook(
        cluster=cluster,
        now_s=now_s,
        is_on=policy.name == PolicyName.PLANNER,
        timed_out=plan is None,
        reorders=bool(plan and plan.reorders),
        gain=plan.gain if plan else None,
        cards_by_node=cards_by_node,
        serving_cap=cap,
        days_seen=min((service.demand.days_seen for service in snapshot.forecasts.services), default=0),
        services=len(snapshot.forecasts.services),
        repeating_yesterday=sum(service.demand.repeats_yesterday for service in snapshot.forecasts.services),
        slots=_slots(histories, now_s, policy.shortfall_cost) if histories else [],
        blocks=[VisibleBlock(block=block, job=visible.get(block.job_id.partition(PART_OF)[0])) for block in blocks],
        waiting=len(snapshot.waiting),
        won_back=won_back(cluster, {name: cards_by_node[name] for name in served_on}, cap, *week) if cap else None,
    )


def _slots(histories: list[ServiceHistory], now_s: int, shortfall_cost: float) -> list[Slot]:
    """Summed over the cluster's services, so that no project is named."""
    from_s = now_s - now_s % SLOT_S - DAY_S
    actual = [sum(cards) for cards in zip(*(slot_peaks(h.steps, from_s, SLOTS) for h in histories), strict=True)]

    def day(forecasts: list[Demand], seen: list[float]) -> list[Slot]:
        kept = [forecast.headroom(shortfall_cost) for forecast in forecasts]
        return [
            Slot(
                at_s=forecasts[0].from_s + slot * SLOT_S,
                actual=seen[slot] if seen else None,
                expected=sum(forecast.expected[slot] for forecast in forecasts),
                low=sum(forecast.low[slot] for forecast in forecasts),
                high=sum(forecast.high[slot] for forecast in forecasts),
                kept=sum(cards[slot] for cards in kept),
            )
            for slot in range(SLOTS)
        ]

    return day([h.forecast(from_s) for h in histories], actual) + day([h.forecast(now_s) for h in histories], [])
