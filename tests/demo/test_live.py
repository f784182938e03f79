"""The live demo, as a visitor meets it."""

import re

import pytest
from playwright.sync_api import expect

from demo.personas import PERSONAS
from tests.demo.running import enter_as
from tests.demo.visit_assistant import test_ask_why_then_propose_approve_and_start  # noqa: F401
from tests.demo.visit_cockpit import test_the_demo_fills_every_view_of_the_cockpit  # noqa: F401
from tests.demo.visit_metrics import test_grafanas_queries_find_the_demos_figures  # noqa: F401
from tests.demo.visit_plan import test_the_demos_service_lends_its_nights  # noqa: F401
from tests.demo.visit_remedies import (  # noqa: F401
    test_a_visitor_adopts_a_placement,
    test_a_visitor_follows_a_remedy_and_cancels_a_job,
    test_a_visitor_submits_what_was_quoted,
)
from tests.demo.visit_reports import (  # noqa: F401
    test_the_demo_fills_the_reports,
    test_the_demo_has_issued_statements_and_a_draft_with_corrections,
)

pytestmark = pytest.mark.browser
PATIENCE = {"timeout": 60_000}


def open_cluster(page, demo, name):
    page.goto(f"{demo}/clusters/")
    page.get_by_role("link", name=name, exact=True).click()


def test_every_link_in_the_menu_opens_for_each_persona(page, demo):
    enter_as(page, demo, "admin")
    for name, persona in PERSONAS.items():
        page.click(".banner summary")
        page.click(f".banner button[value={name}]")
        page.locator(".banner summary", has_text=persona.label).wait_for()
        page.wait_for_load_state()
        expect(page.locator(".banner")).to_contain_text("All data is generated")
        links = page.locator("header nav a").evaluate_all("links => links.map(link => link.href)")
        assert len(links) > 5
        assert {link: page.request.get(link).status for link in links} == dict.fromkeys(links, 200)


def test_the_demo_connects_to_no_real_cluster(page, demo):
    enter_as(page, demo, "admin")
    assert page.request.get(f"{demo}/clusters/connect/").status == 403


def test_a_debug_job_skips_a_long_queue(page, demo):
    enter_as(page, demo, "team-lead")
    open_cluster(page, demo, "atlas")
    page.get_by_role("link", name="Submit a job").click()
    page.get_by_label("Cards").select_option(label="1 × H100")
    page.get_by_label("Kind of work").select_option("debug")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("h1 .tag")).to_have_text(re.compile("running|completed"), **PATIENCE)


def test_a_failed_node_shows_on_the_map_and_its_runs_are_refunded(page, demo):
    enter_as(page, demo, "operator")
    open_cluster(page, demo, "cirrus")
    busiest = page.locator(".map-node:has(.gpu.protected, .gpu.funded)").first
    node, job_url = busiest.get_attribute("data-node"), busiest.locator("a:not(.unfunded)").first.get_attribute("href")
    page.get_by_role("link", name="Fail a node").click()
    page.get_by_label("Node", exact=True).select_option(label=node)
    page.get_by_role("button", name="Apply").click()
    refunds_url = page.get_by_role("link", name="see the refunds").get_attribute("href", **PATIENCE)
    expect(page.locator(f"[data-node={node}] .gpu.sick")).to_have_count(8, **PATIENCE)
    page.goto(demo + job_url)
    expect(page.locator("#job")).to_contain_text("Killed by a hardware failure")
    job_id = re.search(r"Job (\d+)", page.locator("h1").inner_text())[1]
    page.goto(demo + refunds_url)
    expect(page.locator("main")).to_contain_text(f"Hardware killed job {job_id} on cirrus")


def test_lab_time_runs_on_and_the_burn_down_follows(page, demo):
    enter_as(page, demo, "team-lead")
    for place in (page.locator("#lab-time"), page.locator("main .lead").first):
        expect(place).not_to_have_text(place.inner_text(), **PATIENCE)
