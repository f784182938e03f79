"""Where earmarked time meets stopgaps and plans."""

import pytest

from budgets.planning.continuing import preview_of_default, start_quarter
from budgets.planning.drafts import start_draft
from budgets.planning.publishing import publishing_warnings
from budgets.planning.sheet import Sheet
from budgets.planning.starts import Start
from tests.budgets.awards.support import Q1, award_for, books, set_rates, use
from tests.budgets.planning.support import a_draft, cells, published
from tests.builders import HOUR, load_budgets, load_nodes


@pytest.fixture(autouse=True)
def rates(lab):
    set_rates()


@pytest.fixture
def begin(site_clock):
    def begin():
        site_clock.set("2027-01-01T00:05Z")
        start_quarter()

    return begin


def fund(*rows):
    load_budgets(*(f"Lab/Vision/alder,{row}" for row in rows), header="path,period,gpu_hours,model,award")


def amounts(project):
    return {name: amount for name, (amount, _) in books(project, Q1).items() if amount}


def test_time_for_a_model_goes_on_in_a_quarter_with_no_plan(lab, begin):
    fund("2026Q4,30,H100,", "2026Q4,20,A100,")
    [change] = [change for change in preview_of_default(Q1, None).changes if change.node_id == lab.alder.pk]
    assert change.by_source == {"ordinary time": 1000 * HOUR, "H100 only": 30 * HOUR, "A100 only": 20 * HOUR}
    begin()
    assert amounts(lab.alder) == {"H100 only": 30, "A100 only": 20, "ordinary": 1000}
    assert not lab.lead.notices.filter(key__startswith="models-ended").exists()


FILES = {  # Rows for a project that had 1,000 ordinary GPU-hours and 30 for H100s; what it then has.
    "a model takes the place of ordinary time": (["2027Q1,630,H100,"], {"H100 only": 630, "ordinary": 400}),
    "another model": (["2027Q1,1030,A100,"], {"A100 only": 1030}),
    "the same again": (["2027Q1,30,H100,"], {"H100 only": 30, "ordinary": 1000}),
    "an award": (["2027Q1,500,,G-1"], {"H100 only": 30, "G-1": 500, "ordinary": 500}),
    "ordinary time alone": (["2027Q1,800,,"], {"ordinary": 800}),
}


@pytest.mark.parametrize("is_late", [False, True], ids=["before the quarter", "in it"])
@pytest.mark.parametrize(("rows", "expected"), FILES.values(), ids=list(FILES))
def test_no_stopgap_comes_on_top_of_a_file(lab, begin, rows, expected, is_late):
    fund("2026Q4,30,H100,")
    for step in (lambda: fund(*rows), begin)[:: -1 if is_late else 1]:
        step()
    assert amounts(lab.alder) == expected


def test_a_plan_says_that_it_does_not_renew_time_for_a_model(lab, begin):
    fund("2026Q4,30,H100,")
    [warning] = publishing_warnings(Sheet(a_draft(lab.owner, lab.root, {lab.alder: 500}), lab.owner))
    assert "has not been granted again for alder" in warning
    published(lab.owner, lab.root, {lab.alder: 500})
    begin()
    assert amounts(lab.alder) == {"ordinary": 500}
    assert "had 30 GPU-hours (H100 only) in 2026Q4." in lab.lead.notices.get(key__startswith="models-ended").text


@pytest.mark.parametrize("start", [Start.USE, Start.EQUAL])
@pytest.mark.parametrize(
    ("awarded", "expected"), [(500, {"alder": 1564, "birch": 2064}), (3000, {"alder": 0, "birch": 1254})]
)
def test_a_draft_counts_an_award_as_part_of_a_projects_share(lab, start, awarded, expected):
    load_nodes("n1,2,A100", header="node,gpus,model")  # 4,320 GPU-hours, less a reserve of 5% of what is not awarded.
    award_for(lab.alder, "G-1", "2027-01-01", "2027-03-31", awarded)
    for account in ("alder", "birch"):
        use(account, "2026-11-02", 10)
    found = cells(start_draft(actor=lab.owner, portfolio=lab.root, quarter=Q1, start=start))
    assert found == expected
