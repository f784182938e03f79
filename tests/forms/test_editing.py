"""Every editing form saves only what its user changed, and shows a clash."""

import re
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import NamedTuple

import pytest
from django import forms
from django.conf import settings
from django.urls import get_resolver, resolve

from budgets.models import GpuModel
from budgets.planning.reviews import review
from budgets.planning.rounds import save_round
from budgets.quarters import Quarter
from budgets.tree import create_node
from common.editing import EditForm
from people.delivery.preferences import SWITCHES
from scheduler_bridge.models import SchedulerUser
from tests.budgets.awards.support import award_for
from tests.budgets.planning.support import CRITERIA, a_draft, a_proposal, a_round
from tests.builders import Q4, load_nodes
from tests.forms.tab import Tab
from tests.scheduler_bridge.control.simulated import simulated_cluster


class Page(NamedTuple):
    address: str
    field: str
    mine: object
    theirs: object
    elsewhere: dict  # Other fields, as someone else sets them. Empty if the form has no other.


# By the form's class, or by the template of one that is written by hand.
EDITING = {
    "people.forms.LoginForm": Page("/users/$member/", "email", "a@lab.test", "b@lab.test", {"active": False}),
    "people.delivery.views.SettingsForm": Page(
        "/settings/notices/", "webhook_url", "https://chat.test/a", None, {"wanted": SWITCHES[1:]}
    ),
    "budgets.forms.tree.RenameForm": Page("/budgets/$alder/rename/", "name", "ash", "elm", {}),
    "budgets.forms.tree.MoveForm": Page("/budgets/$empty/move/", "parent", "$speech", "$root", {}),
    "budgets.forms.tree.SettingsForm": Page(
        "/budgets/$alder/settings/", "description", "Mine", "Theirs", {"max_cards": "4", "when_spent": "stop"}
    ),
    "budgets.forms.tree.MemberCapForm": Page("/budgets/$empty/members/$owner/cap/", "percent", "20", "30", {}),
    "budgets.forms.awards.TermsForm": Page("/awards/$award/amend/", "funder", "Mine", "Theirs", {"gpu_hours": "70"}),
    "budgets.forms.rates.RateForm": Page("/rates/set/?model=H100", "weight", "2", "3", {"price": "1.5"}),
    "budgets.planning.forms.rounds.RoundForm": Page(
        "/planning/portfolios/$vision/round/?period=2027Q1",
        "brief",
        "Mine",
        "Theirs",
        {"reviewers": "owner", "deadline": "2026-12-05", "weight_0": "9"},
    ),
    "budgets.planning.forms.rounds.ProposalForm": Page(
        "/planning/rounds/$round/propose/$birch/", "summary", "Mine", "Theirs", {"full": "300", "gpu_models": "H100"}
    ),
    "budgets.planning.forms.rounds.ReviewForm": Page(
        "/planning/proposals/$proposal/", "mark_0", "4", "5", {"mark_1": "1", "comment": "Thin"}
    ),
    "budgets.planning.forms.rounds.ResultsForm": Page(
        "/planning/proposals/$current/results/", "result_$outcome", "Mine", "Theirs", {"verdict_$outcome": "met"}
    ),
    "planning/sheet.html": Page(
        "/planning/drafts/$draft/", "name", "Mine", "Theirs", {"cell-$alder": "7", "reserve_percent": "9"}
    ),
    "scheduler_bridge.web.views.forms.ControlForm": Page(
        "/clusters/$cluster/control/", "max_changes", "7", "8", {"mode": "observe", "policy": "name = planner"}
    ),
    "scheduler_bridge.web.views.forms.GpuModelForm": Page(
        "/clusters/$cluster/models/$model/", "vendor", "Mine", "Theirs", {"memory_gib": "94"}
    ),
    "scheduler_bridge.telemetry.views.SettingsForm": Page(
        "/clusters/$cluster/telemetry/", "max_temperature_c", "70", "71", {"reclaim": True, "warn_after_s": "17"}
    ),
    "scheduler_bridge.web.logins.views.LinkForm": Page("/users/scheduler/$somebody/", "username", "lead", "rival", {}),
}
# Forms that show no stored value to edit: they make something new, do something, or ask a question.
NOT_EDITING = {
    line.strip() for line in Path(__file__).with_name("not_editing.txt").read_text().splitlines() if line[:1].isalpha()
}


def every_form():
    assert get_resolver().url_patterns  # Imports every view.
    found, waiting = set(), [forms.BaseForm]
    while waiting:
        waiting += (below := waiting.pop().__subclasses__())
        found |= {f"{form.__module__}.{form.__name__}" for form in below if _is_ours(form)}
    folder = Path(settings.TEMPLATES[0]["DIRS"][0])
    for path in folder.rglob("*.html"):
        sent = " ".join(re.findall(r'<form[^>]*method="post".*?</form>', path.read_text(), re.DOTALL))
        if re.search(r'<(select|textarea|input(?! type="hidden"))', sent):
            found.add(str(path.relative_to(folder)))
    return found


def _is_ours(form):
    return form is not EditForm and (Path(__file__).parents[2] / form.__module__.partition(".")[0]).is_dir()


def unlisted():
    return every_form() - EDITING.keys() - NOT_EDITING


def test_the_table_lists_every_form():
    assert {name for name in unlisted() if not name.startswith("tests.")} == set(), (
        "A form that edits stored values is an EditForm, and goes in EDITING. Any other goes in not_editing.txt."
    )


def test_a_form_that_the_table_lacks_is_found():
    class NewForm(forms.Form):
        pass

    assert f"{__name__}.{NewForm.__name__}" in unlisted()


@pytest.fixture
def filled(lab, settings) -> Callable:
    """Puts the site's ids in place of the table's $names."""
    settings.WEBHOOK_HOSTS = ["chat.test"]
    load_nodes("n1,8,H100")
    cluster, call = simulated_cluster(), a_round(lab, ["admin"])
    save_round(
        actor=None,
        portfolio=lab.vision,
        quarter=Quarter(2027, 1),
        deadline=call.deadline,
        reviewers=[],
        criteria=CRITERIA,
    )
    proposal, current = a_proposal(call, lab.alder), a_proposal(a_round(lab, quarter=Q4), lab.alder)
    a_proposal(call, lab.birch)
    review(actor=lab.admin, proposal=proposal, marks=[3, 3])
    objects = vars(lab) | {
        "empty": create_node(actor=None, parent=lab.vision, name="empty", kind="project"),
        "award": award_for(lab.birch, "G-1", "2027-04-01", "2027-12-31", 10),
        "cluster": cluster,
        "model": GpuModel.objects.get(name="H100"),
        "somebody": SchedulerUser.objects.create(cluster=cluster, name="somebody"),
        "round": call,
        "proposal": proposal,
        "current": current,
        "outcome": current.outcomes.get(),
        "draft": a_draft(lab.owner, lab.root, {lab.alder: 1}),
    }
    ids = {name: found.pk for name, found in objects.items()}

    def fill(value):
        if isinstance(value, dict):
            return {fill(name): fill(item) for name, item in value.items()}
        return Template(value).substitute(ids) if isinstance(value, str) else value

    return fill


def shows(lab, address, values):
    wanted = {n: ["on"] * v if isinstance(v, bool) else v if isinstance(v, list) else [v] for n, v in values.items()}
    now = Tab(lab.admin, address).values
    assert {name: now[name] for name in values} == wanted


@pytest.mark.parametrize("page", EDITING.values(), ids=list(EDITING))
def test_a_change_made_elsewhere_stays(lab, filled, page):
    address, field, mine, theirs, elsewhere = map(filled, page)
    edits, elsewhere = ({field: mine}, elsewhere) if elsewhere else ({}, {field: theirs})
    tab = Tab(lab.admin, address)
    assert all(tab.values[name] != [value] for name, value in elsewhere.items())
    Tab(lab.admin, address).send(**elsewhere)
    tab.send(**edits)
    assert not tab.came_back, tab.text
    shows(lab, address, elsewhere | (edits if theirs else {}))
    if isinstance(tab.form, EditForm):
        assert hasattr(resolve(address.partition("?")[0]).func, "lock_name"), "Its view must be `guarded`."


SHOWN = {name: page for name, page in EDITING.items() if page.theirs}  # A webhook is secret, so no page shows it.


@pytest.mark.parametrize("page", SHOWN.values(), ids=list(SHOWN))
def test_a_clash_is_shown_and_only_then_replaced(lab, filled, page):
    address, field, mine, theirs, _ = map(filled, page)
    tab = Tab(lab.admin, address)
    Tab(lab.admin, address).send(**{field: theirs})
    assert re.search(
        "Since you opened this page, it was changed to|set this to .* meanwhile", tab.send(**{field: mine})
    )
    assert tab.values[field] == [mine]
    shows(lab, address, {field: theirs})
    tab.send()
    shows(lab, address, {field: mine})
