"""A job with its terms under the contract worked out."""

from operator import attrgetter

from engine.jobs import Job
from engine.scheduling.accounts import Account, Payer
from engine.scheduling.shapes import Shape

FOREVER_S = 1 << 62
by_key = attrgetter("key")
by_line = attrgetter("line")


class Entry:
    __slots__ = (
        "account",
        "always_charged",
        "flagship",
        "hold_s",
        "job",
        "key",
        "lane",
        "lane_limit_s",
        "member",
        "options",
        "protection_s",
        "ready",
        "serving_cap",
        "shape",
        "whole",
    )

    def __init__(self, job: Job, account: Account, shape: Shape, level: int) -> None:
        self.job = job
        self.account = account
        self.shape = shape
        self.key = (-level, job.submit_s, len(job.id), job.id)  # By length first, so that job 9 precedes job 10.
        self.ready = bool(shape.layouts) and not (job.held or job.awaits_dependency or job.scheduler_reason)
        self.protection_s = FOREVER_S
        self.hold_s = FOREVER_S  # The longest that a funded run can keep its cards from others.
        self.lane: tuple[str, str] | None = None  # Whose lane limit it counts in: (user, "") or ("", project).
        self.lane_limit_s = 0
        self.serving_cap = 0  # In parts.
        self.flagship = False
        self.always_charged = False
        self.member: Payer | None = None  # If its owner has a cap.
        # Where grants name models, the job on each model that suits it, with that model's account and machines.
        self.options: tuple[Entry, ...] = ()
        self.whole: Entry | None = None  # On an option, the job wherever it runs.

    def can_fund(self, now_s: int) -> bool:
        """Whether its project would pay for it on some model that suits it."""
        if self.member and not self.member.can_fund(now_s):
            return False
        if self.options:
            return any(option.account.can_fund(now_s) for option in self.options)
        return self.account.can_fund(now_s)

    @property
    def is_spent(self) -> bool:
        return self.account.balance <= 0 or (self.member is not None and self.member.balance <= 0)

    def on(self, machines: int) -> "Entry":
        """Its option for these machines."""
        for option in self.options:
            if option.shape.mask & machines:
                return option
        return self

    def best_option(self, now_s: int) -> "Entry":
        """Of the models on which it would be funded, that on which its project is furthest up the line."""
        return min(self.options, key=lambda o: (not o.account.can_fund(now_s), o.account.line), default=self)

    @property
    def exempt(self) -> bool:
        """Whether an exemption lets it go ahead of the line."""
        return bool(self.serving_cap or self.flagship)
