"""Another project's jobs, users and budget leak through no list, row or error."""

import json

import pytest

from budgets.ledger import transfer
from scheduler_bridge.models import Cluster, Job, Run
from tests.api.support import ALDER, BIRCH, JOB_COLUMNS, MOVE, list_routes
from tests.builders import HOUR, Q4, job_row, load_jobs, load_nodes

SECRETS = ["birch", "Speech", "secret-run", "hidden-user", "rival", "1077"]


@pytest.fixture
def neighbours(lab):
    """Birch's job shares a node with alder's, which it stopped, and alder gave birch time."""
    load_nodes("n1,8,H100")
    load_jobs(
        job_row("mine", "alder", 4, "2026-11-10T08:00Z", "2026-11-10T10:00Z") + ",member,plain,n1",
        job_row("theirs", "birch", 8, "2026-11-10T10:00Z") + ",hidden-user,secret-run,n1",
        header=JOB_COLUMNS,
    )
    Run.objects.filter(job__job_id="mine").update(stopped_for=Job.objects.get(job_id="theirs"))
    Cluster.objects.update(problem="Cannot read secret-run.")
    transfer(actor=lab.owner, source=lab.alder, target=lab.birch, quarter=Q4, gpu_seconds=77 * HOUR, reason="Loan")
    return lab


def everything(client):
    lists = [client.rows_if_allowed(route) for route in list_routes()]
    return json.dumps([*lists, *(client.rows("usage", by=by) for by in ("account", "user"))])


def test_lists_name_nothing_of_another_project(neighbours, api):
    seen_by_admin = everything(api(neighbours.admin))
    assert [secret for secret in SECRETS if secret not in seen_by_admin] == []
    for user in (neighbours.member, neighbours.lead, neighbours.outsider):
        seen = everything(api(user))
        assert [secret for secret in SECRETS if secret in seen] == []


def test_a_row_that_a_list_hides_is_a_404(neighbours, api):
    admin, member, hidden_in = api(neighbours.admin), api(neighbours.member), set()
    for route in list_routes():
        shown = {row.get("id") for row in member.rows_if_allowed(route)}
        refusal = 403 if member.client.get(f"/api/v1/{route}/").status_code == 403 else 404
        for key in {row.get("id") for row in admin.rows(route)} - {None}:
            member.get(f"{route}/{key}", 200 if key in shown else refusal)
            hidden_in |= set() if key in shown else {route}
    assert hidden_in >= {
        "tree",
        "memberships",
        "accounts",
        "assignments",
        "balances",
        "entries",
        "jobs",
        "runs",
        "users",
    }


def test_counterparts_are_named_only_to_those_who_see_them(neighbours, api):
    member, owner = api(neighbours.member), api(neighbours.owner)
    entry = member.rows("entries")[0]
    assert (entry["source"]["path"], entry["target"]) == (ALDER, {"kind": "hidden", "id": None, "path": None})
    assert owner.rows("entries")[0]["target"]["path"] == BIRCH
    assert member.rows("runs")[0]["stopped_for"] is None
    assert owner.rows("runs", account="alder")[0]["stopped_for"] == Job.objects.get(job_id="theirs").pk


def test_a_hidden_node_reads_like_one_that_does_not_exist(neighbours, api):
    lead = api(neighbours.lead)
    for ask in (
        lambda path: lead.post("transfers", 400, **MOVE | {"target": path}),
        lambda path: lead.get("entries", 400, node=path),
        lambda path: lead.get("balances", 400, under=path),
    ):
        assert str(ask(BIRCH)).replace("birch", "larch") == str(ask("Lab/Speech/larch"))
