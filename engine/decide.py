"""One scheduling cycle."""

from engine.decision import Decision
from engine.policy import Policy
from engine.snapshot import Snapshot


def decide(snapshot: Snapshot, policy: Policy) -> Decision:
    """Return what to do now, and why each other job waits. The same input gives the same decision."""
    raise NotImplementedError
