from datetime import date

import pytest

from budgets.planning.drafts import start_draft
from budgets.planning.models import Proposal, Round
from budgets.planning.reviews import for_scoring, review, score_of
from budgets.planning.rounds import Weighted, save_round
from budgets.planning.starts import Start
from budgets.tree import set_role
from common.errors import Conflict, NotAllowed, Refused
from people.inbox import awaiting
from tests.budgets.planning.support import Q1, a_proposal, a_round, cells, published, texts
from tests.builders import load_budgets, node, signed_in


def score(proposal):
    found = score_of(for_scoring(Proposal.objects.all()).get(pk=proposal.pk))
    return found and found.value


def test_criteria_show_to_applicants_once_open_and_are_then_fixed(site):
    call = a_round(site, is_open=False)
    assert not Round.objects.visible_to(site.lead).exists()
    with pytest.raises(Conflict, match="not open"):
        a_proposal(call, site.alder)
    a_round(site)
    assert "75%" in signed_in(site.member).get(call.get_absolute_url()).text
    assert texts(site.lead, "round") == ["Lab takes proposals for 2027Q1 until 1 Dec."]
    terms = {"actor": site.owner, "portfolio": site.root, "quarter": Q1, "deadline": date(2026, 12, 5), "reviewers": []}
    with pytest.raises(Conflict, match="criteria are fixed"):
        save_round(criteria=[Weighted("Impact", 99)], **terms)
    assert save_round(**terms).deadline == date(2026, 12, 5)


BAD = {
    "minimum above full": ({"minimum": 300}, "above the full"),
    "nothing asked": ({"minimum": 0, "full": 0}, "above zero"),
    "no outcome": ({"outcomes": []}, "outcomes"),
    "days outside": ({"first_day": date(2026, 12, 1)}, "lie in 2027Q1"),
    "unknown model": ({"gpu_models": ["Z80"]}, "no model"),
}


def test_a_bad_or_late_proposal_is_refused(site, site_clock):
    call = a_round(site)
    for values, cause in BAD.values():
        with pytest.raises(Refused, match=cause):
            a_proposal(call, site.alder, **values)
    site_clock.set("2026-12-02T00:00Z")
    with pytest.raises(Conflict, match="in review"):
        a_proposal(call, site.alder)
    assert not Proposal.objects.exists()


def test_reviewers_score_by_the_weights_and_never_their_own(site):
    call = a_round(site, ["lead", "member", "director", "rival", "owner"])
    proposal = a_proposal(call, site.alder, actor=site.director)
    for own in (site.lead, site.member, site.director):
        with pytest.raises(NotAllowed, match="Nobody scores"):
            review(actor=own, proposal=proposal, marks=[5, 5])
        assert awaiting(own) == []
    with pytest.raises(NotAllowed, match="reviewers"):
        review(actor=site.admin, proposal=proposal, marks=[5, 5])
    review(actor=site.rival, proposal=proposal, marks=[5, 1])
    review(actor=site.owner, proposal=proposal, marks=[2, 2])
    assert score(proposal) == 3
    set_role(actor=None, node=site.alder, user=site.rival, role="member")
    assert score(proposal) == 2


def test_a_changed_proposal_goes_back_to_its_reviewers(site):
    call = a_round(site)
    review(actor=site.outsider, proposal=a_proposal(call, site.alder), marks=[3, 3])
    a_proposal(call, site.alder)
    assert awaiting(site.outsider) == []
    a_proposal(call, site.alder, full=900)
    assert [item.title for item in awaiting(site.outsider)] == ["Score 1 proposal to Lab, 2027Q1"]


def test_a_team_reads_its_reviews_unsigned_and_only_after_the_decision(site):
    call = a_round(site)
    proposal = a_proposal(call, site.alder)
    a_proposal(call, site.birch)
    review(actor=site.outsider, proposal=proposal, marks=[4, 4], comment="Sound <b>plan")
    lead, url = signed_in(site.lead), proposal.get_absolute_url()
    assert "a budget of 1,000 GPU-hours" in lead.get(url).text
    assert "Sound" not in lead.get(url).text
    assert "birch" not in lead.get(call.get_absolute_url()).text
    published(site.owner, site.root, {site.alder: 150})
    text = lead.get(url).text
    assert "Sound &lt;b&gt;plan" in text and "4.00" in text and "outsider" not in text


def test_the_suggestion_funds_minimums_by_rank_and_then_tops_up_and_says_why(site):
    load_budgets("Lab/Vision/cedar,2026Q4,1", "Lab/Vision/damson,2026Q4,1", "Lab/Vision/elm,2026Q4,1")
    call = a_round(site)
    for path, mark, minimum, full in [
        ("Vision/alder", 5, 6000, 9000),
        ("Speech/birch", 4, 5000, 9000),
        ("Vision/cedar", 3, 6000, 6000),
        ("Vision/damson", 2, 1000, 2000),
    ]:
        review(actor=site.outsider, proposal=a_proposal(call, node(f"Lab/{path}"), minimum, full), marks=[mark] * 2)
    draft = start_draft(actor=site.owner, portfolio=site.root, quarter=Q1)
    assert draft.name == Start.SCORE.label
    assert cells(draft) == {"alder": 9000, "birch": 6416, "cedar": 0, "damson": 1000, "elm": 0}  # 17,280 less 5%.
    assert {cell.node.name: cell.why for cell in draft.cells.all()} == {
        "alder": "Ranked 1 of 4. Funded in full.",
        "birch": "Ranked 2 of 4. Minimum plus the last 1,416.",
        "cedar": "Ranked 3 of 4. Its minimum did not fit in the 5,416 left.",
        "damson": "Ranked 4 of 4. Only its minimum fits.",
        "elm": "No proposal.",
    }
