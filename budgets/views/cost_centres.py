"""The cost centres that a node has had, and the form that sets one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from budgets.cost_centres import THE_START, CostCentres, offered_day, set_cost_centre
from budgets.forms.tree import CostCentreForm
from budgets.models import Role
from budgets.views.lookup import node_with_role
from common import clock
from common.forms import form_page, posted
from people.access import user_of


def cost_centre(request: HttpRequest, pk: int) -> HttpResponse:
    node = node_with_role(request, pk, Role.OWNER, "set its cost centre")

    def perform(form: CostCentreForm) -> str:
        is_changed = set_cost_centre(actor=user_of(request), node=node, **form.cleaned_data)
        messages.success(request, "The cost centre was saved." if is_changed else "Nothing was changed.")
        return request.path

    context = {
        "node": node,
        "today": CostCentres().on(clock.today(), node.pk),
        "history": node.cost_centres.reverse(),
        "the_start": THE_START,
    }
    form = CostCentreForm(posted(request), offered=offered_day(node))
    return form_page(request, form, perform, template="budgets/cost_centre.html", **context)
