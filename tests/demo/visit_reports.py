"""The reports on the live demo. `test_live` runs this."""

from playwright.sync_api import expect

from tests.demo.running import enter_as

FILLED = {
    "The brief": "#actions .button",
    "What enforcing would stop": "#runs tbody a",
    "Scorecard": ".lead:has-text('Enforcing began')",
}


def test_the_demo_fills_the_reports(page, demo):
    enter_as(page, demo, "leadership")
    for report, content in FILLED.items():
        page.goto(f"{demo}/reports/")
        page.get_by_role("link", name=report).click()
        expect(page.locator(content).first).to_be_visible(timeout=60_000)


def test_the_demo_has_issued_statements_and_a_draft_with_corrections(page, demo):
    enter_as(page, demo, "admin")
    page.goto(f"{demo}/statements/")
    expect(page.get_by_text("No. 1")).to_be_visible()
    page.get_by_role("link", name="Review").click()
    page.get_by_role("link", name="CC-7100 Biology").click()
    expect(page.get_by_text("Corrections to")).to_be_visible()
