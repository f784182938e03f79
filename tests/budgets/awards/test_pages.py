import pytest

from budgets.awards.funding import fund_project
from budgets.awards.warnings import warn_of_ending_awards
from budgets.balances import balance_of
from budgets.models import Award
from budgets.planning.by_model import lines_by_model
from budgets.planning.models import Proposal
from budgets.planning.sheet import Sheet
from budgets.supply import overfunding_warning
from dashboards.advice.alerts import warn_of_budgets
from dashboards.burndown import burn_down
from dashboards.horizon import Horizon
from dashboards.standing import standings
from tests.api.conftest import api  # noqa: F401
from tests.budgets.awards.support import Q1, award_for, books, set_rates, use
from tests.budgets.planning.support import a_draft, a_proposal, a_round
from tests.builders import HOUR, Q4, load_budgets, load_nodes, post_and_confirm, signed_in


@pytest.fixture(autouse=True)
def rates(lab):
    set_rates()


def test_a_long_grant_two_funders_and_hours_of_two_models_can_be_set_up(lab):
    admin, days = signed_in(lab.admin), {"first_day": "2026-10-01", "last_day": "2028-03-31"}
    for terms in ({"reference": "A", "gpu_hours": 5480, "split": 60}, {"reference": "B", "money": 10960, "split": 40}):
        assert post_and_confirm(admin, "/awards/new/", {"project": lab.alder.pk, **days, **terms}).status_code == 302
    grant = {"source": "none", "target": lab.birch.pk, "reason": "Promised", "key": "k", "in_card_hours": "on"}
    for model, card_hours in (("h100", 30_000), ("a100", 20_000)):
        assert admin.post("/budgets/grant/", grant | {"models": model, "gpu_hours": card_hours}).status_code == 302
    use("alder", "2026-10-02", 40, "H100")
    assert books(lab.alder) == {"A": (920, 60), "B": (920, 40), "ordinary": (1000, 0)}
    assert books(lab.birch) == {"H100 only": (75_000, 0), "A100 only": (20_000, 0), "ordinary": (1000, 0)}
    sources = admin.get(lab.birch.get_absolute_url()).context["sources"]
    assert [row.record.get("card_hours") for row in sources.rows] == [30_000, 20_000, None]
    assert "10,880 USD left" in admin.get(Award.objects.get(reference="B").get_absolute_url()).text
    assert b"H100 only" in b"".join(admin.get("/ledger/?csv=ledger").streaming_content)


def test_a_lab_without_them_sees_nothing_of_them(lab):
    owner = signed_in(lab.owner)
    for address in ("/budgets/", lab.alder.get_absolute_url(), "/ledger/", "/budgets/grant/", "/budgets/transfer/"):
        text = owner.get(address).text
        assert not [word for word in ("Awards", "Earmark", "Sources", "Only for") if word in text], address


def test_an_admins_choice_of_models_is_folded_away_until_the_site_uses_it(lab):
    admin = signed_in(lab.admin)
    before, fold, within = admin.get("/budgets/grant/").text.partition("<summary>For certain models only")
    assert fold and 'name="models"' in within and 'name="models"' not in before
    load_budgets("Lab/Vision/alder,2026Q4,50,H100", header="path,period,gpu_hours,model")
    text = admin.get("/budgets/grant/").text
    assert 'name="models"' in text and fold not in text


def test_a_funders_report_shows_its_own_and_a_lead_only_their_projects_part(lab, api):  # noqa: F811
    award = award_for(lab.alder, "G-1", "2026-10-01", "2026-12-31", 300)
    for project, gpu_hours in ((lab.alder, 100), (lab.birch, 200)):
        fund_project(actor=None, award=award, project=project, gpu_seconds=gpu_hours * HOUR)
    use("alder", "2026-10-02", 130)
    use("birch", "2026-11-02", 8, "H100")
    assert [tuple(line.values()) for line in api(lab.admin).get(f"awards/{award.pk}/paid")] == [
        ("2026-10", "Lab/Vision/alder", "A100", 100, 100, 100),
        ("2026-11", "Lab/Speech/birch", "H100", 8, 20, 40),
    ]
    [seen] = api(lab.rival).rows("awards")
    assert (seen["is_whole"], seen["amount"], seen["spent"]) == (False, 200, 20)
    assert "alder" not in signed_in(lab.rival).get(award.get_absolute_url()).text


def test_the_api_records_funds_and_extends_an_award(lab):
    def send(method, route, **body):
        response = getattr(signed_in(lab.admin), method)(f"/api/v1/{route}/", body, content_type="application/json")
        assert response.status_code < 300, response.text
        return response.json()

    key = send("post", "awards", reference="G", first_day="2026-10-01", last_day="2026-10-31", money=100, price=4)["id"]
    funding = {"project": lab.alder.pk, "gpu_hours": 25, "models": ["H100"]}
    assert send("post", f"awards/{key}/fund", dry_run=True, **funding)["changes"][-1]["budget_after"] == 1025
    assert books(lab.alder) == {"ordinary": (1000, 0)}
    send("post", f"awards/{key}/fund", **funding)
    assert send("patch", f"awards/{key}", last_day="2026-12-31")["amount"] == 100
    [source] = signed_in(lab.lead).get(f"/api/v1/balances/{lab.alder.pk}/").json()["sources"]
    assert source == {"award": "G", "models": ["h100"], "last_day": "2026-12-31", "budget": 25, "used": 0, "left": 25}


def test_leads_are_warned_twice_before_an_award_ends(lab, site_clock):
    award_for(lab.alder, "G-1", "2026-10-01", "2027-01-31", 300)
    for day in ("2026-11-30", "2026-12-03", "2026-12-04", "2027-01-20", "2027-02-01"):
        site_clock.set(f"{day}T12:00Z")
        warn_of_ending_awards()
    warning = (
        "The award G-1 ends on 31 Jan 2027. Lab/Vision/alder has 300 GPU-hours left, which cannot be spent after that."
    )
    assert list(lab.lead.notices.filter(kind="threshold").values_list("text", flat=True)) == [warning] * 2
    assert not lab.rival.notices.filter(kind="threshold").exists()


def test_a_plan_sets_asks_against_each_models_supply(lab):
    load_nodes("h1,1,H100", "a[1-9],8,A100")  # The one H100 supplies 90 × 24 × 2.5 = 5,400 GPU-hours.
    load_budgets("Lab/Speech/birch,2027Q1,5000,H100", header="path,period,gpu_hours,model")
    proposal = a_proposal(a_round(lab), lab.alder)
    Proposal.objects.update(gpu_models=["H100"])
    draft = a_draft(lab.owner, lab.root, {lab.alder: 700})
    [line] = lines_by_model(Sheet(draft, lab.owner))
    assert (line.names, line.supply, line.full, line.shortfall) == (
        ["H100"],
        5400 * HOUR,
        proposal.full_gpu_seconds,
        300 * HOUR,
    )
    assert "300 more than these cards supply" in signed_in(lab.owner).get(draft.get_absolute_url()).text
    assert overfunding_warning(Q1) is None
    load_budgets("Lab/Speech/birch,2027Q1,6000,H100", header="path,period,gpu_hours,model")
    assert "promises 6,000 GPU-hours of H100, but those cards supply 5,400" in overfunding_warning(Q1)


def test_leads_hear_when_time_for_other_models_is_all_that_is_left(lab):
    load_budgets(
        "Lab/Vision/alder,2026Q4,0,",
        "Lab/Vision/alder,2026Q4,50,H100",
        "Lab/Vision/alder,2026Q4,900,A100",
        header="path,period,gpu_hours,model",
    )
    use("alder", "2026-10-02", 20, "H100")
    warn_of_budgets()
    assert "has no time left for H100" in lab.lead.notices.get(kind="threshold").text


def test_a_projects_burn_down_drops_when_an_award_ends_and_closes_at_what_is_left(lab):
    award_for(lab.alder, "G-1", "2026-10-01", "2026-10-31", 300)
    use("alder", "2026-10-02", 20)
    use("alder", "2026-11-09", 5)
    [standing] = standings([balance_of(lab.alder, Q4)], Horizon.of(Q4))
    left = {str(day.day): day.left / HOUR for day in burn_down(standing).days}
    assert (left["2026-10-30"], left["2026-10-31"], left["2026-11-09"]) == (1280, 1000, 995)
    assert standing.balance.remaining == 995 * HOUR
