"""The figures by which replays are compared. Amounts are weighted GPU-hours unless named otherwise."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil, inf

from engine.cluster import NodeStatus
from engine.jobs import Job
from engine.simulation.replay import Outcome, Replay, RunRecord
from engine.simulation.scenario import Scenario
from engine.snapshot import weight_of
from engine.tree import GPU_HOUR, UNIT_WEIGHT
from engine.units import CARD, MINUTE_S

Span = tuple[int, int, int]  # Start, end and height.


@dataclass(frozen=True, slots=True, kw_only=True)
class WaitFigures:
    """A wait ends with the first run that is not preempted within a minute, or when the job or the replay does."""

    jobs: int
    started: float  # A share of the jobs.
    p50_s: int
    p90_s: int


@dataclass(frozen=True, slots=True, kw_only=True)
class TeamFigures:
    project_id: str
    budget: float
    owed: float
    delivered: float  # Funded or not, but without jobs that asked to run unfunded.
    charged: float  # Less refunds.
    waits: WaitFigures | None  # None if it has no jobs.
    lost: float = 0  # Of what it was delivered: spent on restarts, and on work that had to be done again.


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """A ratio is None where there is nothing to divide by."""

    occupancy: float | None  # Useful card-time ÷ card-time that was both installed and asked for.
    owed_delivered: float | None  # No team counts above what it is owed.
    worst_team: float | None
    worst_charged_over_budget: float | None
    unfunded_share: float | None
    lost_to_restarts: float | None
    lost_card_hours: float
    preemptions: int
    completed_jobs: int
    teams: tuple[TeamFigures, ...]
    waits_by_class: Mapping[str, WaitFigures]  # By `JobClass` value.
    waits_by_kind: Mapping[str, WaitFigures]  # debug, multi_node and other.


def figures(scenario: Scenario, replay: Replay) -> Figures:
    """Occupancy is of what is installed, so failures count against the policy. Owed is as the contract has it."""
    nodes = [node for node in scenario.nodes if node.status != NodeStatus.DOWN]
    capacity = CARD * sum(node.cards for node in nodes)
    jobs = {
        t.job.id: t.job for t in scenario.jobs if t.job.submit_s < scenario.until_s and t.job.request.parts <= capacity
    }
    weights = {node.id: weight_of(node, scenario.weights) for node in scenario.nodes}
    started_at, gone_at = starts_and_ends(scenario, replay)
    team_of = {job.id: job.project_id if job.project_id in replay.shares else "" for job in jobs.values()}
    charged: Counter[str] = Counter()
    lost_by_team: Counter[str] = Counter()
    held = unfunded = lost = 0
    for run in replay.runs:
        parts = sum(spot.parts for spot in run.spots)
        rate = sum(spot.parts * weights[spot.node_id] for spot in run.spots) // UNIT_WEIGHT
        length_s = run.end_s - run.start_s
        funded_s = sum(segment.end_s - segment.start_s for segment in run.segments if segment.funded)
        held += parts * length_s
        unfunded += parts * (length_s - funded_s)
        lost += parts * run.lost_s
        charged[team_of[run.job_id]] += rate * funded_s
        if not jobs[run.job_id].wants_unfunded:
            lost_by_team[team_of[run.job_id]] += rate * run.lost_s
    for refund in replay.refunds:
        charged[refund.project_id] -= refund.amount

    asked = [(job.submit_s, gone_at.get(job.id, scenario.until_s), job.request.parts) for job in jobs.values()]
    budgets = _budgets(scenario, replay)
    owed = {team: totals.owed for team, totals in replay.shares.items()}
    delivered = {team: totals.delivered for team, totals in replay.shares.items()}
    largest_node = max((node.cards for node in nodes), default=0)
    waits = partial(_waits, started_at=started_at, gone_at=gone_at, until_s=scenario.until_s)
    waits_by_team = waits((team_of[job.id], job) for job in jobs.values())
    return Figures(
        occupancy=_ratio(held - lost, _capped_area(asked, capacity, 0, scenario.until_s)),
        owed_delivered=owed_delivered(replay),
        worst_team=min((min(1, delivered[team] / due) for team, due in owed.items() if due), default=None),
        worst_charged_over_budget=max((charged[t] / amount for t, amount in budgets.items() if amount), default=None),
        unfunded_share=_ratio(unfunded, held),
        lost_to_restarts=_ratio(lost, held),
        lost_card_hours=lost / GPU_HOUR,
        preemptions=sum(run.outcome == Outcome.PREEMPTED for run in replay.runs),
        completed_jobs=sum(run.outcome == Outcome.COMPLETED for run in replay.runs),
        teams=tuple(
            TeamFigures(
                project_id=team,
                budget=budgets[team] / GPU_HOUR,
                owed=owed[team] / GPU_HOUR,
                delivered=delivered[team] / GPU_HOUR,
                charged=charged[team] / GPU_HOUR,
                waits=waits_by_team.get(team),
                lost=lost_by_team[team] / GPU_HOUR,
            )
            for team in sorted(budgets.keys() | waits_by_team.keys())
        ),
        waits_by_class=waits((str(job.job_class), job) for job in jobs.values()),
        waits_by_kind=waits((_kind(job, largest_node), job) for job in jobs.values()),
    )


def owed_delivered(replay: Replay) -> float | None:
    totals = replay.shares.values()
    return _ratio(sum(min(team.delivered, team.owed) for team in totals), sum(team.owed for team in totals))


def starts_and_ends(scenario: Scenario, replay: Replay) -> tuple[dict[str, int], dict[str, int]]:
    """By job: when a run ended its wait, and when it was over or cancelled."""
    unfinished = replay.remaining_s
    gone_at = {t.job.id: t.gives_up_at_s for t in scenario.jobs if t.gives_up_at_s and t.job.id not in unfinished}
    started_at: dict[str, int] = {}
    for run in replay.runs:
        if run.job_id not in unfinished:
            gone_at[run.job_id] = run.end_s
        if _ends_wait(run):
            started_at.setdefault(run.job_id, run.start_s)
    return started_at, gone_at


def _budgets(scenario: Scenario, replay: Replay) -> Counter[str]:
    """By project: all that could be spent during the replay."""
    first_s = min((trace.job.submit_s for trace in scenario.jobs), default=scenario.until_s)
    period_start_s = max((start_s for start_s in scenario.period_starts_s if start_s <= first_s), default=-inf)
    budgets: Counter[str] = Counter()
    for grant in scenario.grants:
        if (
            grant.project_id in replay.shares
            and period_start_s < grant.ends_at_s
            and grant.starts_at_s < scenario.until_s
        ):
            budgets[grant.project_id] += grant.amount
    return budgets


def _capped_area(spans: Iterable[Span], cap: float, from_s: int, to_s: int) -> float:
    steps: dict[int, int] = defaultdict(int)
    for start_s, end_s, height in spans:
        if start_s < to_s and end_s > from_s:
            steps[max(start_s, from_s)] += height
            steps[min(end_s, to_s)] -= height
    area, level, before_s = 0.0, 0, 0
    for time_s in sorted(steps):
        area += min(cap, level) * (time_s - before_s)
        level, before_s = level + steps[time_s], time_s
    return area


def _ends_wait(run: RunRecord) -> bool:
    return run.outcome != Outcome.PREEMPTED or len(run.segments) > 1 or run.end_s - run.start_s >= MINUTE_S


def _kind(job: Job, largest_node: int) -> str:
    if job.job_class == "debug":
        return "debug"
    return "multi_node" if job.request.cards > largest_node else "other"


def _waits(
    jobs: Iterable[tuple[str, Job]], started_at: Mapping[str, int], gone_at: Mapping[str, int], until_s: int
) -> dict[str, WaitFigures]:
    groups: dict[str, list[Job]] = defaultdict(list)
    for label, job in jobs:
        groups[label].append(job)
    found = {}
    for label, group in sorted(groups.items()):
        waits = sorted(started_at.get(job.id, gone_at.get(job.id, until_s)) - job.submit_s for job in group)
        found[label] = WaitFigures(
            jobs=len(group),
            started=sum(job.id in started_at for job in group) / len(group),
            p50_s=waits[ceil(0.5 * len(waits)) - 1],
            p90_s=waits[ceil(0.9 * len(waits)) - 1],
        )
    return found


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
