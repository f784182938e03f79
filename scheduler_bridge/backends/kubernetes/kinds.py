"""The backend's own kinds of change, and the rules that it reports on."""

from enum import StrEnum

from scheduler_bridge.backends.base import ORDER_RULE


class Kind(StrEnum):
    REPLACE = "replace_pod"
    LIFT = "lift_gate"
    RESUME = "resume"
    WITHDRAW = "withdraw"
    FORCE = "end_grace"
    EXPLAIN = "explain"
    MIRROR = "set_queue"
    GIVE_UP = "give_up_lease"


class Rule(StrEnum):
    ORDER = ORDER_RULE
    PROTECTION = "Protection"
    PREEMPTION = "Preemption"
    SPENT = "Spent budgets"
    MEMBER_CAPS = "Members' caps"
    UNFUNDED = "Unfunded runs"
    RESERVATIONS = "Reservations"
    LANE = "Fast lane"
    HEALTH = "Sick hardware"
    RECORD = "A whole record"
