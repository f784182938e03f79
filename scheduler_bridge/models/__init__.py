from scheduler_bridge.models.advice import AdvisedSpan, AdvisedStop
from scheduler_bridge.models.cards import Card
from scheduler_bridge.models.changed_time import ChangedSpan
from scheduler_bridge.models.clusters import Cluster, Node, NodeHealth, SchedulerUser, Spec
from scheduler_bridge.models.control import ChangeRecord, ControlState, ProjectShare, SimulatedWorld
from scheduler_bridge.models.futures import Futures, ProjectFutures
from scheduler_bridge.models.jobs import Job, Run
from scheduler_bridge.models.outages import NodeOutage

__all__ = [
    "AdvisedSpan",
    "AdvisedStop",
    "Card",
    "ChangeRecord",
    "ChangedSpan",
    "Cluster",
    "ControlState",
    "Futures",
    "Job",
    "Node",
    "NodeHealth",
    "NodeOutage",
    "ProjectFutures",
    "ProjectShare",
    "Run",
    "SchedulerUser",
    "SimulatedWorld",
    "Spec",
]
