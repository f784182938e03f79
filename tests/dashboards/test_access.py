"""Who can open what, and that nothing of another project shows anywhere."""

from urllib.parse import urljoin

import pytest
from django.test import Client
from django.urls import reverse

from budgets.accounts import assign_account
from budgets.ledger import transfer
from budgets.models import Entry, TreeNode
from budgets.tree import set_role
from tests.builders import HOUR, Q4, load_budgets, signed_in
from tests.dashboards.support import at, export, headline, html, links, run_job, words

PEOPLE = ("admin", "operator", "owner", "lead", "member", "viewer", "rival", "outsider")
STATUS = {  # For each of PEOPLE in turn. {} is alder.
    "/budgets/{}/": (200, 200, 200, 200, 200, 200, 404, 404),
    "/runs/?project={}": (200, 200, 200, 200, 200, 200, 404, 404),
    "/jobs/?project={}": (200, 200, 200, 200, 200, 200, 404, 404),
    "/ledger/?project={}": (200, 200, 200, 200, 200, 200, 404, 404),
    "/budgets/{}/members/": (200, 403, 200, 200, 403, 403, 404, 404),
    "/budgets/{}/settings/": (200, 403, 200, 200, 403, 403, 404, 404),
    "/budgets/{}/rename/": (200, 403, 200, 403, 403, 403, 404, 404),
    "/budgets/{}/move/": (200, 403, 200, 403, 403, 403, 404, 404),
    "/budgets/grant/?target={}": (200, 403, 200, 403, 403, 403, 404, 404),
    "/budgets/transfer/?target={}": (200, 403, 200, 403, 403, 403, 404, 404),
    "/budgets/assign-account/?project={}": (200, 403, 200, 403, 403, 403, 404, 404),
    "/budgets/{}/adjust/": (200, 403, 403, 403, 403, 403, 404, 404),
    "/budgets/{}/refund/": (200, 403, 403, 403, 403, 403, 404, 404),
    "/budgets/new-project/": (200, 403, 200, 403, 403, 403, 403, 403),
    "/rates/": (200,) * 8,
    "/rates/set/": (200, *(403,) * 7),
}


def test_each_role_opens_only_its_pages(lab):
    clients = [signed_in(getattr(lab, name)) for name in PEOPLE]
    found = {url: tuple(client.get(url.format(lab.alder.pk)).status_code for client in clients) for url in STATUS}
    assert found == STATUS


def test_every_page_needs_a_login(lab):
    for url in ["/", "/budgets/", "/search/", *STATUS]:
        assert Client().get(url.format(lab.alder.pk)).url.startswith(reverse("login"))


def test_home_suits_each_person(lab):
    starts = {name: signed_in(getattr(lab, name)).get("/").get("Location") for name in PEOPLE}
    assert starts == {
        **dict.fromkeys(["admin", "owner"], "/budgets/"),
        "operator": "/operations/",
        **dict.fromkeys(["lead", "member", "viewer"], at("budget", lab.alder)),
        "rival": at("budget", lab.birch),
        "outsider": None,
    }
    assert "ask an admin: admin." in words(html(lab.outsider, "/"))
    set_role(actor=None, node=lab.birch, user=lab.member, role="viewer")
    assert "Your projects" in html(lab.member, "/")


def everything_in_reach(user):
    """All that the user gets by following links from the main pages, exports included."""
    client, seen = signed_in(user), {}
    waiting = ["/budgets/", "/runs/", "/jobs/", "/ledger/", "/search/?q=run", "/search/?q=lab", "/budgets/transfer/"]
    while waiting:
        url = waiting.pop()
        if url not in seen:
            seen[url] = client.get(url).getvalue().decode()
            found = [urljoin(url, link).partition("#")[0] for link, _ in links(seen[url]) if "sort=" not in link]
            waiting += [u for u in found if u.startswith(("/budgets/", "/runs/", "/jobs/?", "/ledger/", "/search/"))]
    return "\n".join(seen.values())


@pytest.mark.parametrize(("name", "sees"), [("lead", False), ("outsider", False), ("rival", True)])
def test_another_projects_job_user_and_budget_show_nowhere(lab, name, sees):
    load_budgets("Lab/Speech/birch,2026Q4,77777")
    run_job("alder", job="1", name="open-run", user="alder-user")
    run_job("birch", job="2", name="secret-run", user="secret-user")
    transfer(actor=lab.owner, source=lab.birch, target=lab.alder, quarter=Q4, gpu_seconds=5 * HOUR, reason="Deadline")
    reached = everything_in_reach(getattr(lab, name))
    secrets = ["secret-run", "secret-user", "birch", "Speech", "77,772", "77772"]
    assert [secret for secret in secrets if secret in reached] == (secrets if sees else [])
    assert ("open-run" in reached) is (name == "lead")


def test_the_ledger_does_not_name_a_hidden_counterpart(lab):
    transfer(actor=lab.owner, source=lab.birch, target=lab.alder, quarter=Q4, gpu_seconds=5 * HOUR, reason="Deadline")
    sides = [(row["From"], row["To"], float(row["GPU-hours"])) for row in export(lab.member, "/ledger/", "ledger")]
    assert sides == [("Another budget", "Lab/Vision/alder", 5), ("Site supply", "Lab/Vision/alder", 1000)]
    assert export(lab.owner, "/ledger/?kind=transfer", "ledger")[0]["From"] == "Lab/Speech/birch"


def test_a_job_that_left_with_its_account_keeps_its_hours_but_not_its_name(lab, site_clock):
    run_job("alder", name="moved-run", start="2026-11-10T10:00", end="")
    assign_account(actor=None, account="alder", project=lab.birch)
    assert "2 card-hours in 1 run" in headline(lab.member, "/runs/")
    assert "moved-run" not in html(lab.member, "/runs/")
    assert "moved-run" in html(lab.admin, "/runs/")


def test_unassigned_shows_to_leadership_only(lab):
    run_job("stray")
    assert "stray" in html(lab.owner, "/budgets/")
    assert "stray" not in html(lab.lead, "/budgets/") + html(lab.lead, "/runs/")
    assert signed_in(lab.lead).get(at("budget", TreeNode.unassigned())).status_code == 404


def test_an_owner_cannot_take_from_a_branch_that_is_not_theirs(lab):
    set_role(actor=None, node=lab.vision, user=lab.member, role="owner")
    values = {"source": lab.birch.pk, "target": lab.alder.pk, "gpu_hours": 5, "reason": "Mine", "key": "k"}
    response = signed_in(lab.member).post(reverse("transfer"), values)
    assert list(response.context["form"].errors) == ["source"]
    assert b"birch" not in response.content
    assert not Entry.objects.filter(kind="transfer").exists()
