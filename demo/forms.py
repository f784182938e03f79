from typing import Any

from django import forms
from django.db.models import QuerySet

from budgets.models import Role, TreeNode
from common.templatetags.figures import cards
from engine.units import CARD, HOUR_S, MINUTE_S
from people.models import User
from scheduler_bridge.models import Cluster, Node, Spec

LANE_LIMITS_S = {"debug": 15 * MINUTE_S, "interactive": 4 * HOUR_S}


def projects_of(user: User) -> QuerySet[TreeNode]:
    """Those in whose name the user may submit a job."""
    nodes = TreeNode.objects.all() if user.sees_everything else TreeNode.objects.where_role(user, Role.MEMBER)
    return nodes.projects().filter(mappings__isnull=False).distinct()


class SpecField(forms.ModelChoiceField):
    def label_from_instance(self, spec: Any) -> str:
        return f"{cards(spec.parts)} × {spec.model}"


class QuotedWork(forms.Form):
    """What a quote's link brings along. Whatever it lacks keeps the default."""

    project = forms.IntegerField()
    model = forms.CharField()
    gpus = forms.FloatField(min_value=0, max_value=10**6)
    hours = forms.FloatField()

    def initial_on(self, cluster: Cluster) -> dict[str, Any]:
        self.full_clean()
        initial = dict(self.cleaned_data)
        specs = cluster.specs.filter(model__name=initial.pop("model", ""), parts__gte=initial.pop("gpus", 0) * CARD)
        return initial | {"spec": specs.order_by("parts").first()}


class SubmitForm(forms.Form):
    project = forms.ModelChoiceField(TreeNode.objects.none(), empty_label=None)
    spec = SpecField(Spec.objects.none(), empty_label=None, label="Cards")
    job_class = forms.ChoiceField(
        label="Kind of work",
        choices=[
            ("training", "Training"),
            ("debug", "Debug: in the fast lane, with up to 2 cards for 15 minutes"),
            ("interactive", "Interactive: in the fast lane, with 1 card for 4 hours"),
        ],
    )
    name = forms.CharField(max_length=200, initial="my-experiment")
    hours = forms.FloatField(label="Hours that it runs", initial=12, min_value=0.05, max_value=1000)
    priority = forms.IntegerField(
        initial=5, min_value=0, max_value=1000, help_text="A higher one goes first, but only within its own project."
    )
    unfunded = forms.BooleanField(label="Run unfunded: it uses no budget, but can be preempted at once", required=False)

    def __init__(self, data: Any, cluster: Cluster, user: User, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.fields["project"].queryset = projects_of(user)  # type: ignore[attr-defined]
        self.fields["spec"].queryset = cluster.specs.select_related("model")  # type: ignore[attr-defined]

    def job_values(self) -> dict[str, Any]:
        data = self.cleaned_data
        spec, limit_s = data["spec"], LANE_LIMITS_S.get(data["job_class"])
        return {
            "account": data["project"].mappings.latest("since_s").account.name,
            "parts": max(spec.parts, CARD) if data["job_class"] == "training" else spec.parts,
            "models": [spec.model.name],
            "name": data["name"],
            "job_class": data["job_class"],
            "remaining_s": round(min(data["hours"] * HOUR_S, limit_s or float("inf"))),
            "time_limit_s": limit_s,
            "priority": data["priority"],
            "needs": {
                "wants_unfunded": data["unfunded"],
                "same_domain": spec.same_domain,
                "node_count": spec.node_count,
            },
        }


class FailureForm(forms.Form):
    node = forms.ModelChoiceField(Node.objects.none(), empty_label=None)
    event = forms.ChoiceField(
        label="What happens",
        initial="node",
        widget=forms.RadioSelect,
        choices=[
            ("node", "The whole node goes down"),
            ("card", "One card fails"),
            ("repair", "It is repaired"),
        ],
    )

    def __init__(self, data: Any, cluster: Cluster) -> None:
        super().__init__(data)
        self.fields["node"].queryset = cluster.nodes.present()  # type: ignore[attr-defined]
