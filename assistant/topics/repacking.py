"""What to do about fragmentation."""

from django.urls import reverse
from django.utils.http import urlencode

from assistant.answer import Answer, Link, job_link
from assistant.asked import Asked
from assistant.topics.choosing import for_one_job
from common.templatetags.figures import cards
from engine.fragmentation import Room
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.repacks.drafting import NoRepack, draft_for_job, draft_for_spec, snapshot_of
from scheduler_bridge.repacks.models import OPEN, Repack
from scheduler_bridge.repacks.wording import summary, visible_jobs, visible_moves
from scheduler_bridge.state.fragmentation import offers_of, spec_fits
from scheduler_bridge.state.turns import in_turn

TRIED = 3  # A repack is drafted for at most this many jobs, and as many specs, on each cluster.
SHAPE_CODES = ("fragmentation", "topology")
APPROVAL = "Nothing moves until an admin approves."


def fragmentation(asked: Asked) -> Answer:
    if asked.query.job:
        return for_one_job(asked, lambda job: _for_job(asked, job))
    answer, clusters = Answer(lines=[]), list(dict.fromkeys(node.cluster for node, _ in asked.card_groups()))
    for cluster in clusters:
        _survey(asked, cluster, answer)
    if not answer.lines:
        where = ", ".join(map(str, clusters))
        answer.lines = [f"Fragmentation blocks nothing on {where}: wherever enough cards are free for a spec, it fits."]
        answer.links = [Link(f"Specs of {c}", reverse("repacks", args=[c.pk])) for c in clusters[:TRIED]]
    return answer


def _for_job(asked: Asked, job: Job) -> Answer:
    try:
        lines, link = _offer(asked, job)
    except NoRepack as error:
        return Answer(lines=[f"A repack would not help job {job.job_id}. {error}"], links=[job_link(job)], job=job)
    return Answer(lines=lines, links=[link, job_link(job)], job=job)


def _offer(asked: Asked, job: Job) -> tuple[list[str], Link]:
    repack = job.repacks.filter(status__in=OPEN).first() or draft_for_job(job)
    lead = (
        f"{repack} is {repack.status} for job {job.job_id}."
        if repack.pk
        else f"A repack would let job {job.job_id} start."
    )
    link = Link(f"The repack for job {job.job_id}", reverse("repack-for-job", args=[job.pk]))
    return [f"{lead} {_summary(asked, repack)}", APPROVAL], link


def _summary(asked: Asked, repack: Repack) -> str:
    return summary(repack, visible_moves(repack, visible_jobs(repack, asked.asker.user)))


def _survey(asked: Asked, cluster: Cluster, answer: Answer) -> None:
    with in_turn(cluster):
        snapshot = snapshot_of(cluster)
    sizes = {offer.name: offer.request.parts for offer in offers_of(cluster)}
    blocked = [
        fit
        for fit in spec_fits(cluster, Room(snapshot))
        if not fit.copies and fit.free_parts >= sizes[fit.spec]
        if asked.accepts(fit.model)
    ]
    waiting = asked.asker.jobs().filter(cluster=cluster, state="waiting", reasons__0__code__in=SHAPE_CODES)
    if asked.model:
        waiting = waiting.filter(model_names__icontains=asked.model.name)
    jobs = list(waiting.order_by("place")[:TRIED])
    if not (blocked or jobs):
        return
    answer.links.append(Link(f"Specs and repacks of {cluster}", reverse("repacks", args=[cluster.pk])))
    if blocked:
        stranded = "; ".join(
            f"{cards(f.free_parts)} {f.model} cards are free, and none is deployable as {f.spec}"
            for f in blocked[:TRIED]
        )
        answer.lines.append(f"{cluster} is fragmented: {stranded}.")
    why_not = ""
    for job in jobs:
        try:
            lines, link = _offer(asked, job)
        except NoRepack as error:
            why_not = why_not or f"No repack helps job {job.job_id}. {error}"
        else:
            answer.lines += lines
            answer.links.append(link)
            return
    for fit in blocked[:TRIED]:
        try:
            repack = draft_for_spec(cluster, fit.spec, snapshot)
        except NoRepack as error:
            why_not = why_not or f"No repack frees {fit.spec}. {error}"
        else:
            answer.lines += [f"A repack would make {fit.spec} deployable. {_summary(asked, repack)}", APPROVAL]
            if asked.asker.sees_everything:
                url = f"{reverse('repack-for-spec', args=[cluster.pk])}?{urlencode({'spec': fit.spec})}"
                answer.links.append(Link(f"The repack for {fit.spec}", url))
            return
    answer.lines.append(why_not)
