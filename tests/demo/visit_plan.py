from playwright.sync_api import expect

from tests.demo.running import enter_as


def test_the_demos_service_lends_its_nights(page, demo):
    enter_as(page, demo, "team-lead")
    page.goto(f"{demo}/clusters/")
    page.get_by_role("link", name="borealis", exact=True).click()
    page.get_by_role("link", name="Next 24 hours").click()
    expect(page.locator("h1")).to_contain_text("look-ahead on")
    for series in ("Actual", "Forecast", "Scheduled"):
        expect(page.locator(".chart .legend")).to_contain_text(series, timeout=60_000)
    assert int(page.locator(".figures dd").first.inner_text().split()[0].replace(",", "")) > 100
    assert "chat-serving" not in page.content()
