"""The quarterly cycle in Chromium, by what the pages say alone."""

import pytest
from playwright.sync_api import expect

from tests.budgets.planning.support import Q1, a_draft, cells, funded
from tests.builders import job_row, load_budgets, load_jobs, sign_in_browser

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


def click(page, name):
    page.get_by_role("link", name=name, exact=True).or_(page.get_by_role("button", name=name, exact=True)).first.click()


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def publish(page):
    page.get_by_text("Publish…").click()
    click(page, "Continue")
    says(page, "Nothing has changed yet")
    click(page, "Publish the plan")
    says(page, "Published. The ledger has the plan")


@pytest.fixture
def enter(page, live_server, site):
    def enter(user, route):
        sign_in_browser(page, live_server, user)
        page.goto(live_server.url + route)

    yield enter
    page.goto("about:blank")  # So that no request is in flight while the database is emptied.


def test_from_criteria_to_a_closed_quarter(page, enter, site, site_clock):
    enter(site.owner, "/planning/")
    click(page, "Start a round")
    page.get_by_label("Criterion 1, name").fill("Reach")
    page.get_by_label("Reviewers").fill("outsider, lead")
    click(page, "Open the round")
    says(page, "The round is open")

    enter(site.lead, "/planning/")
    click(page, "Write a proposal")
    click(page, "Propose")
    says(page, "Reach")
    says(page, "a budget of 1,000 GPU-hours")
    for label, text in [("What you will do", "Read handwriting"), ("Minimum", "2000"), ("Full amount", "5000")]:
        page.get_by_label(label).fill(text)
    page.get_by_label("Outcomes you expect").fill("Half the errors")
    click(page, "Send the proposal")
    says(page, "your own, so others score it")

    enter(site.outsider, "/inbox/")
    click(page, "Open")
    for criterion, mark in [("Reach", "5"), ("Readiness", "4"), ("Efficiency", "3")]:
        page.get_by_role("group", name=criterion).get_by_label(mark).check()
    click(page, "Save and go on")
    says(page, "All done.")

    enter(site.owner, "/planning/")
    click(page, "Plan 2027Q1")
    expect(page.locator("tr", has_text="alder")).to_contain_text("4.30")
    says(page, "Ranked 1 of 1. Funded in full.")
    page.get_by_label("Percent for Lab/Speech/birch").fill("25")
    publish(page)
    assert funded(Q1, held=True) == {"Lab": 8176, "alder": 5000, "birch": 4104}

    site_clock.set("2027-02-10T12:00Z")
    load_jobs(job_row(1, "alder", 8, "2027-01-05T00:00Z", "2027-01-30T00:00Z"))
    enter(site.lead, site.alder.get_absolute_url())
    click(page, "Request time")
    page.get_by_label("GPU-hours").fill("500")
    page.get_by_label("Reason").fill("One more run")
    click(page, "Send the request")
    says(page, "Sent to director")
    enter(site.owner, "/inbox/")
    click(page, "Approve")
    says(page, "was approved")

    site_clock.set("2027-04-02T09:00Z")
    enter(site.lead, "/inbox/")
    click(page, "Open")
    page.get_by_label("Met", exact=True).check()
    page.get_by_label("What came of it").fill("Errors fell by more")
    click(page, "Save results")
    says(page, "in the quarter's report")

    enter(site.owner, "/planning/reports/")
    click(page, "Close 2027Q1")
    page.get_by_label("Carry-over").fill("10")
    click(page, "Close 2027Q1 for good")
    says(page, "Nothing has changed yet")
    click(page, "Close 2027Q1 for good")
    says(page, "2027Q1 is closed. 960 GPU-hours were carried over.")
    page.locator("tr", has_text="2027Q1").get_by_role("link", name="Lab").click()
    expect(page.locator("h1")).to_contain_text("closed")
    says(page, "4,800 of 17,280 GPU-hours were used, and 1 of 1 promised outcome met.")
    page.emulate_media(media="print")
    expect(page.get_by_text("Errors fell by more")).to_be_visible()
    expect(page.locator("header.top")).to_be_hidden()


def test_thirty_projects_are_funded_on_one_screen(page, enter, site):
    load_budgets(*(f"Lab/Vision/p{number:02},2026Q4,100" for number in range(28)))
    enter(site.owner, "/budgets/")
    click(page, "Planning")
    click(page, "Plan 2027Q1")
    says(page, "4,800 GPU-hours handed out")
    screen, loads = page.url, []
    page.on("load", lambda _: loads.append(page.url))
    page.get_by_label("GPU-hours for Lab/Speech/birch").click()
    page.keyboard.type("200\n\n")  # The second Enter passes the row of Vision.
    page.keyboard.type("".join(f"{amount}\n" for amount in range(301, 330)))
    says(page, "9,335 GPU-hours handed out. 7,081 left.")
    assert loads in ([], [screen])
    publish(page)
    amounts = {f"p{number:02}": 302 + number for number in range(28)}
    assert funded(Q1, held=True) == {"Lab": 7945, "birch": 200, "alder": 301, **amounts}


def test_two_people_in_one_draft_see_each_other_and_lose_nothing(page, enter, site, live_server):
    draft = a_draft(site.owner, site.root, {site.alder: 100, site.birch: 100})
    enter(site.owner, draft.get_absolute_url())
    other = page.context.browser.new_page()
    sign_in_browser(other, live_server, site.admin)
    other.goto(page.url)
    alder, birch = "GPU-hours for Lab/Vision/alder", "GPU-hours for Lab/Speech/birch"

    page.get_by_label(alder).fill("600")  # Still typing, while the other saves.
    for label, text in [(alder, "500"), (birch, "250")]:
        other.get_by_label(label).fill(text)
        other.keyboard.press("Enter")
    says(other, "750 GPU-hours handed out")
    other.close()
    expect(page.get_by_label(birch)).to_have_value("250")
    page.get_by_label(alder).press("Enter")
    says(page, "admin set this to 500 meanwhile")
    expect(page.get_by_label(alder)).to_have_value("600")
    assert cells(draft) == {"alder": 500, "birch": 250}
    page.get_by_label(alder).press("Enter")
    says(page, "850 GPU-hours handed out")
    assert cells(draft) == {"alder": 600, "birch": 250}
