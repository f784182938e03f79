"""Forms that change the tree, its members and its accounts."""

from datetime import date
from typing import Any

from django import forms

from budgets import cost_centres
from budgets.access import has_role
from budgets.forms.fields import DayField, LongSelect, NodeField
from budgets.models import Role, TreeNode
from budgets.tree import MAX_CARDS, MAX_NAME_LENGTH
from common.editing import EditForm
from people.forms import InviteForm
from people.models import User

ROLES = {
    Role.OWNER: "Owner: funds what lies below",
    Role.LEAD: "Lead: runs it, and adds members and viewers",
    Role.MEMBER: "Member: works in it",
    Role.VIEWER: "Viewer: only looks",
}


def _description() -> forms.CharField:
    return forms.CharField(required=False, max_length=2_000, widget=forms.Textarea({"rows": 2}))


def _parents(user: User, *, but_not_under: TreeNode | None = None, initial: object) -> NodeField:
    portfolios = TreeNode.objects.where_role(user, Role.OWNER).filter(kind=TreeNode.Kind.PORTFOLIO)
    if but_not_under:
        portfolios = portfolios.exclude(pk__in=TreeNode.objects.under(but_not_under))
    top = "The top of the tree" if user.is_superuser else None
    return NodeField("Under", portfolios, nothing=top, initial=initial or NodeField.NOTHING)


class NameForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH)


class RenameForm(NameForm, EditForm):
    pass


class NewNodeForm(NameForm):
    description = _description()
    account = forms.CharField(
        label="Scheduler account",
        required=False,
        max_length=200,
        help_text="The Slurm account or Kubernetes namespace whose jobs it pays for. Without one, it pays for none.",
    )

    def __init__(self, data: Any, *, user: User, kind: str, parent: TreeNode | None, **options: Any) -> None:
        super().__init__(data, **options)
        self.fields["parent"] = _parents(user, initial=parent and parent.pk)
        if kind == TreeNode.Kind.PORTFOLIO:
            del self.fields["account"]
        self.order_fields(["name", "parent"])


class MoveForm(EditForm):
    def __init__(self, data: Any, *, user: User, node: TreeNode) -> None:
        super().__init__(data)
        self.fields["parent"] = _parents(user, but_not_under=node, initial=node.parent_id)


class SettingsForm(EditForm):
    description = _description()
    when_spent = forms.ChoiceField(label="When the budget is spent", choices=TreeNode.WhenSpent.choices)
    max_cards = forms.IntegerField(
        label="Card cap", required=False, min_value=0, max_value=MAX_CARDS, help_text="Held at once. Empty is no cap."
    )
    allowed_pools = forms.CharField(required=False, max_length=2_000, help_text="Separated by commas. Empty is all.")

    def __init__(self, data: Any, *, user: User, node: TreeNode) -> None:
        initial = {name: getattr(node, name) for name in self.base_fields}
        super().__init__(data, initial=initial | {"allowed_pools": ", ".join(node.allowed_pools)})
        self.sets_limits = has_role(user, Role.OWNER, node.parent or node)
        if node.kind != TreeNode.Kind.PROJECT:
            del self.fields["when_spent"]
        if not self.sets_limits:
            for name in ("max_cards", "allowed_pools"):
                self.fields[name].disabled = True
                self.fields[name].help_text = "Set by an owner of the portfolio above."

    def limits(self) -> tuple[int | None, list[str]] | None:
        pools = dict.fromkeys(pool.strip() for pool in self.cleaned_data["allowed_pools"].split(","))
        return (self.cleaned_data["max_cards"], [pool for pool in pools if pool]) if self.sets_limits else None


class RoleForm(forms.Form):
    def __init__(self, data: Any, *, roles: list[Role]) -> None:
        super().__init__(data)
        users = {str(user.pk): user for user in User.objects.filter(is_active=True)}
        names = [(key, f"{u} ({u.username})" if u.get_full_name() else u.username) for key, u in users.items()]
        self.fields["user"] = forms.TypedChoiceField(
            label="Person", choices=[("", "Choose…"), *names], coerce=users.get, widget=LongSelect
        )
        self.fields["role"] = forms.ChoiceField(choices=[(role, ROLES[role]) for role in roles], initial=Role.MEMBER)


class InviteWithRoleForm(InviteForm):
    role = forms.ChoiceField(choices=[("", "None for now"), *ROLES.items()], required=False)

    def __init__(self, data: Any, *, user: User) -> None:
        super().__init__(data)
        nodes = TreeNode.objects.where_role(user, Role.OWNER)
        self.fields["node"] = NodeField("Of the project or portfolio", nodes, required=False)
        self.order_fields(["username", "full_name", "email", "role", "node"])
        if not nodes:
            del self.fields["role"], self.fields["node"]

    def clean(self) -> None:
        role, node = self.cleaned_data.get("role"), self.cleaned_data.get("node")
        if role and not node:
            self.add_error("node", "Choose where the role holds.")
        elif node and not role:
            self.add_error("role", f"Choose their role in {node}.")


class MemberCapForm(EditForm):
    percent = forms.IntegerField(
        label="Percent of the project's budget",
        required=False,
        min_value=0,
        max_value=100,
        help_text="Empty is no cap.",
    )


class CostCentreForm(forms.Form):
    name = forms.CharField(
        label="Cost centre",
        required=False,
        max_length=cost_centres.MAX_NAME_LENGTH,
        help_text="Its code or name, as your finance office writes it. Empty takes that of the portfolio above.",
    )
    since = DayField(label="From", required=False)

    def __init__(self, data: Any, *, offered: date) -> None:
        super().__init__(data)
        day = "the start" if offered == cost_centres.THE_START else f"{offered.day} {offered:%b %Y}"
        self.fields["since"].help_text = f"Empty is from {day}."


class AccountForm(forms.Form):
    account = forms.CharField(max_length=200, help_text="A Slurm account or a Kubernetes namespace.")
    since = DayField(
        required=False,
        help_text="Empty is now. An account's first project takes all its past usage, whatever the day.",
    )
    fold_label = "If the account changes projects"

    def __init__(self, data: Any, *, user: User, project: TreeNode | None, account: str) -> None:
        super().__init__(data, initial={"account": account})
        projects = TreeNode.objects.where_role(user, Role.OWNER).projects()
        if not project and len(namesakes := projects.filter(name__iexact=account)[:2]) == 1:
            project = namesakes[0]
        self.fields["project"] = NodeField("Project", projects, initial=project and project.pk)
        self.order_fields(["account", "project"])
        self.folded = [] if self.is_bound else ["since"]  # A refusal may be about the day.
