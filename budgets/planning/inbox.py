"""What the quarterly cycle puts in the inbox. Every page counts it, so a plain query goes before a costly one."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Exists, Max, OuterRef, Sum
from django.urls import reverse

from budgets.models import Closing, Line, Role
from budgets.planning.continuing import unplanned
from budgets.planning.models import Draft, Outcome, Proposal, Request, Round
from budgets.planning.reviews import to_score
from budgets.quarters import Quarter
from common import clock
from common.templatetags.figures import hours
from engine.units import DAY_S
from people.inbox import Item
from people.models import User
from tabular.faults import counted

MOST_NAMED = 12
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
    by_round = defaultdict(list)
    for call_id, *proposal in to_score(user).values_list("round", "pk", "project__name", "at_s"):
        by_round[call_id].append(proposal)
    for call in Round.objects.filter(pk__in=list(by_round)).select_related("portfolio"):
        keys, names, times_s = zip(*by_round[call.pk], strict=True)
        detail = ", ".join(names[:MOST_NAMED]) + (", …" if names[MOST_NAMED:] else ".")
        title = f"Score {counted(len(keys), 'proposal')} to {call}"
        yield Item("Review", title, detail, reverse("proposal", args=[keys[0]]), min(times_s))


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
