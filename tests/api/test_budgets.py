import pytest

from budgets.models import Entry
from tests.api.support import ALDER, BIRCH, MOVE
from tests.builders import job_row, load_jobs, load_nodes

TEN_HOURS = ("2026-10-01T00:00Z", "2026-10-01T10:00Z")


def budgets(client, **query):
    return {row["path"]: row["budget"] for row in client.rows("balances", **query)}


def test_funding_a_new_project_from_start_to_end(lab, api):
    load_jobs(job_row(1, "cedar-dev", 4, *TEN_HOURS))
    admin, owner = api(lab.admin), api(lab.owner)
    admin.post("grants", source=None, target="Lab", period="2026Q4", gpu_hours=500, reason="New cards")
    cedar = owner.post("tree", parent="lab/vision", name="cedar", kind="project")
    owner.post("grants", source=lab.root.pk, target=cedar["id"], period="2026Q4", gpu_hours=300.5, reason="Start")
    assert [account["name"] for account in owner.rows("accounts", unassigned="true")] == ["cedar-dev"]
    owner.post("assignments", account="cedar-dev", project=cedar["path"])
    owner.post("memberships", node=cedar["id"], username="outsider", role="member")

    newcomer = api(lab.outsider)
    [balance] = newcomer.rows("balances")
    assert (balance["path"], balance["budget"], balance["used"], balance["remaining"]) == (
        cedar["path"],
        300.5,
        40,
        260.5,
    )
    assert balance["as_of"] == "2026-10-01T10:00:00+00:00"
    assert balance["pace"] == pytest.approx(40 / (300.5 * 10 / (92 * 24)), abs=1e-4)
    assert newcomer.rows("accounts")[0]["project"] == {"id": cedar["id"], "path": "Lab/Vision/cedar"}
    assert owner.get(f"balances/{lab.root.pk}")["held"] == 199.5


def test_the_burn_down_and_its_forecast_follow_a_transfer(lab, api):
    load_jobs(job_row(1, "birch", 1, "2026-10-01T00:00Z"))  # 24 hours a day, and 972 by now.
    owner, route = api(lab.owner), f"balances/{lab.birch.pk}/burn-down"
    assert owner.get(route)["balance"]["outlook"]["runs_out"] == "2026-11-11"
    owner.post("transfers", **MOVE | {"gpu_hours": 240})

    after = owner.get(route)
    assert after["balance"]["outlook"]["runs_out"] == "2026-11-21"
    days = [(day["day"], day["funding"], day["used"], day["left"]) for day in after["days"]]
    assert (days[0], days[-1]) == (("2026-10-01", 0, 24, 976), ("2026-11-10", 240, 12, 268))
    end = after["forecast"][-1]
    assert end["low"] <= end["expected"] == pytest.approx(1240 - 92 * 24)
    assert end["expected"] <= end["high"]
    api(lab.member).get(route, 404)


def test_a_retried_transfer_is_made_once(lab, api):
    owner = api(lab.owner)
    everything = MOVE | {"gpu_hours": 1000}  # So that the retry could not be afforded.
    assert owner.post("transfers", key="k", **everything) == owner.post("transfers", key="k", **everything)
    assert budgets(owner, kind="project") == {BIRCH: 2000, ALDER: 0}
    assert owner.post("transfers", 409, key="k", **MOVE)["code"] == "key_reused"


def test_keys_are_each_users_own_and_a_refusal_does_not_spend_one(lab, api):
    owner = api(lab.owner)
    assert owner.post("transfers", 409, key="k", **MOVE | {"gpu_hours": 1001})["code"] == "insufficient_budget"
    owner.post("transfers", key="k", **MOVE)
    api(lab.admin).post("transfers", key="k", **MOVE)
    assert Entry.objects.filter(kind="transfer").count() == 2


def test_refunds_adjustments_and_windows(lab, api):
    admin, common = api(lab.admin), {"period": "2026Q4", "reason": "Why"}
    admin.post("refunds", project=ALDER, gpu_hours=8, **common)
    taken = admin.post("adjustments", node=BIRCH, gpu_hours=-200, **common)
    assert (taken["source"]["path"], taken["target"]["kind"], taken["gpu_hours"]) == (BIRCH, "supply", 200)
    burst = admin.post("grants", source=None, target=ALDER, gpu_hours=2, first_day="2026-12-20", **common)
    assert (burst["first_day"], burst["last_day"], burst["at"]) == (
        "2026-12-20",
        "2026-12-31",
        "2026-11-10T12:00:00+00:00",
    )
    assert list(budgets(admin, ordering="-budget", kind="project").items()) == [(ALDER, 1010), (BIRCH, 800)]
    assert [entry["kind"] for entry in admin.rows("entries", node="Lab/Vision")] == ["grant", "refund", "base"]
    assert admin.rows("entries", period="2027Q1") == admin.rows("entries", since="2026-11-11T00:00:00Z") == []


def test_funding_above_the_supply_warns(lab, api):
    load_nodes("n1,1,H100")  # 2,208 hours in the quarter.
    grant = {"source": None, "target": "Lab", "period": "2026Q4", "gpu_hours": 200, "reason": "More"}
    assert api(lab.admin).post("grants", **grant)["warning"] is None
    assert "supply 2,208" in api(lab.admin).post("grants", **grant)["warning"]


def test_one_patch_changes_all_or_nothing(lab, api):
    owner, route = api(lab.owner), f"tree/{lab.alder.pk}"
    owner.patch(route, 409, when_spent="stop", name="birch", parent="Lab/Speech")
    assert (owner.get(route)["when_spent"], owner.get(route)["path"]) == ("borrow", ALDER)
    moved = owner.patch(route, max_cards=16, name="aspen", parent="Lab/Speech")
    assert (moved["path"], moved["max_cards"]) == ("Lab/Speech/aspen", 16)
    assert owner.patch(route, allowed_pools=["east"])["max_cards"] == 16


def test_a_lead_runs_a_project_within_its_limits(lab, api):
    lead, route = api(lab.lead), f"tree/{lab.alder.pk}"
    assert lead.patch(route, when_spent="stop")["when_spent"] == "stop"
    lead.patch(route, 403, max_cards=999)
    lead.patch(route, 403, name="mine")
    lead.post("memberships", 403, node=ALDER, username="lead", role="owner")
    added = lead.post("memberships", node=ALDER, username="outsider", role="viewer")
    api(lab.member).delete(f"memberships/{added['id']}", 403)
    lead.delete(f"memberships/{added['id']}")
    assert api(lab.outsider).rows("tree") == []


@pytest.mark.parametrize("who", ["operator", "lead", "viewer", "outsider"])
def test_only_owners_and_admins_move_time(lab, api, who):
    client, entries = api(getattr(lab, who)), Entry.objects.count()
    common = {"period": "2026Q4", "gpu_hours": 1, "reason": "Why"}
    for route, body in {
        "transfers": MOVE,
        "grants": common | {"source": None, "target": ALDER},
        "refunds": common | {"project": ALDER},
        "adjustments": common | {"node": ALDER},
        "rates": {"model": "H100", "since": "2026-01-01", "weight": 0.001},
    }.items():
        response = client.client.post(f"/api/v1/{route}/", body, format="json")
        assert response.json()["code"] in ("not_allowed", "no_such_node"), route
    assert Entry.objects.count() == entries


def test_usage_keeps_raw_and_weighted_hours_apart(lab, api):
    header = "job,account,gpus,submit,start,end,model"
    load_jobs(job_row(1, "alder", 2, *TEN_HOURS) + ",H100", job_row(2, "birch", 1, *TEN_HOURS) + ",A100", header=header)
    admin = api(lab.admin)
    admin.post("rates", model="h100", since="2026-10-01", weight=2.5, price=3)
    assert admin.rows("usage", by="model", period="2026Q4") == [
        {"name": "H100", "card_hours": 20, "unfunded_card_hours": 0, "gpu_hours": 50, "cost": 60},
        {"name": "A100", "card_hours": 10, "unfunded_card_hours": 0, "gpu_hours": 10, "cost": None},
    ]
    assert [row["name"] for row in admin.rows("usage", project="Lab/Speech")] == [BIRCH]
    assert admin.rows("usage", first_day="2026-10-02") == admin.rows("usage", funded="false") == []


def test_periods_follow_the_sites_calendar(lab, api, settings):
    settings.TIME_ZONE, settings.FISCAL_YEAR_START_MONTH = "Europe/Berlin", 10
    viewer = api(lab.viewer)
    [current] = [period for period in viewer.rows("periods") if period["current"]]
    assert current == viewer.get("periods/2027Q1")
    assert (current["start"], current["end"]) == ("2026-10-01T00:00:00+02:00", "2027-01-01T00:00:00+01:00")
