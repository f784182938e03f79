"""Why a project that has time left would not pay for a job, or not on every model that suits it."""

from engine.reasons import Reason, ReasonCode
from engine.scheduling.entries import Entry
from engine.scheduling.order import would_pay
from engine.scheduling.state import State


def why_unpaid(state: State, entry: Entry) -> Reason | None:
    account, now_s = entry.account, state.now_s
    if not (entry.options or entry.member) or not state.policy.keeps_contract or entry.shape.unfunded:
        return None
    unpaid = [option for option in entry.options or (entry,) if not would_pay(state, option)]
    if not unpaid or not any(each.can_fund(now_s) for each in account.by_model.values() or [account]):
        return None
    if entry.member and not entry.member.can_fund(now_s):
        cause = "Its owner's cap on their share of the project's budget is spent or committed to running jobs"
        effect = "so it would run unfunded" if account.borrows else "and the project does not borrow"
        return Reason(code=ReasonCode.QUOTA, text=f"{cause}, {effect}.", facts={"member_balance": entry.member.balance})
    mask = sum(option.shape.mask for option in unpaid)
    zones = (next(state.hardware.each(zone.mask)) for zone in state.hardware.zones if zone.mask & mask)
    models = " or ".join(sorted({machine.node.model for machine in zones}))
    effect = "so it would run unfunded there" if account.borrows else "and the project does not borrow"
    text = f"What is left of its project's budget is not good for {models}, {effect}."
    return Reason(code=ReasonCode.QUOTA, text=text, facts={"unpaid_models": models})
