"""A query with its names and times looked up, within the asker's rights. Every answer starts from one."""

import re
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django.db.models import Q, QuerySet
from django.urls import reverse

from assistant.answer import Link
from assistant.asker import Asker
from assistant.measures import MEASURES
from assistant.query import KEY_MARK, ME, OURS, Query
from budgets.balances import nodes_below
from budgets.models import GpuModel, TreeNode
from budgets.models.tree import UNASSIGNED
from budgets.periods import Days, Month, parse_period
from budgets.quarters import Quarter
from common import clock
from common.database import InList
from common.errors import Refused
from common.links import moment_address
from common.templatetags.figures import amount, when
from engine.units import CARD
from people.models import User
from scheduler_bridge.models import Cluster, Job, Node, Run
from scheduler_bridge.models.clusters import CardGroup

if TYPE_CHECKING:
    from scheduler_bridge.state.moments import Moment

MAPS = 4


class Asked:
    """It refuses a name that is hidden in the same words as one that does not exist."""

    def __init__(self, asker: Asker, query: Query) -> None:
        self.asker, self.query = asker, query
        self.project = asker.project_called(query.project) if query.project not in ("", OURS) else None
        self.cluster: Cluster | None = _one(Cluster.objects.all(), "cluster", query.cluster)
        self.model: GpuModel | None = _one(GpuModel.objects.all(), "GPU model", query.model)
        self.node = self._node()
        self.users = self._users()
        self.period = _period(query.period) if query.period else None
        self.at_s = _past_time_s(query.at) if query.at else None

    def _node(self) -> Node | None:
        if not (name := self.query.node):
            return None
        found = list(Node.objects.filter(name__iexact=name, cluster__in=self.clusters))
        if len(found) != 1:
            raise Refused(
                f"Several clusters have a node {name}. Name one." if found else f'There is no node "{name[:60]}".'
            )
        return found[0]

    def _users(self) -> list[tuple[str, str]] | None:
        """Each one's cluster and name. An empty cluster is any."""
        name, login = self.query.user, self.asker.user
        if name != ME:
            found = self.asker.users_called([name.lower()]) if name else None
            if name and not found:
                raise Refused(f'There is no user "{name[:60]}" that you can see.', field="user")
            return [("", user) for user in sorted({name} & found or found)] if found else None
        if login is None:
            raise Refused("On the server I do not know who you are. Add --as USER.")
        return list(login.scheduler_users.values_list("cluster__name", "name"))

    @property
    def viewer(self) -> User:
        """For the reports that need a user. The server's command line reads them as an admin."""
        return self.asker.user or User(is_superuser=True)

    def month_or_quarter(self) -> Quarter | Month:
        if not isinstance(period := self.period_or_quarter(), Quarter | Month):
            raise Refused("That is for a whole month or quarter.", field="period")
        return period

    def quarter(self) -> Quarter:
        """For a measure that takes only quarters. With none, it is the current one."""
        self.period = self.period or Quarter.current()
        return Quarter.containing(self.period.first_day)

    def period_or_quarter(self) -> Quarter | Days:
        return self._begun(self.period or Quarter.current())

    def period_or_week(self) -> Quarter | Days:
        return self._begun(self.period or Days(clock.today() - timedelta(days=6), clock.today()))

    def _begun(self, period: Quarter | Days) -> Quarter | Days:
        self.period = period
        if period.first_day > clock.today():
            raise Refused(f"{period_text(period)} has not begun.", field="period")
        return period

    @property
    def when(self) -> str:
        if self.at_s:
            return f"at {when(self.at_s)}"
        if (period := self.period) is None:
            return "now"
        word = "in" if isinstance(period, Quarter | Month) else "on" if period.first_day == period.last_day else "from"
        return f"{word} {period_text(period)}"

    @cached_property
    def paths(self) -> dict[int, str]:
        return dict(self.asker.tree().order_by().values_list("pk", "path"))

    @cached_property
    def tops(self) -> list[TreeNode]:
        """The project named, or else the topmost that the asker may see."""
        nodes = self.asker.tree().exclude(kind=TreeNode.Kind.UNASSIGNED)
        return [self.project] if self.project else [node for node in nodes if node.parent_id not in self.paths]

    @property
    def whose(self) -> str:
        return self.tops[0].path if len(self.tops) == 1 else "All that you can see"

    @property
    def who(self) -> str:
        """The subject of a sentence about use."""
        if self.query.user:
            return "You" if self.query.user == ME else self.query.user
        has_unassigned = UNASSIGNED in self.paths.values()  # It lies outside every portfolio.
        if self.project or not (self.asker.sees_everything or has_unassigned):
            return self.whose
        return "All projects" if len(self.paths) == TreeNode.objects.count() else "All that you can see"

    @cached_property
    def branch_keys(self) -> set[int]:
        """The project and what hung below it in the period, as on its page."""
        if not self.project:
            return set(self.paths)
        quarter = Quarter.containing(self.period.last_day) if self.period else None
        return {self.project.pk, *(key for key in nodes_below(self.project, quarter) if key in self.paths)}

    def branch(self) -> InList:
        return InList(self.branch_keys)

    def of_users(self, cluster_field: str, name_field: str) -> Q:
        found = Q(pk=None) if self.users is not None else Q()
        for cluster, name in self.users or ():
            found |= Q(**{name_field: name}, **({cluster_field: cluster} if cluster else {}))
        return found

    def jobs(self) -> QuerySet[Job]:
        """Those that pass every filter but the time and the state."""
        jobs, query = self.asker.jobs().filter(self.of_users("cluster__name", "user__name")), self.query
        if self.project:
            jobs = jobs.filter(project__in=self.branch())
        if self.cluster:
            jobs = jobs.filter(cluster=self.cluster)
        if self.model:
            named = {"model_names__iregex": rf"(^|\|){re.escape(self.model.name)}(\||$)"}
            jobs = jobs.filter(Q(**named) | Q(model_names="", pk__in=Run.objects.filter(**named).values("job")))
        if query.gpus:
            jobs = jobs.filter(parts=query.gpus * CARD)
        if query.job_class:
            jobs = jobs.filter(job_class__in=[query.job_class, *([""] if query.job_class == "batch" else [])])
        return jobs

    def accepts(self, model_names: str) -> bool:
        return self.model is None or self.model.key in model_names.casefold().split("|")

    @cached_property
    def clusters(self) -> list[Cluster]:
        return [self.cluster] if self.cluster else list(Cluster.objects.all())

    def card_groups(self) -> list[tuple[Node, CardGroup]]:
        nodes = Node.objects.filter(cluster__in=self.clusters).present().select_related("cluster", "model")
        nodes = nodes.filter(pk=self.node.pk) if self.node else nodes
        found = [(node, group) for node in nodes for group in node.groups if self.accepts(group.model)]
        if not found:
            raise Refused(
                f"There are no {f'{self.model} ' if self.model else ''}cards on "
                f"{self.node or self.cluster or 'any cluster'}."
            )
        return found

    @cached_property
    def moments(self) -> list["Moment"]:
        from scheduler_bridge.state.moments import Moment  # It loads the engine, which most answers do without.

        moments = [
            Moment(cluster, self.at_s or clock.now_s())
            for cluster in self.clusters
            if cluster.jobs.exists() or cluster.seen_s
        ]
        if unknown := [moment for moment in moments if not moment.is_covered]:
            raise Refused(" ".join(text for moment in unknown for text in moment.caveats()))
        return moments

    def node_maps(self) -> list[Link]:
        clusters = list(dict.fromkeys(node.cluster for node, _ in self.card_groups()))
        return [Link(f"The nodes of {cluster}", f"{cluster.get_absolute_url()}#map") for cluster in clusters[:MAPS]]

    def cockpit_filters(self) -> dict[str, str]:
        days = {"from": self.period.first_day, "to": min(clock.today(), self.period.last_day)} if self.period else {}
        named: dict[str, Any] = {"cluster": self.cluster, "model": self.model, "project": self.project, **days}
        return {name: str(value) for name, value in named.items() if value}

    def cockpit(self, view: str) -> str:
        return f"{reverse('operations', args=[view])}?{urlencode(self.cockpit_filters())}".rstrip("?")

    def moment_url(self) -> str:
        return moment_address(self.at_s or clock.now_s(), **self.cockpit_filters())

    def list_filters(self) -> dict[str, Any]:
        """For the lists of jobs and runs."""
        names = {name for _, name in self.users or ()}
        user = names.pop() if len(names) == 1 else None
        return {"project": self.project and self.project.pk, "cluster": self.cluster, "user": user}

    def reading(self, job: Job | None) -> list[str]:
        """The query in words, with the defaults that its answer took."""
        query, measure = self.query, MEASURES[self.query.measure]
        is_ours = (
            measure.takes("project")
            and not (query.user or query.job or job)
            and (query.project or "utili" not in query.measure)
        )
        bounds = [
            f"{name} {amount(value)}" for name in ("above", "below") if (value := getattr(query, name)) is not None
        ]
        parts = [
            measure.label,
            job or ("" if query.job.startswith(KEY_MARK) else query.job and f"job {query.job}"),
            self.project or (is_ours and self.who.replace("All", "all")),
            "yours" if query.user == ME else query.user,
            when(self.at_s) if self.at_s else self.period and period_text(self.period),
            *(
                self.cluster,
                self.node,
                self.model,
                query.award,
                query.cost_centre,
                query.state.replace("_", " "),
                query.job_class,
            ),
            query.count and f"{query.count:,} jobs",
            query.gpus and f"{query.gpus:,} cards",
            query.hours and f"{amount(query.hours)} h",
            query.figure.replace("_", " ").replace("gpu hours", "GPU-hours").replace("card hours", "card-hours"),
            query.by and f"by {query.by.replace('_', ' ')}",
            *bounds,
            query.order and f"{query.order} first",
            query.limit and f"the first {query.limit:,}",
        ]
        return [str(part) for part in parts if part]


def period_text(period: Quarter | Days) -> str:
    if isinstance(period, Quarter):
        return str(period)
    if isinstance(period, Month):
        return f"{period.first_day:%B %Y}"
    first, last = (f"{day.day} {day:%b %Y}" for day in (period.first_day, period.last_day))
    return first if first == last else f"{first.removesuffix(f' {period.last_day.year}')} to {last}"


def _one(rows: QuerySet[Any], kind: str, name: str) -> Any:
    if name and not (found := rows.filter(name__iexact=name).first()):
        known = ", ".join(rows.values_list("name", flat=True)[:12]) or "none"
        raise Refused(f'There is no {kind} "{name[:60]}" here. There are: {known}.')
    return found if name else None


def _period(text: str) -> Quarter | Days:
    if not re.match(r"\d{4}-\d\d-", text):
        return parse_period(text)
    first, _, last = text.partition("..")
    try:
        days = Days(date.fromisoformat(first), date.fromisoformat(last or first))
    except ValueError:
        days = None
    if not days or not date(1971, 1, 1) <= days.first_day <= days.last_day < date(2200, 1, 1):
        raise Refused(f'"{text[:40]}" is not a day, or a first and a last day.', field="period")
    return days


def _past_time_s(text: str) -> int:
    from scheduler_bridge.state.moments import past_time_s  # It loads the engine, which most answers do without.

    return past_time_s(text)
