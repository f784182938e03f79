"""A visitor follows a remedy, cancels a job and adopts a placement."""

import re

from playwright.sync_api import expect

from tests.demo.running import enter_as

PATIENCE = {"timeout": 120_000}


def submit_a_large_job(page, demo):
    page.goto(f"{demo}/clusters/")
    page.get_by_role("link", name="atlas", exact=True).click()
    page.get_by_role("link", name="Submit a job").click()
    page.get_by_label("Cards").select_option(label="8 × H100")
    page.get_by_label("Run unfunded").check()  # On a full cluster it then waits for as long as the test lasts.
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("h1 .tag")).to_have_text("waiting", **PATIENCE)


def test_a_visitor_follows_a_remedy_and_cancels_a_job(page, demo):
    enter_as(page, demo, "researcher")
    submit_a_large_job(page, demo)
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.locator("h1 .tag")).to_have_text("cancelled", **PATIENCE)

    submit_a_large_job(page, demo)
    page.goto(f"{page.url}why/?remedies=true")
    page.locator("li", has_text="fast lane").get_by_role("button", name="Do it").click()
    expect(page.locator(".note.success")).to_contain_text("is submitted again", **PATIENCE)
    expect(page.locator("h1 .tag")).to_have_text(re.compile("running|completed|time"), **PATIENCE)


def test_a_visitor_submits_what_was_quoted(page, demo):
    enter_as(page, demo, "researcher")
    page.get_by_role("link", name="Quote").click()
    page.get_by_label("GPUs for each job").fill("4")
    page.get_by_label("Hours for each job").fill("6")
    page.get_by_role("button", name="Get a quote").click()
    page.get_by_role("row", name="borealis L40S").get_by_role("link", name="Submit").click(**PATIENCE)
    expect(page.get_by_label("Cards").locator("option:checked")).to_have_text("4 × L40S", **PATIENCE)
    assert float(page.get_by_label("Hours that it runs").input_value()) == 6


def test_a_visitor_adopts_a_placement(page, demo):
    enter_as(page, demo, "admin")
    page.goto(f"{demo}/clusters/")
    page.get_by_role("link", name="cirrus", exact=True).click()
    page.get_by_role("link", name="Specs").click()
    page.get_by_role("link", name="Placement research").click()
    page.get_by_role("button", name="Run a small search").click(**PATIENCE)
    page.get_by_role("button", name="Adopt").click(**PATIENCE)
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)
