from people.notices import notify
from tests.builders import signed_in


def test_notices_are_private_told_once_and_read_up_to_what_was_shown(lab):
    for _ in range(2):
        notify([lab.lead, lab.rival], key="a", kind="funding", text="first notice")
    lead = signed_in(lab.lead)
    page = lead.get("/notices/")
    assert page.text.count("first notice") == 1
    assert "first notice" not in signed_in(lab.outsider).get("/notices/").text

    notify([lab.lead], key="b", kind="funding", text="second notice")
    lead.post("/notices/", {"newest": page.context["newest"].pk})
    assert lab.lead.notices.get(read_at=None).key == "b"
    assert lab.rival.notices.get().read_at is None
