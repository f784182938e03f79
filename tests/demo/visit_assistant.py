"""The assistant and a repack on the live demo."""

from playwright.sync_api import expect

from tests.demo.running import enter_as

PATIENCE = {"timeout": 90_000}


def test_ask_why_then_propose_approve_and_start(page, demo):
    enter_as(page, demo, "team-lead")
    page.goto(f"{demo}/clusters/")
    page.get_by_role("button", name="Try an example repack").click()
    page.get_by_role("link", name="Ask", exact=True).click()
    page.get_by_label("Question", exact=True).fill("y is it stil wating")
    page.keyboard.press("Enter")
    expect(page.locator("#chat")).to_contain_text("8 L40S cards are free, but no node has more than 3", **PATIENCE)
    page.locator("#chat").get_by_role("link", name="What would help?").click()
    expect(page.locator("#chat")).to_contain_text("A repack would start it", **PATIENCE)

    page.get_by_role("link", name="Why, and what would help?").click()
    expect(page.locator("#chat")).to_contain_text("y is it stil wating")  # The conversation follows from page to page.
    page.locator("main").get_by_role("link", name="See the repack, and propose it").click()
    page.get_by_role("button", name="Propose this repack").click()
    expect(page.locator("main")).to_contain_text("It awaits an admin's decision")

    enter_as(page, demo, "admin")
    page.get_by_role("link", name="Inbox").click()
    proposal = page.locator("section", has_text="Clear cards on dune")
    expect(proposal).to_contain_text("is still protected")
    proposal.get_by_role("button", name="Approve").click()
    expect(page.locator("h1 .tag")).to_have_text("done", **PATIENCE)
    expect(page.locator(".lead")).to_contain_text("2 moves made 8 cards deployable, against 8 predicted")
    page.locator("h1 a").click()
    expect(page.locator("h1 .tag")).to_have_text("running")
