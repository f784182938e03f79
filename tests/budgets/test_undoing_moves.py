"""A grant or transfer offers the transfer that takes it back."""

import pytest

from budgets import ledger
from budgets.balances import balance_of
from tests.builders import HOUR, Q4, signed_in
from tests.dashboards.support import export, html, links, run_job, words


def undo_links(markup):
    return [url for url, text in links(markup) if text == "Undo"]


def budgets_of(lab):
    return [balance_of(project, Q4).budget / HOUR for project in (lab.alder, lab.birch)]


@pytest.fixture
def moved(lab):
    sent = {"source": lab.birch.pk, "target": lab.alder.pk, "gpu_hours": "12.34", "reason": "A slip", "key": "k"}
    return signed_in(lab.owner).post("/budgets/transfer/", sent, follow=True).text


def test_undo_fills_in_the_transfer_back_and_moves_nothing_until_it_is_sent(lab, moved):
    assert "Lab/Vision/alder received 12.3 GPU-hours for 2026Q4 from Lab/Speech/birch. Undo" in words(moved)
    in_message, in_ledger = undo_links(moved)
    assert in_message == in_ledger
    owner = signed_in(lab.owner)
    form = owner.get(in_ledger).context["form"]
    assert budgets_of(lab) == [1012.34, 987.66]
    owner.post(in_ledger, {field.name: field.value() for field in form})
    assert budgets_of(lab) == [1000, 1000]
    assert export(lab.owner, "/ledger/", "ledger")[0]["Reason"].startswith("Undoes the transfer of")


def test_what_was_used_meanwhile_is_left_out(lab, moved):
    run_job("alder", gpus=101)
    response = signed_in(lab.owner).get(undo_links(moved)[0])
    assert response.context["form"]["gpu_hours"].value() == 2
    assert "alder can no longer spare all 12.3." in response.text


@pytest.mark.parametrize("gpu_hours", ["", "many", "-1", "NaN", "1e999", "999999999999"])
def test_an_amount_that_makes_no_sense_is_not_filled_in(lab, gpu_hours):
    response = signed_in(lab.owner).get("/budgets/transfer/", {"source": lab.alder.pk, "gpu_hours": gpu_hours})
    assert response.context["form"]["gpu_hours"].value() is None


def test_only_an_owner_of_both_sides_is_offered_it(lab, moved):
    for user in (lab.lead, lab.rival, lab.viewer):
        assert not undo_links(html(user, "/ledger/"))


def test_time_from_the_supply_is_not_offered(lab):
    ledger.grant(actor=lab.admin, source=None, target=lab.alder, quarter=Q4, gpu_seconds=HOUR, reason="More")
    assert not undo_links(html(lab.admin, "/ledger/"))
