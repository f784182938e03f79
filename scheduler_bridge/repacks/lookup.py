from common.errors import Refused
from people.models import User
from scheduler_bridge.clusters import find_cluster
from scheduler_bridge.models import Job
from scheduler_bridge.repacks.deciding import propose_for_job, propose_for_spec
from scheduler_bridge.repacks.models import Repack


def propose_named(*, actor: User | None, cluster: str, job: str, spec: str) -> Repack:
    """Propose, given names as a script has them."""
    if bool(job) == bool(spec):
        raise Refused("Name either a waiting job or a spec.", field="job")
    place = find_cluster(cluster)
    if spec:
        return propose_for_spec(actor=actor, cluster=place, spec=spec)
    jobs = Job.objects.visible_to(actor) if actor else Job.objects.all()
    if found := jobs.filter(cluster=place, job_id=job).order_by("-submit_s").first():
        return propose_for_job(actor=actor, job=found)
    raise Refused(f'{place} has no job "{job[:100]}" that you can see.', field="job")
