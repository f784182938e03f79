from scheduler_bridge.backends.kubernetes.agents.warnings import Price, _shortfall
from scheduler_bridge.state.price_list import WAITS, Payer


def test_a_member_whose_share_is_spent_is_told_so_though_the_project_is_overcommitted():
    payer = Payer(project="Lab/ocr", left=3600, committed=7200, when_spent=WAITS, by_user={"ann": 0})
    job = [Price(3600, 0, False, 3600, "h100")]
    assert _shortfall(payer, "ann", job, False) == "your share of the budget is spent."
    assert _shortfall(payer, "bob", job, False) == "this is 1 GPU-hours more than the budget can cover."
