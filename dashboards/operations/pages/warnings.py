"""What an operator should look at first. Each warning leads to the jobs behind it."""

from collections.abc import Iterator, Sequence

from common.templatetags.figures import cards, span
from dashboards.operations.blocks import Link, Note
from dashboards.operations.figures.floor import SHAPE_REASONS, waiting_jobs
from dashboards.operations.pages.idle import idle_watches
from dashboards.operations.pages.parts import in_cards, waited_s
from dashboards.operations.pages.reclamation import mismatches_in
from dashboards.operations.scope import Scope
from engine.units import CARD
from scheduler_bridge.models import Job, Node
from tabular.faults import counted


def fragmentation_warning(scope: Scope, jobs: Sequence[Job]) -> Iterator[Note]:
    if jobs:
        first = jobs[0]
        waited = span(waited_s(first))
        yield Note(
            f"{counted(len(jobs), 'waiting job')} would fit but for fragmentation. "
            f"Job {first.job_id} on {first.cluster} has waited {waited} for {cards(first.parts)} cards.",
            "warning",
            Link("See what is in its way", scope.url("fragmentation", job=first.pk)),
        )


def warnings(scope: Scope) -> Iterator[Note]:
    stuck = waiting_jobs(scope).filter(reasons__0__code__in=SHAPE_REASONS).select_related("cluster")
    yield from fragmentation_warning(scope, [job for job in stuck if scope.accepts(job.model_names)])
    if idle := [watch for watch, is_long in idle_watches(scope) if is_long]:
        held = in_cards(sum(watch.idle_parts for watch in idle) / CARD)
        text = f"{counted(len(idle), 'job')} {'holds' if len(idle) == 1 else 'hold'} {held} idle."
        yield Note(text, "warning", Link("See the idle jobs", scope.url("idle")))
    if not scope.user.sees_everything:
        return
    nodes = Node.objects.filter(scope.of_model(), cluster__in=scope.clusters).exclude(state=Node.State.REMOVED)
    states = list(nodes.values_list("state", "degraded_cards"))
    sick, out = sum(len(degraded) for _, degraded in states), sum(state != Node.State.UP for state, _ in states)
    if sick or out:
        found = [counted(sick, "degraded card")] * bool(sick) + [f"{counted(out, 'node')} down or draining"] * bool(out)
        yield Note(f"Out of service: {' and '.join(found)}.", "warning", Link("See their health", scope.url("health")))
    if count := mismatches_in(scope).filter(until_s=None).count():
        text = f"The records disagree on whether cards are held, in {counted(count, 'place')}."
        yield Note(text, "warning", Link("See the fixes", scope.url("reclamation")))
