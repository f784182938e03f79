"""How long a funded run is safe from preemption."""

from engine.jobs import JobClass
from engine.policy import Policy


def protection_s(policy: Policy, declared_s: int | None = None, approved_s: int = 0) -> int:
    """What the job declared, or else the default, up to the cap. An approved protection raises both default and cap.

    It is at least a second, so that no run is preempted in the cycle that starts it.
    """
    asked_s = max(policy.default_min_runtime_s, approved_s) if declared_s is None else declared_s
    return max(1, min(asked_s, max(policy.max_min_runtime_s, approved_s)))


def lane_limit_s(policy: Policy, job_class: str, cards: int, time_limit_s: int | None) -> int | None:
    """How long such a job may run in the fast lane. None if it does not belong there."""
    if job_class == JobClass.DEBUG:
        max_cards, lane_s = policy.debug_max_cards, policy.debug_max_s
    elif job_class == JobClass.INTERACTIVE:
        max_cards, lane_s = policy.interactive_max_cards, policy.interactive_max_s
    else:
        return None
    return lane_s if cards <= max_cards and (time_limit_s or 0) <= lane_s else None
