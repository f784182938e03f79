"""Watches the outcome: whether the projects of each connected cluster get what they are owed."""

from math import inf

from django.db import transaction

from budgets.balances import balances
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.database import consistent_read
from dashboards.delivery import is_far_behind
from engine.units import CARD, DECIMALS, HOUR_S
from people.events.models import Topic
from people.events.publishing import News, publish
from people.notices import notify, operators
from scheduler_bridge.models import Cluster
from scheduler_bridge.spans import jobs_during
from scheduler_bridge.state.delivery import ProjectDelivery, RecentDelivery
from scheduler_bridge.state.policy import policy_of

DAYS = 7
LOOKAHEADS_BEHIND = 3  # A day, by default. A shorter lag is a wait for protections to end.


def watch_delivery() -> None:
    """What runs on a timer."""
    if not Cluster.objects.exclude(backend="").exists():
        return
    with consistent_read():
        found = _recent_delivery()
    for cluster, delivery in found.items():
        with transaction.atomic():
            known = {project.id for project in RecentDelivery.of(cluster).far_behind}
            delivery.store(cluster)
            if new := [project.id for project in delivery.far_behind if project.id not in known]:
                notify(
                    operators(),
                    key=f"behind:{cluster.pk}:{clock.today()}:{new[0]}",
                    kind="delivery",
                    text=f"On {cluster}: {delivery.warning} Its queue tells why their jobs wait.",
                    url=f"{cluster.get_absolute_url()}#delivery",
                )
                publish(Topic.DELIVERY, (_news(project) for project in delivery.far_behind if project.id in new))


def _news(project: ProjectDelivery) -> News:
    """Once a day, though it is behind on every cluster where it has jobs."""
    amounts = {name: round(getattr(project, name) / HOUR_S, DECIMALS) for name in ("owed", "delivered")}
    return News("behind", {"project": project.path, **amounts}, once=f"behind:{project.id}:{clock.today()}")


def _recent_delivery() -> dict[Cluster, RecentDelivery]:
    # These load pandas, which most commands do without.
    from dashboards.summaries.calendar import Calendar, day_at, midnight_s
    from dashboards.summaries.owed import delivery_between
    from dashboards.summaries.period import Period

    today, rates, clusters = day_at(clock.now_s()), RateCard(), list(Cluster.objects.all())
    connected = [cluster for cluster in clusters if cluster.backend]
    calendars = [Calendar(cluster, rates) for cluster in clusters]
    if (covered := Period(calendars, today - DAYS + 1, today).covered) is None:
        return dict.fromkeys(connected, RecentDelivery())
    totals = delivery_between(calendars, [midnight_s(today - DAYS + 1), midnight_s(today + 1)], rates)
    amounts = {int(key): row for key, *row in zip(totals.projects, *(column[0] for column in totals[1:]), strict=True)}
    standing = balances(Quarter.current())
    found = {}
    for cluster in connected:
        patience_s = LOOKAHEADS_BEHIND * policy_of(cluster).lookahead_s
        with_jobs = set(jobs_during(cluster, *covered).values_list("project_id", flat=True).distinct())
        projects = []
        for key in with_jobs & amounts.keys() & standing.keys():
            _, owed, delivered, behind_s = amounts[key]
            lags = is_far_behind(owed=owed, delivered=delivered, behind_s=behind_s, patience_s=patience_s)
            project = ProjectDelivery(
                id=key,
                path=standing[key].path,
                owed=round(owed / CARD),
                delivered=round(delivered / CARD),
                # A project that has spent its budget is meant to go last.
                is_far_behind=bool(lags and owed >= CARD and standing[key].remaining > 0),
            )
            projects.append(project)
        projects.sort(key=lambda p: (not p.is_far_behind, inf if p.ratio is None else p.ratio, p.path))
        found[cluster] = RecentDelivery(since_s=covered[0], until_s=covered[1], projects=projects)
    return found
