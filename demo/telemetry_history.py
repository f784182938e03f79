"""The lab's past telemetry. Old weeks go straight into the rollups, an hour at a time, to keep the start quick."""

from django.db import transaction

from common.database import lock
from demo.clock import LabClock
from demo.telemetry import FAULTS, UNMONITORED, LabExporters, UsagePattern
from engine.units import DAY_S, HOUR_S, MINUTE_S
from scheduler_bridge.models import Cluster, Run
from scheduler_bridge.spans import unended_runs
from scheduler_bridge.telemetry import mismatches
from scheduler_bridge.telemetry.health.changes import judge_cards
from scheduler_bridge.telemetry.history import RunSpan, run_spans, split_by_hour
from scheduler_bridge.telemetry.joining import card_name
from scheduler_bridge.telemetry.models import Monitor, RunWatch
from scheduler_bridge.telemetry.naming import Hosts
from scheduler_bridge.telemetry.options import Options
from scheduler_bridge.telemetry.rollups import Rollup
from scheduler_bridge.telemetry.series import Sample

IDLE_BELOW = Options().idle_below
HISTORY_S = 31 * DAY_S
IN_DETAIL_S = 8 * HOUR_S  # The first live collection reads these, and so finds the jobs that are idle by now.


@transaction.atomic
def backfill(lab_clock: LabClock) -> None:
    lock("telemetry")
    arrival_s = lab_clock.now_s
    until_s = (arrival_s - IN_DETAIL_S) // HOUR_S * HOUR_S
    for cluster in Cluster.objects.all():
        Monitor.objects.update_or_create(cluster=cluster, defaults={"read_until_s": until_s})
        rollup, running = Rollup(cluster), set(unended_runs(cluster).values_list("pk", flat=True))
        for span in run_spans(Run.objects.filter(job__cluster=cluster), until_s - HISTORY_S, until_s):
            watch = _roll_up(rollup, span, max(span.start_s, until_s - HISTORY_S), min(span.end_s, until_s))
            if span.run_id in running:  # Or the list of idle jobs would know less of it than its own page does.
                watch.save()
        rollup.save()
        _replay_faults(cluster, lab_clock)


def _roll_up(rollup: Rollup, span: RunSpan, start_s: int, end_s: int) -> RunWatch:
    habit, model_id, watch = UsagePattern(span), span.model_id or 0, RunWatch(run_id=span.run_id)
    half = sum(spot.parts for spot in span.spots if spot.node_id != UNMONITORED) // 2
    for hour_s, seconds in split_by_hour(start_s, end_s):
        at_s = hour_s + HOUR_S // 2
        levels = habit.activity(at_s, 0), habit.activity(at_s, 1)  # Even and odd cards.
        readings = [(level, level < IDLE_BELOW, habit.memory_mib(at_s, card)) for card, level in enumerate(levels)]
        idle = half * seconds * sum(level < IDLE_BELOW for level in levels)
        load = round(half * seconds * sum(levels))
        rollup.add_activity(hour_s, span.run_id, model_id, 2 * half * seconds - idle, idle, load)
        idle_parts, step_s = idle // seconds, max(hour_s, start_s)
        watch.add_step(step_s, step_s + seconds, held=span.parts, busy=2 * half - idle_parts, idle=idle_parts)
        for node, parts, cards in span.spots:
            rollup.samples[span.run_id, node] += (
                Sample(card_name(card), parts // len(cards), hour_s, HOUR_S, seconds, *readings[card % 2])
                for card in cards
                if node != UNMONITORED
            )
        if habit.model:
            kind = "serving" if span.job_class == "serving" else "training"
            total = rollup.tokens[rollup.day_of(hour_s), habit.model, kind, False, span.run_id, model_id, None]
            total["held"] += span.parts * seconds
            for side, rate in habit.tokens_a_second(at_s).items():
                total["output" if side == "output" else "input"] += round(rate * seconds)
    return watch


def _replay_faults(cluster: Cluster, lab_clock: LabClock) -> None:
    """Only the readings at which something began or ended."""
    arrival_s, hosts = lab_clock.now_s, Hosts(cluster)
    exporters = LabExporters(cluster, arrival_s)
    hours = sorted(hour for node, *_, hour, _ in FAULTS if node in hosts.nodes and hour > -24)
    for at_s in (arrival_s + hour * HOUR_S for hour in hours):
        with lab_clock.at(at_s):
            judge_cards(cluster, hosts, exporters.vitals(at_s), at_s, Options())
    for at_s in range(arrival_s - DAY_S - 30 * MINUTE_S, arrival_s - HOUR_S, 6 * HOUR_S):
        found = mismatches.in_telemetry(cluster, hosts, list(exporters.leftovers(at_s)), at_s)
        mismatches.track(cluster, mismatches.FROM_TELEMETRY, found, at_s)
