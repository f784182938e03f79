"""The generated lab: its hardware and its teams. None of it is real."""

from dataclasses import dataclass
from typing import NamedTuple

from scheduler_bridge.records import NodeRecord

ROOT = "Lab"
RESEARCHERS = 150
CARDS_PER_NODE = 8
NODES_PER_RACK = 4


class Model(NamedTuple):
    vendor: str
    memory_gib: int
    weight: float
    price: float
    speed: float


MODELS = {
    "H100": Model("NVIDIA", 80, 2, 2.60, 2.2),
    "A100": Model("NVIDIA", 80, 1, 1.30, 1),
    "L40S": Model("NVIDIA", 48, 0.5, 0.80, 0.7),
    "MI300X": Model("AMD", 192, 1.5, 2.10, 1.9),
    "910B": Model("Huawei", 64, 0.75, 1.00, 0.8),
}

# Nodes by model.
CLUSTERS = {
    "atlas": {"H100": 12},
    "borealis": {"A100": 6, "L40S": 2},
    "cirrus": {"MI300X": 2, "910B": 2},
}


@dataclass(frozen=True, slots=True)
class Team:
    path: str
    cluster: str
    models: tuple[str, ...]
    stake: float  # Its budget, as a share of its cluster.
    appetite: float  # What it asks for, as a multiple of its budget.
    sizes: tuple[int, ...]  # The card counts that it draws from.
    hours: float  # The median length of its jobs.
    work: str  # What its jobs are named after.
    serves: bool = False

    @property
    def account(self) -> str:
        return self.path.rpartition("/")[2]


TEAMS = (
    Team("Language/pretraining", "atlas", ("H100",), 0.32, 3.2, (16, 16, 32, 8), 22, "pretrain"),
    Team("Language/post-training", "atlas", ("H100",), 0.17, 3.0, (8, 8, 4, 16), 12, "finetune"),
    Team("Language/long-context", "atlas", ("H100",), 0.10, 0.6, (8, 4, 8), 14, "extend"),
    Team("Language/evaluation", "borealis", ("A100", "L40S"), 0.09, 2.5, (2, 2, 4), 16, "eval"),
    Team("Vision/video", "atlas", ("H100",), 0.16, 3.5, (8, 16, 8), 18, "diffusion"),
    Team("Vision/ocr", "borealis", ("A100",), 0.14, 3.0, (2, 4, 4, 8), 16, "layout"),
    Team("Vision/segmentation", "borealis", ("A100", "L40S"), 0.11, 0.5, (1, 2, 4), 16, "segment"),
    Team("Speech/recognition", "borealis", ("A100",), 0.13, 3.5, (4, 8, 8), 18, "asr"),
    Team("Speech/synthesis", "cirrus", ("910B",), 0.17, 2.4, (2, 4, 4), 18, "vocoder"),
    Team("Science/proteins", "atlas", ("H100",), 0.12, 2.8, (4, 8, 2), 20, "fold"),
    Team("Science/climate", "cirrus", ("MI300X",), 0.40, 2.8, (8, 8, 4), 24, "downscale"),
    Team("Science/materials", "cirrus", ("MI300X", "910B"), 0.25, 2.2, (2, 4, 8), 20, "relax"),
    Team("Robotics/manipulation", "borealis", ("A100", "L40S"), 0.11, 3.0, (2, 4, 4), 16, "policy"),
    Team("Robotics/simulation", "cirrus", ("910B",), 0.12, 1.4, (1, 2, 4), 18, "rollout"),
    Team("Platform/interpretability", "atlas", ("H100",), 0.09, 2.0, (1, 2, 4), 16, "probe"),
    Team("Platform/distillation", "borealis", ("A100",), 0.08, 2.5, (4, 8), 14, "distil"),
    Team("Platform/chat-serving", "borealis", ("A100",), 0.14, 0, (), 0, "chat", serves=True),
)
VISITORS_TEAM = next(team for team in TEAMS if team.account == "ocr")
# The team with a budget for each of two models works on both.
SIDE_WORK = Team("Vision/video", "borealis", ("A100",), 0.16, 2.5, (2, 4, 4), 16, "caption")
# An account that nobody has mapped, so that Unassigned has something to show.
STRAYS = Team("summer-school", "borealis", ("A100", "L40S"), 0.02, 1.5, (1, 1, 2), 5, "tutorial")


def nodes_of(cluster: str) -> list[NodeRecord]:
    models = [model for model, count in CLUSTERS[cluster].items() for _ in range(count)]
    return [
        NodeRecord(
            name=f"{cluster}-{index + 1:02}",
            gpus=CARDS_PER_NODE,
            model=model,
            domain=f"{cluster}-rack{index // NODES_PER_RACK + 1}",
            cpus=128,
            memory_gib=1024,
        )
        for index, model in enumerate(models)
    ]


def funded_rate(team: Team) -> float:
    """The team's budget, in weighted cards held all the time."""
    return team.stake * sum(MODELS[node.model].weight * node.gpus for node in nodes_of(team.cluster))


def members_of(team: Team) -> list[str]:
    team = next((each for each in TEAMS if each.path == team.path), team)
    if team not in TEAMS:
        return ["guest-1", "guest-2"]
    names = [f"researcher-{number + 1:03}" for number in range(TEAMS.index(team), RESEARCHERS, len(TEAMS))]
    if team is VISITORS_TEAM:
        names[1] = "researcher"  # The visitor, who so finds jobs of their own.
    return names
