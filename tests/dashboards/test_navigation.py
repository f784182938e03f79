"""The menu and the tabs say where one is, and lead only to pages that one may open."""

import html
import re

import pytest

from tests.builders import signed_in


def links(page, label):
    """The text and address of each link in that `nav`, and the text of the current one."""
    nav = re.search(rf'<nav [^>]*aria-label="{label}">(.*?)</nav>', page.text, re.DOTALL)
    found = re.findall(r'<a href="([^"]+)"( aria-current="page")?>([^<]+)</a>', nav[1] if nav else "")
    return {text: html.unescape(url) for url, _, text in found}, next((text for _, on, text in found if on), None)


@pytest.mark.parametrize("role", ["admin", "operator", "owner", "lead", "viewer", "outsider"])
def test_every_link_opens_and_is_then_the_current_one(lab, role):
    client = signed_in(getattr(lab, role))
    menu, _ = links(client.get("/inbox/"), "Main")
    assert 3 <= len(menu) <= 6
    for section, url in menu.items():
        page = client.get(url)
        assert (page.status_code, links(page, "Main")[1]) == (200, section)
        for tab, tab_url in links(page, section)[0].items():
            page = client.get(tab_url)
            assert (page.status_code, links(page, "Main")[1], links(page, section)[1]) == (200, section, tab)


@pytest.mark.parametrize(("url", "section"), [("/planning/reports/", "Reports"), ("/replays/", "Reports")])
def test_a_page_without_a_tab_still_has_a_section(lab, url, section):
    assert links(signed_in(lab.admin).get(url), "Main")[1] == section


def test_both_lists_of_jobs_keep_the_filters(lab):
    tabs, _ = links(signed_in(lab.member).get("/jobs/?user=ada&mine=true&page=1"), "Jobs")
    assert (tabs["By waste"], tabs["Runs"]) == ("/reports/jobs/?user=ada&mine=true", "/runs/")
