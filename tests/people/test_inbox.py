from people import inbox
from tests.builders import signed_in


def test_the_inbox_lists_a_users_own_items_longest_wait_first(lab, site_clock, monkeypatch):
    def source(user):
        if user == lab.owner:
            yield inbox.Item("Repack", "Newer <b>", "", "/newer/", site_clock.now_s - 60)
            yield inbox.Item("Top-up", "Older", "", "/older/", site_clock.now_s - 7200)

    monkeypatch.setattr(inbox, "_sources", [])
    inbox.register(source)
    inbox.register(source)
    text = signed_in(lab.owner).get("/inbox/").text
    assert text.index("Older") < text.index("Newer &lt;b&gt;")
    assert 'Inbox <span class="count">2</span>' in text
    assert "Nothing awaits" in signed_in(lab.outsider).get("/inbox/").text
