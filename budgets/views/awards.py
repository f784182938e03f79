"""Pages that record, amend and hand out an award."""

from dataclasses import asdict
from decimal import Decimal

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from budgets.awards.funding import fund_project
from budgets.awards.terms import delete_award, save_award, terms_of
from budgets.forms.awards import FundingForm, NewAwardForm, TermsForm
from budgets.models import Award
from budgets.preview.pages import asks_first, confirming
from budgets.views.lookup import node_in_query
from common.editing import edit_page, guarded
from common.forms import form_page, posted
from engine.units import HOUR_S
from people.access import require_admin, user_of


def visible_award(request: HttpRequest, pk: int) -> Award:
    return get_object_or_404(Award.objects.visible_to(user_of(request)), pk=pk)


@asks_first
@guarded("budgets")
def create(request: HttpRequest) -> HttpResponse:
    user, back, title = user_of(request), reverse("awards"), "Record an award"
    require_admin(user, "record an award")

    def perform(form: NewAwardForm) -> str:
        terms, given = form.terms(), form.cleaned_data
        models = given.get("models", ())
        with confirming(request, f"The award {terms.reference} was recorded", title=title, submit="Record", back=back):
            award = save_award(actor=user, terms=terms, models=models)
            if given["project"]:
                funding = {"project": given["project"], "gpu_seconds": award.gpu_seconds, "split": given["split"]}
                fund_project(actor=user, award=award, models=models, **funding)
        messages.success(request, f"{award} was recorded.")
        return award.get_absolute_url()

    form = NewAwardForm(posted(request), project=node_in_query(request, "project"))
    intro = (
        "An award is time or money from a funder. It is spent only within its days, and keeps what a quarter leaves."
    )
    return form_page(request, form, perform, title=title, intro=intro, submit="Record", back=back)


@asks_first
@guarded("budgets")
def amend(request: HttpRequest, pk: int) -> HttpResponse:
    user, award = user_of(request), visible_award(request, pk)
    require_admin(user, "amend an award")
    back, title = award.get_absolute_url(), f"Amend {award}"

    def save(form: TermsForm) -> None:
        with confirming(request, f"The award {award} was amended", title=title, submit="Amend", back=back):
            save_award(actor=user, award=award, terms=form.terms())

    initial = asdict(terms_of(award))
    if (gpu_seconds := initial.pop("gpu_seconds")) is not None:
        initial["gpu_hours"] = f"{round(Decimal(gpu_seconds) / HOUR_S, 4).normalize():f}"
    return edit_page(request, TermsForm(posted(request), initial=initial), save, back=back, title=title)


@asks_first
def fund(request: HttpRequest, pk: int) -> HttpResponse:
    user, award = user_of(request), visible_award(request, pk)
    require_admin(user, "fund a project from an award")
    back, title = award.get_absolute_url(), f"Fund a project from {award}"

    def perform(form: FundingForm) -> str:
        with confirming(request, f"The funding from {award} was changed", title=title, submit="Fund", back=back):
            fund_project(actor=user, award=award, **form.values())
        messages.success(request, f"The funding of {form.cleaned_data['project']} was set.")
        return back

    project, earmarks = node_in_query(request, "project"), list(award.earmarks.all())
    models = request.GET.getlist("models") if project or len(earmarks) != 1 else earmarks[0].model_keys
    form = FundingForm(posted(request), award=award, initial={"project": project and project.pk, "models": models})
    return form_page(request, form, perform, title=title, submit="Fund", back=back)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    user, award = user_of(request), visible_award(request, pk)
    require_admin(user, "delete an award")

    def perform(form: forms.Form) -> str:
        delete_award(actor=user, award=award)
        messages.success(request, f"{award} was deleted.")
        return reverse("awards")

    intro, back = "Only an award that has never funded a project can be deleted.", award.get_absolute_url()
    form = forms.Form(posted(request))
    return form_page(request, form, perform, title=f"Delete {award}", intro=intro, submit="Delete", back=back)
