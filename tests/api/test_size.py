"""Lists cost the same number of queries however many rows there are."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from budgets.models import Membership, TreeNode
from tests.api.support import JOB_COLUMNS, list_routes
from tests.builders import job_row, load_budgets, load_jobs, load_nodes, signed_in


def grow(lab, *, projects, jobs, cluster):
    load_budgets(*(f"Lab/Vision/p{number},2026Q4,1000" for number in range(projects)))
    load_nodes(f"n[1-{projects}],8,H100", cluster=cluster)
    hour = ("2026-10-01T00:00Z", "2026-10-01T01:00Z")
    rows = (job_row(job, f"p{job % projects}", 1, *hour) + f",u{job % 150},train,n1" for job in range(jobs))
    load_jobs(*rows, header=JOB_COLUMNS, cluster=cluster, as_typed=True)
    roles = (Membership(user=lab.viewer, node=node, role="viewer") for node in TreeNode.objects.projects())
    Membership.objects.bulk_create(roles, ignore_conflicts=True)
    if connection.vendor == "postgresql":  # It gathers statistics by itself, but only on committed rows.
        connection.cursor().execute("ANALYZE")


def queries(clients):
    counts = {}
    for who, client in clients.items():
        for route in list_routes():
            with CaptureQueriesContext(connection) as captured:
                assert len(client.rows_if_allowed(route)) <= 100
            counts[who, route] = len(captured)
    return counts


def test_queries_do_not_grow_with_rows(lab, api):
    clients = {who: api(getattr(lab, who)) for who in ("admin", "viewer")}
    grow(lab, projects=5, jobs=50, cluster="small")
    with_one_cluster = queries(clients)
    grow(lab, projects=5, jobs=5, cluster="large")
    few = queries(clients)
    # Those that read summaries ask each cluster what its records cover.
    by_cluster = {route for (who, route), count in few.items() if count != with_one_cluster[who, route]}
    assert by_cluster == {"delivery", "job-reports"}
    grow(lab, projects=500, jobs=6_000, cluster="large")
    assert queries(clients) == few
    assert clients["viewer"].get("jobs")["count"] is None
    assert len(clients["viewer"].rows("runs", page_size=5_000)) == 1_000


def test_a_long_list_has_no_count_and_leads_through_every_row(lab, api, monkeypatch):
    grow(lab, projects=5, jobs=70, cluster="small")
    client = api(lab.admin)
    whole = {route: [row["id"] for row in client.rows(route)] for route in ("jobs", "runs")}
    monkeypatch.setattr("common.long_lists.COUNTED", 20)
    monkeypatch.setattr("common.long_lists.WALKED", 40)
    for route, keys in whole.items():
        pages = [client.get(route, project="Lab", page_size=30, page=number) for number in (1, 2, 3)]
        assert [row["id"] for page in pages for row in page["results"]] == keys
        assert [(page["count"], bool(page["next"])) for page in pages] == [(None, True), (None, True), (None, False)]


@pytest.mark.parametrize("route", ["jobs", "runs"])
def test_following_next_gives_each_row_once_while_new_ones_come(lab, route):
    hour = ("2026-10-01T00:00Z", "2026-10-01T01:00Z")
    load_jobs(*(job_row(job, "alder", 1, *hour) for job in range(7)))  # All at one time, so only ids order them.
    admin = signed_in(lab.admin)
    everything = [row["id"] for row in admin.get(f"/api/v1/{route}/").json()["results"]]
    seen, url = [], f"/api/v1/{route}/?page_size=3"
    while url:
        page = admin.get(url).json()
        seen, url = seen + [row["id"] for row in page["results"]], page["next"]
        load_jobs(job_row(100 + len(seen), "alder", 1, "2026-10-02T00:00Z", "2026-10-02T01:00Z"))
    assert (seen, len(seen)) == (everything, 7)
    for wrong in (f"{route}/?cursor=x", f"{route}/?cursor=1_1&ordering=id", "entries/?cursor=1_1"):
        assert admin.get(f"/api/v1/{wrong}").status_code == 400
