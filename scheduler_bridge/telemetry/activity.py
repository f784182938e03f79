"""Turns cards' activity into each run's busy and idle time, and keeps watch on the runs that go on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from common.database import insert_all, update_all
from engine.cluster import Spot
from engine.units import CARD
from scheduler_bridge.gres import slice_parts
from scheduler_bridge.models import Node
from scheduler_bridge.spans import unended_runs
from scheduler_bridge.telemetry.history import RunSpan, hour_of
from scheduler_bridge.telemetry.joining import CardActivity, HeldCard, join
from scheduler_bridge.telemetry.models import RunWatch
from scheduler_bridge.telemetry.naming import Hosts
from scheduler_bridge.telemetry.options import Options
from scheduler_bridge.telemetry.rollups import Rollup
from scheduler_bridge.telemetry.series import Sample
from scheduler_bridge.telemetry.source import Activity, Device

Steps = dict[int, dict[tuple[int, str], CardActivity]]  # By the step's end, then by card and slice.


def roll_up_activity(
    rollup: Rollup,
    hosts: Hosts,
    runs: Sequence[RunSpan],
    series: Sequence[Activity],
    memory: Sequence[Activity],
    ends_s: range,
    options: Options,
    *,
    is_whole: bool,
) -> None:
    """`ends_s` holds the end of each step. Unless the series are whole, no run is watched: it may only seem idle."""
    holders: dict[str, list[tuple[RunSpan, Spot]]] = defaultdict(list)
    for span in runs:
        for spot in span.spots:
            holders[spot.node_id].append((span, spot))
    hours_s = {end_s: hour_of(end_s - 1) for end_s in ends_s}
    measured: dict[int, dict[int, tuple[int, int]]] = {span.run_id: {} for span in runs if span.is_open}
    for name, steps in _levels(hosts, series, memory, holders).items():
        node = hosts.nodes[name]
        installed_parts = node.installed_parts
        for end_s, levels in steps.items():
            start_s = end_s - ends_s.step
            here = [(span, spot) for span, spot in holders[name] if span.start_s < end_s and span.end_s > start_s]
            if not here or end_s not in hours_s:
                continue
            shares = join(
                [*levels.values()], [(s.job_id, spot) for s, spot in here], installed_parts, options.idle_below
            )
            for (span, _), (busy, idle, load, cards) in zip(here, shares, strict=True):
                if busy or idle:
                    seconds = min(end_s, span.end_s) - max(start_s, span.start_s)
                    amounts = busy * seconds, idle * seconds, round(load * seconds)
                    model_id = (node.mix and span.model_id) or node.model_id
                    rollup.add_activity(hours_s[end_s], span.run_id, model_id, *amounts)
                    samples = _samples(cards, start_s, ends_s.step, seconds, options.idle_below)
                    rollup.samples[span.run_id, name] += samples
                    if span.is_open:
                        busy_before, idle_before = measured[span.run_id].get(end_s, (0, 0))
                        measured[span.run_id][end_s] = busy_before + busy, idle_before + idle
    watches = list(_watches(rollup, runs, measured, ends_s)) if is_whole else []
    update_all([watch for watch in watches if watch.pk])
    insert_all([watch for watch in watches if not watch.pk])


def device_parts(node: Node, device: Device) -> int:
    try:
        return slice_parts(node.model.name, device.profile) if device.slice_id else CARD
    except ValueError:  # A profile of another vendor's.
        return CARD


def _samples(cards: Sequence[HeldCard], start_s: int, step_s: int, seconds: int, idle_below: float) -> Iterator[Sample]:
    """In a step that a run held only part of, the memory of a card with no job label may be another job's."""
    for name, parts, activity, memory_mib, is_labelled in cards:
        own_mib = memory_mib if is_labelled or seconds == step_s else None
        yield Sample(name, parts, start_s, step_s, seconds, activity, activity < idle_below, own_mib)


def _levels(
    hosts: Hosts, series: Sequence[Activity], memory: Sequence[Activity], holders: dict[str, list[tuple[RunSpan, Spot]]]
) -> dict[str, Steps]:
    found: dict[str, Steps] = defaultdict(lambda: defaultdict(dict))
    for device, job, points in series:
        node = hosts.find(device.host)
        if node is None or node.name not in holders:
            continue
        steps, key, parts = found[node.name], (device.card, device.slice_id), device_parts(node, device)
        for end_s, activity in points:
            level = steps[end_s].get(key) or steps[end_s].setdefault(
                key, CardActivity(device.card, parts, slice_id=device.slice_id)
            )
            level.activity = max(level.activity, activity)
            if job:
                level.by_job[job] = max(level.by_job.get(job, 0), activity)
    for device, job, points in memory:
        if (node := hosts.match(device.host)) and node.name in found:
            for end_s, mib in points:
                if measured := found[node.name].get(end_s, {}).get((device.card, device.slice_id)):
                    measured.memory_mib[job] = max(measured.memory_mib.get(job, 0), mib)
    return found


def _watches(
    rollup: Rollup, runs: Sequence[RunSpan], measured: dict[int, dict[int, tuple[int, int]]], ends_s: range
) -> Iterator[RunWatch]:
    stored = {watch.run_id: watch for watch in RunWatch.objects.filter(run__in=unended_runs(rollup.cluster))}
    for span in runs:
        if not measured.get(span.run_id):
            continue
        watch = stored.get(span.run_id) or RunWatch(run_id=span.run_id)
        for end_s, (busy, idle) in sorted(measured[span.run_id].items()):
            if end_s <= watch.measured_s:  # This step was counted before, and is only being collected again.
                continue
            if end_s - watch.measured_s > ends_s.step:  # The run may have been busy while it was not measured.
                watch.idle_since_s = watch.partly_idle_since_s = None
            watch.add_step(max(end_s - ends_s.step, span.start_s), end_s, held=span.parts, busy=busy, idle=idle)
        yield watch
