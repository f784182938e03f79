"""The forms that fund projects and change the tree."""

from datetime import date

from django.urls import reverse

from budgets.balances import balances
from budgets.models import Entry, Membership, TreeNode
from tests.builders import HOUR, Q4, card_hours, node, post_and_confirm, signed_in
from tests.dashboards.support import at, export, html, run_job, words


def budget_of(project):
    return balances(Q4)[project.pk].budget / HOUR


def send(user, url, /, **values):
    """Open the form and submit it, with the hidden key that it came with."""
    client = signed_in(user)
    form = client.get(url).context["form"]
    return post_and_confirm(client, url, ({"key": form["key"].value()} if "key" in form.fields else {}) | values)


def test_a_form_sent_twice_acts_once(lab):
    values = {"source": lab.birch.pk, "target": lab.alder.pk, "gpu_hours": 100, "reason": "Deadline"}
    for _ in range(2):
        assert send(lab.owner, reverse("transfer"), key="same", **values).status_code == 302
    assert budget_of(lab.alder) == 1100
    send(lab.owner, reverse("transfer"), key="same", **values | {"gpu_hours": 1})
    for _ in range(2):  # A form opened anew moves the same again once that is confirmed.
        assert send(lab.owner, reverse("transfer"), **values).status_code == 200
        send(lab.owner, reverse("transfer"), again="on", **values)
    assert (budget_of(lab.alder), budget_of(lab.birch)) == (1301, 699)


def test_a_transfer_shows_what_can_be_spared_and_refuses_more(lab):
    run_job("birch")
    assert "Lab/Speech/birch (990 GPU-hours to spare)" in html(lab.owner, reverse("transfer"))
    response = send(lab.owner, reverse("transfer"), source=lab.birch.pk, target=lab.alder.pk, gpu_hours=991, reason="x")
    assert "1 short of 991" in response.context["form"].errors["gpu_hours"][0]
    assert budget_of(lab.alder) == 1000


def test_time_flows_from_the_supply_to_a_burst(lab):
    url = f"{reverse('grant')}?target={lab.alder.pk}"
    assert "has time to spare" in html(lab.owner, url)
    new_time = {"source": "none", "target": lab.root.pk, "gpu_hours": 500, "reason": "New cards"}
    assert "source" in send(lab.owner, reverse("grant"), **new_time).context["form"].errors
    send(lab.admin, reverse("grant"), **new_time)
    assert "has time to spare" not in html(lab.owner, url)
    burst = {"source": lab.root.pk, "target": lab.alder.pk, "gpu_hours": 200, "reason": "Paper"}
    assert "first_day" in send(lab.owner, url, first_day="2027-01-05", **burst).context["form"].errors
    send(lab.owner, url, first_day="2026-12-01", **burst)
    entry = Entry.objects.get(reason="Paper")
    assert (entry.first_day, entry.last_day) == (date(2026, 12, 1), date(2026, 12, 31))
    assert (budget_of(lab.alder), budget_of(lab.root)) == (1200, 2500)
    assert "2026Q4, 1 Dec to 31 Dec" in html(lab.member, "/ledger/")


def test_an_admin_adjusts_and_refunds_in_the_period_shown(lab):
    send(lab.admin, at("adjust", lab.alder), gpu_hours=-300, reason="Typo")
    send(lab.admin, at("refund", lab.alder), gpu_hours=20, reason="Node failed")
    send(lab.admin, f"{at('refund', lab.alder)}?period=2026Q3", gpu_hours=7, reason="Node failed")
    assert budget_of(lab.alder) == 720
    assert Entry.objects.filter(period="2026Q3").count() == 1


def test_unassigned_accounts_go_to_an_old_project_or_a_new_one(lab):
    run_job("stray", job="1")
    run_job("cedar", job="2", gpus=2)
    send(lab.owner, reverse("assign-account"), account="stray", project=lab.alder.pk)
    send(lab.owner, reverse("new-project"), name="cedar", parent=lab.vision.pk, account="cedar")
    assert card_hours("project") == {"Lab/Vision/alder": 10, "Lab/Vision/cedar": 20}
    assert "No usage is unassigned" in html(lab.owner, at("budget", TreeNode.unassigned()))


def test_a_project_is_not_made_if_its_account_is_refused(lab):
    Membership.objects.create(user=lab.member, node=lab.vision, role="owner")
    response = send(lab.member, reverse("new-project"), name="cedar", parent=lab.vision.pk, account="birch")
    assert response.status_code == 403
    assert not TreeNode.objects.filter(name="cedar").exists()


def test_an_owner_reshapes_the_tree(lab):
    send(lab.owner, reverse("new-portfolio"), name="Robots", parent=lab.root.pk)
    send(lab.owner, at("move", lab.alder), parent=node("Lab/Robots").pk)
    send(lab.owner, at("rename", lab.alder), name="arm")
    assert node("Lab/Robots/arm") == lab.alder
    assert "already exists" in words(send(lab.owner, at("rename", lab.vision), name="speech").content.decode())


def test_a_lead_changes_settings_but_not_limits(lab):
    url = at("budget-settings", lab.alder)
    send(lab.owner, url, when_spent="borrow", max_cards=8, allowed_pools="a, b,a")
    send(lab.lead, url, when_spent="stop", max_cards=999, allowed_pools="")
    lab.alder.refresh_from_db()
    assert (lab.alder.when_spent, lab.alder.max_cards, lab.alder.allowed_pools) == ("stop", 8, ["a", "b"])


def test_a_lead_manages_members_but_makes_no_owner(lab):
    url, roles = at("members", lab.alder), lab.outsider.memberships.values_list("role", flat=True)
    assert "role" in send(lab.lead, url, user=lab.outsider.pk, role="owner").context["form"].errors
    send(lab.lead, url, user=lab.outsider.pk, role="viewer")
    assert list(roles.all()) == ["viewer"]
    removal = reverse("remove-member", args=[lab.alder.pk, lab.outsider.pk])
    assert removal in html(lab.lead, url)
    assert signed_in(lab.member).post(removal).status_code == 403
    signed_in(lab.lead).post(removal)
    assert not roles.all()


def test_a_new_rate_shows_on_the_card_and_in_the_charges(lab):
    run_job("alder", model="H100")
    send(lab.admin, reverse("set-rate"), model="h100", since="2026-11-01", weight="2.5", price="3.2")
    assert {"GPU model": "H100", "Weight": "2.5", "USD a card-hour": "3.2", "Speed": ""} in export(
        lab.member, "/rates/", "rates"
    )
    [usage] = export(lab.member, at("budget", lab.alder), "by-model")
    assert (usage["Card-hours"], usage["GPU-hours charged"], usage["Cost, USD"]) == ("10.0", "25.0", "32.0")
