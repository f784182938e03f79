"""Stores the simulated past as the bridge would have, and hands its last state to the live clusters."""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle

from budgets import refunds
from budgets.models import TreeNode
from budgets.quarters import Quarter
from common import clock
from common.database import update_rows
from demo import lab
from demo.clock import LabClock
from engine.simulation.replay import Outcome, Replay, RunRecord
from engine.simulation.scenario import Scenario
from engine.units import CARD
from scheduler_bridge.backends.simulated.backend import job_record
from scheduler_bridge.backends.simulated.world import SimulatedJob, open_world
from scheduler_bridge.models import Cluster, Job, ProjectShare, Run
from scheduler_bridge.records import Absence, JobState
from scheduler_bridge.store.jobs import store_jobs
from scheduler_bridge.store.nodes import store_nodes

Jobs = dict[str, tuple[str, SimulatedJob]]
STATES = {
    Outcome.COMPLETED: JobState.COMPLETED,
    Outcome.PREEMPTED: JobState.PREEMPTED,
    Outcome.FAILED: JobState.NODE_FAILED,
    Outcome.ENDED: JobState.CANCELLED,
    Outcome.RUNNING: JobState.RUNNING,
}


def hand_over(jobs: Jobs, scenario: Scenario, replay: Replay, lab_clock: LabClock) -> None:
    _store_jobs(jobs, replay)
    _store_stops(replay)
    _store_failures(scenario, replay, lab_clock)
    period = str(Quarter.current())
    ProjectShare.objects.bulk_create(
        ProjectShare(
            project_id=int(n.id),
            period=period,
            at_s=scenario.until_s,
            owed=n.owed,
            delivered=n.delivered,
            by_model={model: [each.owed, each.delivered] for model, each in n.by_model.items()} or None,
        )
        for n in replay.final.tree
        if n.owed or n.delivered
    )


def _store_jobs(jobs: Jobs, replay: Replay) -> None:
    runs: dict[str, list[RunRecord]] = defaultdict(list)
    for run in replay.runs:
        runs[run.job_id].append(run)
    for cluster in Cluster.objects.all():
        with open_world(cluster) as world:
            past = []
            for key, (name, job) in jobs.items():
                if name != cluster.name:
                    continue
                stays = [_stay(job, run) for run in runs[key]]
                if key in replay.remaining_s:
                    world.jobs[job.id] = _carried_on(job, stays, replay.remaining_s[key], world.now_s)
                elif not stays:
                    stays = [replace(job, state=JobState.CANCELLED, end_s=job.gives_up_at_s)]
                past += [stay for stay in stays if stay.end_s is not None]
                world.next_id = int(job.id) + 1
            store_jobs(cluster, (job_record(job, world) for job in (*past, *world.jobs.values())), live=True)


def _stay(job: SimulatedJob, run: RunRecord) -> SimulatedJob:
    return replace(
        job,
        state=STATES[run.outcome],
        start_s=run.start_s,
        end_s=None if run.outcome == Outcome.RUNNING else run.end_s,
        spots=[[node, parts, list(cards)] for node, parts, cards in run.spots],
        funding=[[segment.start_s, segment.funded] for segment in run.segments],
    )


def _carried_on(job: SimulatedJob, stays: list[SimulatedJob], remaining_s: int, now_s: int) -> SimulatedJob:
    if stays and stays[-1].end_s is None:
        return replace(stays[-1], remaining_s=remaining_s + now_s - (stays[-1].start_s or now_s))
    return replace(job, remaining_s=remaining_s, gives_up_at_s=None if stays else job.gives_up_at_s)


def _store_stops(replay: Replay) -> None:
    job_keys = {f"{name}/{job_id}": pk for name, job_id, pk in Job.objects.values_list("cluster__name", "job_id", "pk")}
    run_keys = {(job, start_s): pk for job, start_s, pk in Run.objects.values_list("job_id", "start_s", "pk")}
    update_rows(
        Run,
        ("stop_cause", "stopped_for_id", "stop_deadline_s"),
        (
            (
                str(run.cause),
                job_keys.get(run.preempted_for or ""),
                run.end_s,
                run_keys[job_keys[run.job_id], run.start_s],
            )
            for run in replay.runs
            if run.cause and run.outcome != Outcome.RUNNING
        ),
    )


def _store_failures(scenario: Scenario, replay: Replay, lab_clock: LabClock) -> None:
    for failure, absence in zip(scenario.failures, cycle([Absence.UNTIL_RESUMED, Absence.UNTIL_SOUND]), strict=False):
        cluster = Cluster.objects.get(nodes__name=failure.node_id)
        node = next(node for node in lab.nodes_of(cluster.name) if node.name == failure.node_id)
        store_nodes(cluster, [replace(node, state="down", absence=absence)], failure.starts_at_s)
        store_nodes(cluster, [node], failure.ends_at_s)
    for refund in replay.refunds:
        cluster_name, job_id = refund.job_id.split("/")
        if refund.amount >= CARD:
            with lab_clock.at(refund.at_s):
                refunds.refund(
                    actor=None,
                    project=TreeNode.objects.get(pk=refund.project_id),
                    quarter=Quarter.containing(clock.today()),
                    gpu_seconds=refund.amount // CARD,
                    reason=f"Hardware killed job {job_id} on {cluster_name}",
                )
