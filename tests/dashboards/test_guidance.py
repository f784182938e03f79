"""What a page says beside its figures agrees with them, and leads on."""

from django.urls import reverse

from tests.builders import signed_in
from tests.dashboards.support import headline, html, run_daily, words


def test_a_project_that_runs_out_early_says_how_much_it_lacks_and_shows_its_owner_where_to_get_it(lab):
    run_daily("alder", 1, hours=20)
    page = lab.alder.get_absolute_url()
    assert "About 840 more would last the quarter." in headline(lab.lead, page)
    assert "See who can spare time" in headline(lab.owner, page)
    assert "See who can spare time" not in headline(lab.lead, page) + headline(lab.owner, lab.birch.get_absolute_url())
    asking = html(lab.lead, reverse("new-request", args=[lab.alder.pk, "top_up"]))
    assert "The project has 200 of 1,000 GPU-hours left." in words(asking)


def test_the_menu_marks_where_statements_and_request_forms_belong(lab):
    lead = signed_in(lab.lead)
    assert lead.get("/statements/").context["navigation"]["section"] == "Reports"
    tabs = lead.get(reverse("give-back", args=[lab.alder.pk])).context["navigation"]["tabs"]
    assert [tab["label"] for tab in tabs if tab["current"]] == ["Requests"]


def test_statements_say_that_they_are_partial_only_to_those_who_see_a_part(lab):
    for page in ("/statements/", "/statements/2026-10/"):
        assert "your own projects" in html(lab.lead, page)
        assert "your own projects" not in html(lab.owner, page)
