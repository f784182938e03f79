"""An empty site, as its first admin meets it."""

import re
from datetime import date
from html import unescape

import pytest

from budgets.accounts import assign_account
from budgets.models import GpuModel, TreeNode
from budgets.tree import create_node
from importing.uploads.kinds import kinds_for, run_import
from importing.uploads.options import source_with
from people.models import User
from tests.builders import job_row, load_budgets, load_jobs, signed_in
from tests.dashboards.support import html, words

pytestmark = pytest.mark.usefixtures("site_clock")


def link_named(page, name):
    return unescape(re.search(rf'href="([^"]+)">{name}</a>', page)[1])


@pytest.mark.parametrize("kind", ["budgets", "nodes", "jobs"])
def test_each_button_opens_the_import_of_its_own_kind(admin_user, kind):
    url = link_named(html(admin_user, "/"), f"Import {kind}")
    assert signed_in(admin_user).get(url).context["form"]["kind"].value() == kind


def test_steps_are_ticked_off_as_they_are_taken(admin_user):
    assert "✓" not in html(admin_user, "/")
    load_budgets("Lab/alder,2026Q4,10")
    assert "No jobs are on record yet" in html(admin_user, "/")
    steps = words(html(admin_user, "/first-steps/"))
    assert "Fund projects ✓" in steps
    assert steps.count("✓") == 1


def test_an_account_without_a_project_is_a_step_even_in_a_past_quarter(admin_user):
    load_budgets("Lab/alder,2026Q4,10")
    load_jobs(job_row(1, "stray", 1, "2026-08-01T00:00Z", "2026-08-01T01:00Z"))
    assert "Assign stray" in html(admin_user, link_named(html(admin_user, "/first-steps/"), "Assign accounts"))
    assign_account(actor=admin_user, account="stray", project=TreeNode.objects.get(name="alder"))
    assert "Give each account a project ✓" in words(html(admin_user, "/first-steps/"))


def test_prices_are_done_once_every_model_has_one(admin_user):
    for model in ("a100", "h100"):
        GpuModel.objects.create(name=model, key=model)
    for model, is_done in zip(GpuModel.objects.all(), (False, True), strict=True):
        model.rates.create(since=date(2026, 10, 1), price_milli=2_000)
        assert ("Set prices ✓" in words(html(admin_user, "/first-steps/"))) == is_done


def test_the_examples_on_the_import_page_can_be_imported(admin_user, tmp_path):
    for name in ("ada", "ben"):
        User.objects.create(username=name)
    examples = re.findall(r"<h2>A file of (\w+)</h2>\s*<pre>(.+?)</pre>", html(admin_user, "/import/"), re.DOTALL)
    assert [kind for kind, _ in examples] == kinds_for(admin_user)
    for kind, text in examples:
        (path := tmp_path / f"{kind}.csv").write_text(f"{text}\n")
        assert run_import(admin_user, kind, source_with(path, path.name, {}), {"cluster": "main"}, dry_run=False).new


def test_an_operator_is_offered_no_step_that_is_refused(lab):
    page = html(lab.operator, "/first-steps/").partition('<ol class="steps">')[2]
    client = signed_in(lab.operator)
    assert {client.get(unescape(url)).status_code for url in re.findall(r'class="button[^>]+href="(.+?)"', page)} == {
        200
    }


def test_an_empty_portfolio_offers_a_project(admin_user):
    portfolio = create_node(actor=admin_user, kind="portfolio", name="Lab", parent=None)
    assert "has no projects yet" in html(admin_user, portfolio.get_absolute_url())
    create_node(actor=admin_user, kind="project", name="alder", parent=portfolio)
    assert "has no projects yet" not in html(admin_user, portfolio.get_absolute_url())


def test_assigning_offers_the_one_project_of_the_accounts_name(admin_user):
    def offered(account):
        return (
            signed_in(admin_user).get(f"/budgets/assign-account/?account={account}").context["form"]["project"].value()
        )

    portfolio = create_node(actor=admin_user, kind="portfolio", name="Lab", parent=None)
    speech = create_node(actor=admin_user, kind="project", name="Speech", parent=portfolio)
    assert (offered("speech"), offered("other")) == (speech.pk, None)
    create_node(actor=admin_user, kind="project", name="speech", parent=None, as_typed=True)
    assert offered("speech") is None


def test_an_invitation_gives_a_role(lab):
    page = signed_in(lab.admin).post("/users/invite/", {"username": "ada", "role": "lead", "node": lab.alder.pk})
    assert f"ada is lead of {lab.alder}" in page.text
    assert list(User.objects.get(username="ada").memberships.values_list("node", "role")) == [(lab.alder.pk, "lead")]


def test_half_a_role_invites_nobody(lab):
    admin = signed_in(lab.admin)
    assert "Choose where" in admin.post("/users/invite/", {"username": "ada", "role": "lead"}).text
    assert "Choose their role" in admin.post("/users/invite/", {"username": "ada", "node": lab.alder.pk}).text
    assert not User.objects.filter(username="ada").exists()
