"""Finds and makes clusters, and links their users to logins."""

from django.db import transaction

from common.database import lock
from common.errors import Refused
from people.access import require_admin
from people.audit import audit
from people.models import User
from scheduler_bridge.models import Cluster, SchedulerUser

MAX_NAME_LENGTH = 100


def find_cluster(name: str) -> Cluster:
    if cluster := Cluster.objects.filter(name__iexact=name.strip()).first():
        return cluster
    known = ", ".join(Cluster.objects.values_list("name", flat=True)) or "none yet"
    raise Refused(f'There is no cluster "{name}". Clusters: {known}.', field="cluster")


@transaction.atomic
def ensure_cluster(name: str) -> Cluster:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise Refused(f"A cluster's name needs 1 to {MAX_NAME_LENGTH} printable characters.", field="cluster")
    lock("budgets")
    return Cluster.objects.filter(name__iexact=name).first() or Cluster.objects.create(name=name)


@transaction.atomic
def link_login(*, actor: User | None, scheduler_user: SchedulerUser, login: User | None) -> None:
    """The login then sees that user's jobs, whichever project they are in."""
    require_admin(actor, "link scheduler users to logins")
    scheduler_user.login = login
    scheduler_user.save(update_fields=["login"])
    audit(actor, "link login", f"{scheduler_user} on {scheduler_user.cluster}", login=login and login.username)
