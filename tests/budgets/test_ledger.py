from datetime import date

import pytest

from budgets import ledger
from budgets.models import Entry, Line, TreeNode
from budgets.tree import set_role
from common.errors import NotAllowed, Refused
from tabular import BadFile
from tests.builders import HOUR, Q4, job_row, load_budgets, load_jobs


def move(change, actor, source, target, hours, **more):
    return change(actor=actor, source=source, target=target, quarter=Q4, gpu_seconds=hours * HOUR, reason="Why", **more)


def test_what_a_running_job_has_used_by_now_cannot_be_given_away(lab, site_clock):
    load_jobs(job_row(1, "alder", 8, "2026-11-10T12:00Z"))
    site_clock.advance(10 * HOUR)
    with pytest.raises(ledger.InsufficientBudget, match="920 GPU-hours to spare in 2026Q4, which is 1 short"):
        move(ledger.transfer, lab.owner, lab.alder, lab.birch, 921)
    move(ledger.transfer, lab.owner, lab.alder, lab.birch, 920)


def test_a_portfolio_cannot_hand_out_what_its_projects_hold(lab):
    with pytest.raises(ledger.InsufficientBudget):
        move(ledger.grant, lab.owner, lab.root, lab.alder, 1)


def test_a_transfer_needs_an_owner_of_both_ends(lab):
    set_role(actor=None, node=lab.vision, user=lab.outsider, role="owner")
    for ends in [(lab.alder, lab.birch), (lab.birch, lab.alder)]:
        with pytest.raises(NotAllowed):
            move(ledger.transfer, lab.outsider, *ends, 1)


def test_entries_that_make_no_sense(lab):
    for words, arguments, more in [
        ("not above", (ledger.grant, None, lab.speech, lab.alder, 1), {}),
        ("above zero", (ledger.transfer, None, lab.alder, lab.birch, 0), {}),
        ("where it comes from", (ledger.transfer, None, lab.alder, lab.alder, 1), {}),
        ("no budget", (ledger.grant, None, None, TreeNode.unassigned(), 1), {}),
        ("lie in 2026Q4", (ledger.grant, None, None, lab.alder, 1), {"window": (date(2026, 12, 1), date(2027, 1, 1))}),
    ]:
        with pytest.raises(Refused, match=words):
            move(*arguments, **more)


def test_a_new_base_grant_leaves_transfers_standing(lab):
    move(ledger.transfer, lab.owner, lab.alder, lab.birch, 300)
    load_budgets("Lab/Vision/alder,2026Q4,400", "Lab/Speech/birch,2026Q4,0")
    assert [ledger.spare_gpu_seconds(project, Q4) / HOUR for project in (lab.alder, lab.birch)] == [100, 300]
    with pytest.raises(BadFile, match="Transfer those back first"):
        load_budgets("Lab/Vision/alder,2026Q4,299")


def test_the_ledger_is_append_only(lab):
    entry = Entry.objects.first()
    for change in (entry.save, entry.delete, entry.lines.all().delete, lambda: Line.objects.update(gpu_seconds=0)):
        with pytest.raises(TypeError, match="append-only"):
            change()


def test_leads_of_both_ends_are_told_without_the_other_being_named(lab):
    move(ledger.transfer, lab.owner, lab.alder, lab.birch, 5)
    assert lab.lead.notices.get().text == "Lab/Vision/alder gave up 5 GPU-hours for 2026Q4: Why"
    assert lab.rival.notices.get().text == "Lab/Speech/birch received 5 GPU-hours for 2026Q4: Why"
    assert not lab.member.notices.exists()
