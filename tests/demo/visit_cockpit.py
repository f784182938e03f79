"""The cockpit on the live demo. `test_live` runs this."""

from playwright.sync_api import expect

from tests.demo.running import enter_as

FILLED = {
    "Overview": ".js-plotly-plot",
    "Losses": "#table-behind",
    "Fragmentation": "#node-map a",
    "Queue": "#table-wait-by-class",
    "Idle": "#table-by-user",
    "Health": "#table-readings",
    "Mismatches": "#table-resolved",
    "Cost": "#table-tokens",
    "Moment": "#table-running",
}


def test_the_demo_fills_every_view_of_the_cockpit(page, demo):
    enter_as(page, demo, "operator")
    page.goto(f"{demo}/operations/")
    for view, content in FILLED.items():
        page.get_by_label("Views").get_by_role("link", name=view).click()
        expect(page.locator(content).first).to_be_visible(timeout=60_000)
