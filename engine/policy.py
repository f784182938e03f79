"""Every number in the contract."""

from dataclasses import dataclass, field, fields
from enum import StrEnum

from engine.placement.policies import DEFAULT
from engine.placement.tuning import Tuning
from engine.units import DAY_S, HOUR_S, MINUTE_S

_NEVER_ZERO = ("turns_per_card", "inflation_step_s", "search_width", "default_time_limit_s")


class PolicyName(StrEnum):
    FIFO = "fifo"
    PRIORITY = "priority"
    QUOTA = "quota"
    SLURM = "slurm"
    FAIRSHARE = "fairshare"
    PLANNER = "planner"


_WITH_CONTRACT = (PolicyName.FAIRSHARE, PolicyName.PLANNER)


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """docs/contract.md explains each setting."""

    name: PolicyName = PolicyName.FAIRSHARE
    placement: str = DEFAULT
    tuning: Tuning = field(default_factory=Tuning)  # Not set by hand: a search finds it.

    # Protection and order
    default_min_runtime_s: int = 8 * HOUR_S
    max_min_runtime_s: int = 8 * HOUR_S
    usage_window_s: int = 7 * DAY_S
    lookahead_s: int = 8 * HOUR_S
    catch_up: bool = True
    catch_up_margin: float = 0.01

    # Preemption
    preemption_margin: float = 0.25
    grace_s: int = 2 * MINUTE_S
    promise_timeout_s: int = 10 * MINUTE_S
    max_preemptions: int = 200
    search_width: int = 16

    # Reservations
    reservations: int = 1
    reservation_patience_s: int = 4 * HOUR_S
    backfill_depth: int = 20

    # The fast lane
    debug_max_cards: int = 2
    debug_max_s: int = 15 * MINUTE_S
    interactive_max_cards: int = 1
    interactive_max_s: int = 4 * HOUR_S
    interactive_idle_s: int = 30 * MINUTE_S
    lane_grace_s: int = 30
    lane_reserve: float = 0.02
    lane_reserve_from_cards: int = 16
    lane_overdraft: float = 0.01
    lane_jobs_of_unknown_users: int = 8
    turns_per_card: int = 1
    short_job_s: int = 15 * MINUTE_S

    # Health
    cordon_cap: float = 0.05

    # The `planner` policy only
    shortfall_cost: float = 8.0
    plan_effort: int = 500
    plan_timeout_s: int = 5

    # The `slurm` policy only
    default_time_limit_s: int = DAY_S

    # The `priority` policy only
    inflation_step_s: int = 7 * DAY_S
    guaranteed_share: float = 0.5

    @property
    def keeps_contract(self) -> bool:
        return self.name in _WITH_CONTRACT

    def lane_cards(self, healthy: int) -> int:
        """How many of the healthy cards of one pool and model are kept free of protection."""
        share = int(healthy * self.lane_reserve)
        if self.lane_reserve and healthy >= self.lane_reserve_from_cards:
            return max(share, min(self.debug_max_cards, healthy))  # A few percent of a small pool is no card at all.
        return share

    def __post_init__(self) -> None:
        if self.name not in list(PolicyName):
            raise ValueError(f"Unknown policy {self.name!r}. Choose from: {', '.join(PolicyName)}.")
        for setting in fields(self):
            least = 1 if setting.name in _NEVER_ZERO else 0
            value = getattr(self, setting.name)
            if not isinstance(value, str | Tuning) and value < least:
                raise ValueError(f"{setting.name} is {value}. Set it to {least} or more.")
