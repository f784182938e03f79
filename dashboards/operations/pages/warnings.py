"""What an operator should look at first. Each warning leads to the jobs behind it."""

from collections.abc import Iterator, Sequence

from django.db.models import Count

from common.templatetags.figures import cards, span
from dashboards.operations.blocks import Link, Note
from dashboards.operations.figures.idle_runs import idle_runs
from dashboards.operations.figures.waiting import SHAPE_REASONS, WaitingJob, waiting_in, waiting_jobs
from dashboards.operations.pages.mismatches import mismatches_in
from dashboards.operations.pages.parts import in_cards
from dashboards.operations.scope import Scope
from engine.units import CARD
from scheduler_bridge.models import Job, Node
from tabular.faults import counted


def fragmentation_warning(scope: Scope, jobs: Sequence[WaitingJob], count: int) -> Iterator[Note]:
    """`jobs` need hold only the first of them."""
    if jobs:
        first = jobs[0]
        waited = span(first.waited_s)
        yield Note(
            f"{counted(count, 'waiting job')} would fit but for fragmentation. "
            f"Job {first.job_id} on {first.cluster} has waited {waited} for {cards(first.parts)} cards.",
            "warning",
            Link("See what is in its way", scope.url("fragmentation", job=first.pk)),
        )


def warnings(scope: Scope) -> Iterator[Note]:
    stuck = waiting_in(scope).filter(reasons__0__code__in=SHAPE_REASONS)
    keys = [key for key, names in stuck.values_list("pk", "model_names") if scope.accepts(names)]
    yield from fragmentation_warning(scope, waiting_jobs(scope, Job.objects.filter(pk__in=keys[:1])), len(keys))
    unexcused = (run for run in idle_runs(scope) if not run.exemption)
    if idle := [run.watch for run in unexcused if run.spell_s >= scope.options(run.cluster).warn_after_s]:
        held = in_cards(sum(watch.idle_parts for watch in idle) / CARD)
        text = f"{counted(len(idle), 'job')} {'holds' if len(idle) == 1 else 'hold'} {held} idle."
        yield Note(text, "warning", Link("See the idle jobs", scope.url("idle")))
    if not scope.user.sees_everything:
        return
    nodes = Node.objects.filter(cluster__in=scope.clusters).present().with_model(scope.model)
    kinds = nodes.order_by().values_list("state", "degraded_cards").annotate(count=Count("pk"))
    sick = sum(count * len(degraded) for _, degraded, count in kinds)
    out = sum(count for state, _, count in kinds if state != Node.State.UP)
    found = [counted(sick, "degraded card")] if sick else []
    if out:
        found.append(f"{counted(out, 'node')} down or draining")
    if found:
        yield Note(f"Out of service: {' and '.join(found)}.", "warning", Link("See their health", scope.url("health")))
    if count := mismatches_in(scope).filter(until_s=None).count():
        text = f"The records disagree on whether cards are held, in {counted(count, 'place')}."
        yield Note(text, "warning", Link("See the fixes", scope.url("reclamation")))
