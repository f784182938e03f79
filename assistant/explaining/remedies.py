"""Remedies in words."""

from common.templatetags.figures import amount, span
from engine.advice.changes import Change, ChangeKind
from engine.advice.remedies import Chance, Remedy
from scheduler_bridge.state.start_wording import SOON_S
from tabular.faults import counted


def change_text(change: Change) -> str:
    match change.kind:
        case ChangeKind.ANOTHER_MODEL:
            return f"Ask for {change.model} instead"
        case ChangeKind.ANY_DOMAIN:
            return "Let it span racks"
        case ChangeKind.SHORTER_RUNTIME:
            return f"Declare a minimum runtime of {span(change.runtime_s)}"
        case ChangeKind.FEWER_GPUS:
            return f"Ask for {counted(change.cards, 'GPU')}"
        case ChangeKind.TRANSFER:
            return f"Have {amount(change.gpu_hours)} GPU-hours transferred to its project"
        case ChangeKind.UNFUNDED:
            return "Submit it unfunded"
    return f"Try it in the fast lane, with {counted(change.cards, 'GPU')} for {span(change.runtime_s)}"


def remedy_text(remedy: Remedy, now_s: int) -> str:
    start = "now" if remedy.start_s <= now_s else f"within {span(remedy.start_s - now_s)}"
    return f"{change_text(remedy.change)}: it starts {start}{'' if remedy.funded else ', but open to preemption'}."


def chance_text(chance: Chance, now_s: int) -> str:
    wait_s = max(SOON_S, (chance.estimate.likely_s or chance.estimate.horizon_s) - now_s)
    return f"{change_text(chance.change)}: it would likely start sooner, in about {span(wait_s)}."
