"""Caps on members' shares, and the file that sets roles and caps."""

import pytest

from budgets.imports.members import import_members
from budgets.member_caps import left_by_member, member_caps, set_member_cap
from budgets.models import Membership, TreeNode
from common.errors import NotAllowed, Refused
from importing.history.undoing import undo_import
from importing.models import Import
from people.models import AuditEvent
from tabular import BadFile
from tests.api.support import file
from tests.builders import HOUR, Q4, load_jobs, signed_in, source

HEADER = "path,user,role,cap_percent,max_cards"


@pytest.fixture
def working(lab):
    """The member has used 60 GPU-hours of alder's on one cluster and 40 on another, and 5 of birch's."""
    header, hour = "job,account,user,gpus,submit,start,end", "2026-10-02T00:00Z,2026-10-02T00:00Z,2026-10-02T01:00Z"
    load_jobs(f"1,alder,member,60,{hour}", f"2,birch,member,5,{hour}", f"3,alder,lead,7,{hour}", header=header)
    load_jobs(f"4,alder,member,40,{hour}", header=header, cluster="other")
    return lab


def load(*rows, header=HEADER, **options):
    return import_members(actor=None, source=source(header, *rows), **options)


def roles():
    return set(Membership.objects.values_list("node__name", "user__username", "role"))


def test_a_cap_covers_all_of_a_persons_names(working, django_assert_num_queries):
    budgets, key = {working.alder.pk: 1000 * HOUR}, working.alder.pk
    with django_assert_num_queries(1):
        assert left_by_member(Q4, budgets) == {}
    set_member_cap(actor=working.lead, project=working.alder, user=working.member, percent=25)
    assert left_by_member(Q4, budgets) == {(key, "main", "member"): 150 * HOUR, (key, "other", "member"): 150 * HOUR}


def test_a_lead_caps_only_members_and_cannot_lift_their_own_cap(lab):
    set_member_cap(actor=lab.owner, project=lab.alder, user=lab.lead, percent=10)
    with pytest.raises(NotAllowed):
        set_member_cap(actor=lab.lead, project=lab.alder, user=lab.lead, percent=None)
    with pytest.raises(Refused, match="has no role"):
        set_member_cap(actor=lab.lead, project=lab.alder, user=lab.rival, percent=10)


def test_the_page_shows_what_a_cap_takes_before_it_does(working):
    client, address = signed_in(working.lead), f"/budgets/{working.alder.pk}/members/{working.member.pk}/cap/"
    preview = client.post(address, {"percent": 5}).context["preview"]
    [change] = preview.changes
    assert (change.budget_before, change.budget_after, change.left_after) == (1000 * HOUR, 50 * HOUR, -50 * HOUR)
    assert member_caps() == {}
    client.post(address, {"percent": 6, "confirm": preview.confirm})
    assert member_caps() == {}
    page = client.post(address, {"percent": 5, "confirm": preview.confirm}, follow=True)
    rows = [(row["name"], row["used"], row["left"]) for row in page.context["caps"].data]
    assert rows == [("member", 100, -50), ("lead", 7, None)]
    assert "up to 5%" in working.member.notices.get().text


def test_the_api_sets_and_lists_caps(working):
    client, body = signed_in(working.lead), {"project": working.alder.pk, "username": "member", "percent": 25}
    dry = client.post("/api/v1/member-caps/", body | {"dry_run": True}, content_type="application/json").json()
    assert (dry["changes"][0]["budget_after"], member_caps()) == (250, {})
    client.post("/api/v1/member-caps/", body | {"confirm": dry["confirm"]}, content_type="application/json")
    [row] = client.get("/api/v1/member-caps/").json()["results"]
    assert (row["cap"], row["used"], row["left"]) == (250, 100, 150)
    assert signed_in(working.rival).get("/api/v1/member-caps/").json()["results"] == []


def test_a_file_sets_roles_and_caps_once(lab):
    before = roles()
    rows = [
        "lab/vision/ALDER,outsider,,25%,",
        "Lab/Vision/alder,viewer,none,,",
        "Lab/Vision/alder,lead,,,",
        "Lab,,,,64",
    ]
    dry = load(*rows, dry_run=True)
    assert (dry.new, dry.changed, dry.unchanged, roles()) == (2, 1, 1, before)
    assert dry.notes[0] == "Role of viewer on Lab/Vision/alder: viewer → none."
    assert [change.budget_after for change in dry.preview.changes] == [250 * HOUR]
    load(*rows, confirm=dry.preview.confirm)
    lab.root.refresh_from_db()
    assert roles() ^ before == {("alder", "outsider", "member"), ("alder", "viewer", "viewer")}
    assert (member_caps(), lab.root.max_cards) == ({(lab.alder.pk, lab.outsider.pk): 25}, 64)
    events = AuditEvent.objects.count()
    assert (load(*rows).unchanged, AuditEvent.objects.count()) == (4, events)
    load("Lab/Vision/alder,outsider,,none,", "Lab,,,,none")
    lab.root.refresh_from_db()
    assert (member_caps(), lab.root.max_cards) == ({}, None)


def test_an_import_of_members_is_undone_except_what_was_set_since(lab):
    def state():
        return roles(), member_caps(), dict(TreeNode.objects.values_list("pk", "max_cards"))

    def undo(summary):
        return undo_import(actor=None, entry=Import.objects.get(pk=summary.import_id)).notes

    load("Lab/Vision/alder,member,,50,", "Lab/Speech,,,,4")
    before = state()
    rows = ["Lab/Vision/alder,member,none,none,", "Lab/Vision/alder,lead,viewer,10,", "Lab,outsider,owner,,"]
    rows += ["Lab/Vision,,,,64", "Lab/Speech,,,,none"]
    assert undo(load(*rows)) == ["Restored or removed: 3 roles and 4 caps."]
    assert state() == before

    summary = load(*rows)
    load("Lab,outsider,viewer,,")
    assert "changed since: 1" in undo(summary)[1]
    assert roles() - before[0] == {("Lab", "outsider", "viewer")}


def test_a_spreadsheets_percentage_is_read_as_one(lab, workbook):
    import_members(actor=None, source=workbook({"A": [["Project", "User", "Cap"], [lab.alder.path, "member", 0.25]]}))
    assert list(member_caps().values()) == [25]


@pytest.mark.parametrize(
    ("row", "column", "words"),
    [
        ("Lab/Vison/alder,member,,,", "path", 'Did you mean "Lab/Vision/alder"'),
        ("Lab,nobody,member,,", "user", "There is no login"),
        ("Lab,member,boss,,", "role", "is not a role"),
        ("Lab,member,,20,", "path", "is not a project"),
        ("Lab/Vision/alder,member,,1,", "cap_percent", "1% or 100%"),
        ("Lab/Vision/alder,member,,120,", "cap_percent", "above the limit"),
        ("Lab/Vision/alder,member,,,8", "max_cards", "not a person"),
        ("Lab/Vision/alder,,lead,,", "user", "is empty"),
        ("Lab,outsider,viewer,,", "path", "Row 2 says something else"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(lab, row, column, words):
    before = roles()
    with pytest.raises(BadFile) as refusal:
        load("Lab,outsider,owner,,", row)
    [fault] = refusal.value.faults
    assert (fault.row, fault.column, words in fault.message, roles()) == (3, column, True, before)


def test_the_api_takes_the_file(lab):
    answer = signed_in(lab.admin).post("/api/v1/imports/members/", {"file": file("path,user", "Lab,outsider")})
    assert (answer.json()["new"], ("Lab", "outsider", "member") in roles()) == (1, True)
