"""The filters above the lists. They live in the URL, and one that is wrong shows its error and no rows."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from budgets.balances import balances, known_quarters
from budgets.forms.fields import DayField, NodeField
from budgets.models import Entry, GpuModel, Segment, TreeNode
from budgets.quarters import Quarter
from budgets.usage import NOT_NAMED
from budgets.views.lookup import node_in_query
from common import clock
from common.errors import Refused
from dashboards.drilldown import ALL_TIME, Selection
from dashboards.tables.ledger import entries_of
from people.access import user_of
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.models.jobs import ACTIVE_STATES, STATE_CHOICES

ANY = ("", "Any")


def _text(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=200, widget=forms.TextInput({"size": 12}))


def _one_of(names: Any) -> forms.CharField:
    return forms.CharField(required=False, widget=forms.Select(choices=[ANY, *((name, name) for name in names)]))


class Filter(forms.Form):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET)
        self.viewer = user_of(request)
        self.node = node_in_query(request, "project")
        self.visible = TreeNode.objects.visible_to(self.viewer)
        self.fields["project"] = NodeField("Project", self.visible.only("path"), prompt="Any", required=False)
        self.fields["period"] = _one_of(map(str, known_quarters()))
        self.order_fields(["project", "period"])

    def clean_period(self) -> Quarter | None:
        try:
            return Quarter.parse(self.cleaned_data["period"]) if self.cleaned_data["period"] else None
        except Refused as error:
            raise forms.ValidationError(str(error)) from error

    def branch_ids(self, node: TreeNode, quarter: Quarter | None) -> list[int]:
        """The node and what was below it in that quarter, as in the figure that was clicked."""
        if quarter is None:
            return list(self.visible.under(node).values_list("pk", flat=True))
        balance = balances(quarter, self.viewer).get(node.pk)
        return [below.node.pk for below in balance.walk()] if balance else [node.pk]


class RunFilter(Filter):
    day = DayField(required=False)
    user = _text("User")
    account = _text("Account")
    funded = forms.ChoiceField(label="Funding", required=False, choices=[ANY, ("yes", "Funded"), ("no", "Unfunded")])
    assigned = forms.CharField(required=False, widget=forms.HiddenInput)  # Totals over projects leave Unassigned out.

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.fields["model"] = _one_of(GpuModel.objects.values_list("name", flat=True))
        self.fields["cluster"] = _one_of(Cluster.objects.values_list("name", flat=True))

    def selection(self) -> Selection:
        if not self.is_valid():
            return Selection(Segment.objects.none(), *ALL_TIME)
        given = self.cleaned_data
        quarter, day = given["period"], given["day"]
        start_s, end_s = (quarter.start_s, quarter.end_s) if quarter else ALL_TIME
        if day:
            quarter = Quarter.containing(day)
            start_s, end_s = clock.midnight_s(day), clock.midnight_s(day + timedelta(days=1))

        segments = Segment.objects.all()
        if self.node:
            segments = segments.filter(project__in=self.branch_ids(self.node, quarter))
        elif not self.viewer.sees_everything:
            segments = segments.filter(project__in=list(self.visible.values_list("pk", flat=True)))
        if given["assigned"] and not self.node:
            segments = segments.exclude(project__kind=TreeNode.Kind.UNASSIGNED)
        conditions = {
            "user": Q(user__in=[given["user"], ""] if given["user"] == NOT_NAMED else [given["user"]]),
            "account": Q(account__key=given["account"].casefold()),
            "model": Q(model__key=given["model"].casefold()),
            "cluster": Q(cluster=given["cluster"]),
            "funded": Q(funded=given["funded"] == "yes"),
        }
        return Selection(segments.filter(*(q for name, q in conditions.items() if given[name])), start_s, end_s)


class JobFilter(Filter):
    q = _text("Id or name")
    user = _text("User")
    account = _text("Account")
    state = forms.ChoiceField(required=False, choices=[ANY, ("active", "waiting or running"), *STATE_CHOICES])

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.fields["cluster"] = _one_of(Cluster.objects.values_list("name", flat=True))

    def jobs(self) -> QuerySet[Job]:
        if not self.is_valid():
            return Job.objects.none()
        given = self.cleaned_data
        jobs = Job.objects.visible_to(self.viewer)
        if self.node:
            jobs = jobs.filter(project__in=self.branch_ids(self.node, given["period"]))
        if given["period"]:
            jobs = jobs.filter(alive_in(given["period"]))
        conditions = {
            "q": named(given["q"]),
            "user": Q(user__name=given["user"]),
            "account": Q(account__key=given["account"].casefold()),
            "state": Q(state__in=ACTIVE_STATES if given["state"] == "active" else [given["state"]]),
            "cluster": Q(cluster__name=given["cluster"]),
        }
        return jobs.filter(*(q for name, q in conditions.items() if given[name]))


class LedgerFilter(Filter):
    kind = forms.ChoiceField(required=False, choices=[ANY, *Entry.Kind.choices])

    def entries(self) -> QuerySet[Entry]:
        if not self.is_valid():
            return Entry.objects.none()
        given = self.cleaned_data
        if self.node:
            entries = entries_of(self.branch_ids(self.node, given["period"]))
        else:
            entries = Entry.objects.visible_to(self.viewer)
        return entries.filter(**{name: str(given[name]) for name in ("period", "kind") if given[name]})


def named(text: str) -> Q:
    return Q(job_id__icontains=text) | Q(name__icontains=text)


def alive_in(quarter: Quarter) -> Q:
    """Jobs that waited or ran at some time in the quarter."""
    lasted = Q(last_s__gte=quarter.start_s)
    if quarter.start_s <= clock.now_s():
        lasted |= Q(state__in=ACTIVE_STATES)
    return lasted & Q(submit_s__lt=quarter.end_s)
