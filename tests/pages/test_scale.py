"""Pages stay the same size, in queries and in rows, as the lab grows."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.large_lab import populate
from budgets.models import Membership, TreeNode
from dashboards.charts.treemap import MAX_TILES
from people.models import User
from tests.builders import load_budgets, node, signed_in
from tests.pages.support import charts, export, html, links


def visit_all(user, root):
    """For each page, its queries and table rows."""
    project = TreeNode.objects.under(root).projects()[0]
    pages = {
        "portfolio": "/budgets/",
        "projects": "/budgets/?view=projects",
        "root": root.get_absolute_url(),
        "project": project.get_absolute_url(),
        "unassigned": TreeNode.unassigned().get_absolute_url(),
        "runs": f"/runs/?project={root.pk}&period=2026Q4",
        "jobs": "/jobs/",
        "ledger": "/ledger/",
        "search": "/search/?q=-",
        "transfer": "/budgets/transfer/",
    }
    client, queries, rows = signed_in(user), {}, {}
    for name, url in pages.items():
        with CaptureQueriesContext(connection) as captured:
            response = client.get(url)
        assert response.status_code == 200
        queries[name], rows[name] = len(captured), response.content.count(b"<tr ")
    return queries, rows


def test_queries_do_not_grow_with_the_lab(db, site_clock):
    owner, counts = User.objects.create_user("owner"), []
    for name, projects, jobs in [("Small", 5, 50), ("Large", 500, 12_000)]:
        root = populate(name, projects=projects, jobs=jobs)
        Membership.objects.create(user=owner, node=root, role="owner")
        queries, rows = visit_all(owner, root)
        counts.append(queries)
    assert counts[0] == counts[1]
    assert (rows["jobs"], rows["runs"], rows["ledger"], rows["projects"]) == (50, 50, 50, 110)
    assert max(rows.values()) < 200


def test_a_large_tree_starts_folded_and_exports_whole(admin_user, site_clock):
    load_budgets(*(f"Lab/group{n % 4}/p{n},2026Q4,10" for n in range(200)))
    page = html(admin_user, "/budgets/")
    assert "p4" not in [text for _, text in links(page)]
    opened = [text for _, text in links(html(admin_user, f"/budgets/?fold={node('Lab/group0').pk}"))]
    assert ("p4" in opened, "p5" in opened) == (True, False)
    assert len(export(admin_user, "/budgets/", "budgets")) == 205


def test_the_treemap_gathers_small_projects_but_keeps_their_area(admin_user, site_clock):
    load_budgets(*(f"Lab/p{n},2026Q4,10" for n in range(MAX_TILES + 50)))
    [treemap] = charts(html(admin_user, "/budgets/"))[0]["data"]
    assert treemap["labels"].count("50 smaller") == 1
    assert sum(treemap["values"]) == (MAX_TILES + 50) * 10 * 3600
