"""What the quarterly cycle puts in the inbox. Every page counts it, so a plain query goes before a costly one."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Exists, Max, Min, OuterRef, Sum
from django.urls import reverse

from budgets.models import Closing, Line, Role
from budgets.planning.continuing import unplanned
from budgets.planning.models import Draft, Outcome, Proposal, Request
from budgets.planning.reviews import to_score
from budgets.quarters import Quarter
from common import clock
from common.templatetags.figures import hours
from engine.units import DAY_S
from people.inbox import Item
from people.models import User
from tabular.faults import counted

RESULTS_DUE_DAYS = 14  # Before the quarter's end.


def requests(user: User) -> Iterator[Item]:
    pending = Request.objects.filter(state=Request.State.PENDING, last_day__gte=clock.today())
    if not pending.exists():
        return
    for request in pending.decided_by(user).select_related("project", "model"):
        title, url = f"{request.project}: {request.terms}", request.get_absolute_url()
        yield Item(request.get_kind_display(), title, request.reason, url, request.at_s, decide_url=url)


def reviews(user: User) -> Iterator[Item]:
    if not user.reviewed_rounds.under_way().exists():
        return
    waiting = to_score(user)
    for call_id, count, since_s in waiting.order_by().values_list("round").annotate(Count("pk"), Min("at_s")):
        first = list(waiting.filter(round=call_id).select_related("project", "round__portfolio")[:12])
        title = f"Score {counted(count, 'proposal')} to {first[0].round}"
        detail = ", ".join(proposal.project.name for proposal in first) + (", …" if count > len(first) else ".")
        yield Item("Review", title, detail, first[0].get_absolute_url(), since_s)


def plans(user: User) -> Iterator[Item]:
    """A quarter that started with no plan, and a share that a plan above left for this owner to divide."""
    if not (user.is_superuser or user.memberships.filter(role=Role.OWNER).exists()):
        return
    current = Quarter.current()
    for warning in unplanned(user):
        url = f"{reverse('planning')}?period={current}"
        yield Item("Plan", f"Plan {current} for {warning.node}", str(warning), url, current.start_s)
    owned = user.memberships.filter(role=Role.OWNER, node__kind="portfolio", node__parent__isnull=False).values("node")
    published = Draft.objects.filter(portfolio=OuterRef("node"), period=OuterRef("entry__period"), published_s__gt=0)
    shares = Line.objects.filter(~Exists(published), node__in=owned, entry__period__gt=str(current)).order_by()
    for path, period, held, at_s in shares.values_list("node__path", "entry__period").annotate(
        Sum("gpu_seconds"), Max("entry__at_s")
    ):
        if held > 0:
            detail = f"It holds {hours(int(held))} GPU-hours that no project has yet."
            yield Item("Plan", f"Divide {path} for {period}", detail, f"{reverse('planning')}?period={period}", at_s)


def results(user: User) -> Iterator[Item]:
    due = Quarter.containing(clock.today() + timedelta(days=RESULTS_DUE_DAYS)).plus(-1)
    if not Outcome.objects.filter(proposal__round__period=str(due), verdict="").exists():
        return
    led = user.memberships.filter(role__in=Role.LEAD.or_stronger(), node__archived_s=None).values("node")
    unreported = Outcome.objects.filter(proposal=OuterRef("pk"), verdict="")
    funded = Line.objects.filter(node=OuterRef("project"), entry__period=str(due))
    proposals = Proposal.objects.filter(Exists(unreported), Exists(funded), project__in=led, round__period=str(due))
    for proposal in proposals.exclude(Exists(Closing.objects.filter(period=str(due)))).select_related("project"):
        title, detail = f"Report what {proposal.project} achieved in {due}", "It goes into the quarter's report."
        url = reverse("proposal-results", args=[proposal.pk])
        yield Item("Results", title, detail, url, due.end_s - RESULTS_DUE_DAYS * DAY_S)
