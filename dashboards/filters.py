"""The filters above the lists. They live in the URL, and one that is wrong shows its error and no rows."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from budgets.balances import known_quarters, nodes_below
from budgets.forms.fields import DayField, LongSelect
from budgets.models import Entry, GpuModel, TreeNode
from budgets.periods import months_of, parse_period
from budgets.quarters import Quarter
from budgets.usage import NOT_NAMED
from budgets.views.lookup import node_in_query, visible_paths
from common.database import InList
from common.errors import Refused
from dashboards.drilldown import Selection
from dashboards.job_search import JobSearch
from dashboards.tables.ledger import entries_of
from people.access import user_of
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.models.jobs import ACTIVE_STATES, STATE_CHOICES
from scheduler_bridge.spans import jobs_alive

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
        self.paths = visible_paths(request)
        choices = [ANY, *self.paths.items()]
        self.fields["project"] = forms.CharField(required=False, widget=LongSelect(choices=choices))
        self.fields["period"] = _one_of(map(str, known_quarters()))
        self.order_fields(["project", "period"])

    def clean_period(self) -> Quarter | None:
        try:
            return Quarter.parse(self.cleaned_data["period"]) if self.cleaned_data["period"] else None
        except Refused as error:
            raise forms.ValidationError(str(error)) from error

    @property
    def quarter(self) -> Quarter | None:
        """That of the chosen period, which may be a month."""
        period = self.cleaned_data.get("period")
        return Quarter.containing(period.first_day) if period else None

    def branch_ids(self, node: TreeNode, quarter: Quarter | None) -> InList:
        """The node and what was below it in that quarter, as in the figure that was clicked."""
        return InList([node.pk, *(key for key in nodes_below(node, quarter) if key in self.paths)])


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
            return Selection(Q(pk=None))
        given = self.cleaned_data
        quarter = Quarter.containing(given["day"]) if given["day"] else given["period"]
        within = Q()
        if self.node:
            within = Q(project__in=self.branch_ids(self.node, quarter))
        elif not self.viewer.sees_everything:
            within = Q(project__in=InList(self.paths))
        if given["assigned"] and not self.node:
            within &= ~Q(project__in=TreeNode.objects.filter(kind=TreeNode.Kind.UNASSIGNED))
        conditions = {
            "user": Q(user__in=[given["user"], ""] if given["user"] == NOT_NAMED else [given["user"]]),
            "account": Q(account__key=given["account"].casefold()),
            "model": Q(model__key=given["model"].casefold()),
            "cluster": Q(cluster=given["cluster"]),
            "funded": Q(funded=given["funded"] == "yes"),
        }
        return Selection(within, Q(*(q for name, q in conditions.items() if given[name])), quarter, given["day"])


class JobFilter(Filter):
    q = _text("Id or name")
    user = _text("User")
    account = _text("Account")
    state = forms.ChoiceField(required=False, choices=[ANY, ("active", "waiting or running"), *STATE_CHOICES])
    mine = forms.ChoiceField(label="Whose", required=False, choices=[("", "Anyone's"), ("true", "Mine")])

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.route = request.path
        periods = (period for quarter in known_quarters() for period in (quarter, *months_of(quarter)))
        self.fields["period"] = _one_of(map(str, periods))
        self.fields["cluster"] = _one_of(Cluster.objects.values_list("name", flat=True))

    def clean_period(self) -> Any:
        try:
            return parse_period(self.cleaned_data["period"]) if self.cleaned_data["period"] else None
        except Refused as error:
            raise forms.ValidationError(str(error)) from error

    def jobs(self) -> QuerySet[Job]:
        if not self.is_valid():
            return Job.objects.none()
        jobs, period = self.jobs_at_any_time(), self.cleaned_data["period"]
        return jobs.filter(jobs_alive(period.start_s, period.end_s)) if period else jobs

    def jobs_at_any_time(self) -> QuerySet[Job]:
        """Call once the form is valid."""
        given = self.cleaned_data
        jobs = Job.objects.visible_to(self.viewer)
        if self.node:
            jobs = jobs.filter(project__in=self.branch_ids(self.node, self.quarter))
        if given["mine"]:
            jobs = jobs.submitted_by(self.viewer)
        if given["q"]:
            self.search = JobSearch.of(given["q"], older="older" in self.data)
            jobs = jobs.filter(self.search.matches)
        if given["user"]:
            jobs = jobs.of_user(given["user"])
        if given["account"]:
            jobs = jobs.filter(account__key=given["account"].casefold())
        if given["cluster"]:
            jobs = jobs.on_clusters(Cluster.objects.filter(name=given["cluster"]), self.viewer)
        if state := given["state"]:
            return jobs.in_states(ACTIVE_STATES if state == "active" else [state])
        return jobs


class LedgerFilter(Filter):
    kind = forms.ChoiceField(required=False, choices=[ANY, *Entry.Kind.choices])

    def entries(self) -> QuerySet[Entry]:
        if not self.is_valid():
            return Entry.objects.none()
        given = self.cleaned_data
        if self.node:
            entries = entries_of(self.branch_ids(self.node, given["period"]), given["period"])
        else:
            entries = Entry.objects.visible_to(self.viewer)
        return entries.filter(**{name: str(given[name]) for name in ("period", "kind") if given[name]})
