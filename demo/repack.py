"""Stages a repack for a visitor. On the lab's own clusters, the queue fills every hole within seconds."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from common.database import lock
from demo import lab
from demo.views import cycle_now
from engine.units import CARD, DAY_S, HOUR_S
from people.access import user_of
from scheduler_bridge.backends.simulated.world import World, open_world
from scheduler_bridge.models import Cluster
from scheduler_bridge.records import JobState, NodeRecord

NAME, MODEL = "dune", "L40S"
LASTS_S = 7 * DAY_S  # Each run lasts and is protected this long, which leaves a visitor over an hour.
# The node, the account, the cards, and whether the job checkpoints. 8 cards stay free, on three nodes.
RUNS = (
    (1, "segmentation", range(3), True),
    (1, "evaluation", range(3, 5), True),
    (2, "manipulation", range(5), False),
    (3, "distillation", range(6), True),
)


@require_POST
def stage(request: HttpRequest) -> HttpResponse:
    with transaction.atomic():
        lock("budgets")
        policy = {"default_min_runtime_s": LASTS_S, "max_min_runtime_s": LASTS_S}
        defaults = {"backend": "simulated", "mode": Cluster.Mode.ENFORCE, "policy": policy, "max_age_s": HOUR_S}
        cluster, _ = Cluster.objects.get_or_create(name=NAME, defaults=defaults)
        with open_world(cluster) as world:
            job_id = _scatter(world, user_of(request).username)
    cycle_now(cluster)
    staged = f"{NAME} is a small cluster, staged so that this job waits on scattered cards."
    messages.success(request, f"{staged} Ask what would help, and the answer offers a repack.")
    return redirect(cluster.jobs.filter(job_id=job_id).first() or cluster)


def _scatter(world: World, user: str) -> str:
    world.nodes = {f"{NAME}-{n}": NodeRecord(name=f"{NAME}-{n}", gpus=8, model=MODEL) for n in (1, 2, 3)}
    for job in list(world.jobs.values()):
        world.end(job, world.now_s, JobState.CANCELLED)
    common = {"models": [MODEL], "job_class": "training", "remaining_s": LASTS_S}
    for node, account, cards, checkpoints in RUNS:
        job = world.add(account=account, parts=len(cards) * CARD, needs={"checkpoints": checkpoints}, **common)
        job.state, job.start_s, job.funding = JobState.RUNNING, world.now_s, [[world.now_s, True]]
        job.name, job.spots = f"{account}-long", [[f"{NAME}-{node}", job.parts, list(cards)]]
    wanted = {"name": "whole-node", "user": user, "parts": 8 * CARD, "min_runtime_s": 8 * HOUR_S}
    return world.add(account=lab.VISITORS_TEAM.account, **wanted, **common).id
