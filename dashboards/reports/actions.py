"""What is most worth doing about a period. Each action is one that its reader may take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.urls import reverse

from budgets.quarters import Quarter
from common import clock
from common.templatetags.figures import amount, hours
from dashboards.advice.moves import suggest_moves
from dashboards.delivery import NodeDelivery
from dashboards.horizon import Horizon
from dashboards.operations.blocks import Link, percent, with_currency
from dashboards.operations.figures.behind import Behind
from dashboards.operations.scope import Scope, card_hours
from dashboards.reports.waste import Loss, Waste
from replays.access import answers_for_supply
from scheduler_bridge.models import Cluster, Job, Node
from tabular.faults import counted

SMALL_LOSS = 0.01  # Of the installed card-hours.
LARGEST = 5
WORTH_NAMING = 0.1  # Of a loss, for the largest together. Below it, they are no more to blame than the rest.
TITLES = {
    "down": "Repair the nodes that were out longest",
    "fragmented": "Gather free cards for the jobs that did not fit",
    "head_of_line": "Let jobs that fit pass one that does not",
    "quota": "Give time to the projects that were held back beside free cards",
    "kept": "Keep fewer cards back",
    "no_demand": "Find work for the cards that nobody asked for",
    "unexplained": "Find out why jobs waited beside free cards",
    "idle": "Stop jobs from holding idle cards",
}


@dataclass(frozen=True, slots=True)
class Action:
    title: str
    evidence: str
    evidence_url: str
    button: Link


def actions_for(scope: Scope, projects: Sequence[NodeDelivery], waste: Waste, delivery_url: str) -> Iterator[Action]:
    """A broken promise comes first, and then losses by their size. The caller takes as many as it has room for."""
    losses = [loss for loss in waste.losses if loss.part_seconds]
    large = [loss for loss in losses if (loss.part_seconds or 0) >= SMALL_LOSS * (waste.installed or 0)]
    yield from _serve_the_starved(scope, projects, delivery_url)
    yield from (_mend(scope, loss) for loss in large)
    yield from _move_unused_time(scope)
    if scope.user.sees_everything:
        yield from _fill_the_gaps(scope, projects, waste, delivery_url)
    yield from (_mend(scope, loss) for loss in losses if loss not in large)


def _serve_the_starved(scope: Scope, projects: Sequence[NodeDelivery], delivery_url: str) -> Iterator[Action]:
    starved = sorted((found for found in projects if found.is_starved), key=lambda found: -(found.shortfall or 0))
    if not starved:
        return
    worst = starved[0]
    evidence = f"{worst.path} got {percent(worst.ratio)} of what it was owed: {hours(worst.shortfall)} GPU-hours short."
    if others := starved[1:]:
        lacking = hours(sum(found.shortfall or 0 for found in others))
        evidence += f" {counted(len(others), 'other project')} lacked {lacking} more."
    modes = {cluster.mode for cluster in scope.clusters}
    if Cluster.Mode.ADVISE in modes:
        button = Link("See what enforcing would stop", reverse("advice-report"))
    elif Cluster.Mode.ENFORCE not in modes and answers_for_supply(scope.user):
        button = Link("Replay with budgets enforced", reverse("replays"))
    else:
        button = Link("See why its jobs waited", scope.url("queue", project=worst.path))
    title = f"Deliver what {worst.node.name}{' and others were' if others else ' was'} promised"
    yield Action(title, evidence, delivery_url, button)


def _mend(scope: Scope, loss: Loss) -> Action:
    behind = loss.behind or Behind(scope, loss.part)
    ranked, kind, whole = behind.ranked, "node" if behind.is_of_nodes else "job", loss.part_seconds or 1
    worth = f", worth {with_currency(loss.cost)}" if loss.cost else ""
    evidence = f"{loss.label}: {amount(card_hours(whole))} card-hours{worth}."
    keys = ranked["key"][:1].tolist()
    things = Node.objects.filter(pk__in=keys) if behind.is_of_nodes else Job.objects.visible_among(keys, scope.user)
    first = things.select_related("cluster").first()
    shares = [int(ranked["part_seconds"][:count].sum()) / whole for count in (1, LARGEST)]
    if first and shares[1] >= WORTH_NAMING:
        name = first.name if isinstance(first, Node) else first.job_id
        evidence += f" {kind.capitalize()} {name} on {first.cluster} has {percent(shares[0])} of it."
        if len(ranked) > LARGEST:
            evidence += f" Of {len(ranked):,} {kind}s, the top {LARGEST} have {percent(shares[1])}."
    button = _remedy(scope, loss.part, first.cluster if first else None) or Link(f"See the {kind}s", loss.url)
    return Action(TITLES[loss.part], evidence, loss.url, button)


def _remedy(scope: Scope, part: str, cluster: Cluster | None) -> Link | None:
    user, connected = scope.user, cluster if cluster and cluster.backend else None
    if part == "idle" and connected and user.sees_everything:
        return Link("Set the idle policy", reverse("telemetry-settings", args=[connected.pk]))
    if part == "fragmented" and connected and user.sees_everything:
        return Link("Propose a repack", reverse("repacks", args=[connected.pk]))
    if part == "kept" and connected and user.is_superuser:
        return Link("Review the settings", reverse("cluster-control", args=[connected.pk]))
    if part == "down" and user.sees_everything:
        return Link("Open Health", scope.url("health"))
    if part in ("fragmented", "head_of_line") and answers_for_supply(user):
        return Link("Replay another policy", reverse("replays"))
    if part == "quota":
        return Link("See suggested moves", reverse("suggested-moves"))
    return Link("Open Planning", reverse("planning")) if part == "no_demand" else None


def _move_unused_time(scope: Scope) -> Iterator[Action]:
    if scope.last_day >= clock.today() >= scope.first_day and (
        moves := suggest_moves(scope.user, Horizon.of(Quarter.current()))
    ):
        total, first, url = sum(move.gpu_hours for move in moves), moves[0], reverse("suggested-moves")
        evidence = f"{total:,} GPU-hours would go unused while other projects run out, {first.receiver.node} first."
        yield Action("Move time that will go unused", evidence, url, Link("See suggested moves", url))


def _fill_the_gaps(scope: Scope, projects: Sequence[NodeDelivery], waste: Waste, delivery_url: str) -> Iterator[Action]:
    overview = scope.url("overview")
    if waste.part_seconds is None:
        evidence = "No cluster has both nodes and jobs on record for these days."
        yield Action("Bring in nodes and jobs", evidence, overview, Link("Import them", reverse("first-steps")))
    if not any(found.budget for found in projects):
        evidence = "No project has a budget for these days, so nothing was promised to anyone."
        yield Action(
            "Say what each project is promised", evidence, delivery_url, Link("Import budgets", reverse("import"))
        )
    if waste.part_seconds is not None and any(loss.part == "idle" and not loss.part_seconds for loss in waste.losses):
        evidence = "No telemetry covers these days, so a card that was held idle looks like one at work."
        button = Link("Connect Prometheus", reverse("telemetry-settings", args=[scope.clusters[0].pk]))
        yield Action("Measure what held cards do", evidence, scope.url("idle"), button)
    if waste.cost is None or waste.is_partly_priced:
        evidence = "Cards with no price count in card-hours only."
        yield Action("Put a price on each model", evidence, scope.url("cost"), Link("Open Rates", reverse("rates")))
