from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from budgets.forms.fields import LongSelect
from budgets.models import Role, TreeNode
from common.forms import form_page, posted
from common.templatetags.figures import span
from people.access import require_admin, user_of
from signin.groups import add_rule, remove_rule
from signin.models import SITE_RIGHTS, GroupRule


class RuleForm(forms.ModelForm):
    right = forms.ChoiceField(label="Role", choices=[("", "Choose one"), *Role.choices, *SITE_RIGHTS.items()])
    node = forms.ModelChoiceField(
        TreeNode.objects.exclude(kind=TreeNode.Kind.UNASSIGNED),
        label="On",
        required=False,
        empty_label="The whole site",
        widget=LongSelect,
    )

    class Meta:
        model = GroupRule
        fields = ["group", "right", "node"]


def rules(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    require_admin(user, "map groups to roles")

    def perform(form: RuleForm) -> str:
        add_rule(actor=user, **form.cleaned_data)
        return request.path

    return form_page(
        request,
        RuleForm(posted(request)),
        perform,
        template="signin/groups.html",
        rules=GroupRule.objects.select_related("node"),
        has_provider=bool(settings.OIDC_ISSUER or settings.LDAP_URL),
    )


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    require_admin(user_of(request), "map groups to roles")
    remove_rule(actor=user_of(request), rule=get_object_or_404(GroupRule, pk=pk))
    return redirect("groups")


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    wait_s = int(settings.AXES_COOLOFF_TIME.total_seconds())
    response = render(request, "refused.html", {"error": f"Too many wrong passwords. Wait {span(wait_s)}."}, status=429)
    response["Retry-After"] = wait_s
    return response
