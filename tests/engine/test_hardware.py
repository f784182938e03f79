"""Placement on real clusters, rule 8, and the reasons that hardware gives."""

import json
from datetime import datetime

import pytest

from engine.actions import Cause, Cordon, Uncordon
from engine.cluster import Node, NodeStatus, Spot
from engine.decide import decide
from engine.jobs import Run
from engine.policy import Policy
from engine.tree import WhenSpent
from engine.units import CARD
from tests.engine.builders import NOW_S, codes, job, nodes, project, running, snapshot, starts
from tests.engine.referee import SHARED

SITE = [
    *nodes(2, prefix="a", model="A100", vendor="nvidia", card_memory_gib=40, cpus=32, memory_gib=256, domain="r1"),
    Node(id="h0", cards=8, model="H100", vendor="nvidia", card_memory_gib=80, cpus=96, memory_gib=256, domain="r1"),
    *nodes(2, prefix="i", model="H100", vendor="nvidia", card_memory_gib=80, cpus=64, memory_gib=999, domain="r2"),
    Node(id="x0", cards=8, model="910B", vendor="huawei", pool="npu", cluster="east", cpus=8, shareable=False),
    Node(id="x1", cards=4, model="910B", vendor="huawei", pool="npu", cluster="east", cpus=8, shareable=False),
]
PLACES = {  # What the job asks for; the cards that it gets on each node.
    "any of several models": ({"models": ("B200", "H100")}, {"h0": 1}),
    "a vendor, on the fullest node that fits": ({"vendor": "huawei"}, {"x1": 1}),
    "a pool": ({"pools": ("npu",), "gpus": 8}, {"x0": 8}),
    "a cluster": ({"cluster": "east", "gpus": 8}, {"x0": 8}),
    "GPU memory": ({"min_card_memory_gib": 41}, {"h0": 1}),
    "CPUs": ({"cpus_per_node": 80}, {"h0": 1}),
    "memory": ({"memory_gib_per_node": 512, "vendor": "nvidia"}, {"i0": 1}),
    "as few nodes as can be": ({"gpus": 12, "models": ("A100",)}, {"a0": 8, "a1": 4}),
    "a given number of nodes": ({"gpus": 7, "nodes": 3}, {"h0": 3, "i0": 2, "i1": 2}),
    "nodes of two sizes": ({"gpus": 11, "vendor": "huawei"}, {"x0": 8, "x1": 3}),
    "one domain": ({"gpus": 16, "models": ("H100",), "same_domain": True}, {"i0": 8, "i1": 8}),
    "no run mixes models": ({"gpus": 32}, {}),
    "no domain is that large": ({"gpus": 24, "same_domain": True}, {}),
    "a slice of a card that cannot be cut": ({"gpus": 0.5, "vendor": "huawei"}, {}),
    "no cards at all": ({"gpus": 0}, {}),
}


@pytest.mark.parametrize(("asked", "cards"), PLACES.values(), ids=list(PLACES))
def test_where_a_job_lands(asked, cards):
    decision = decide(snapshot(SITE, job("new", **asked)), Policy(lane_reserve=0))
    assert {spot.node_id: spot.parts // CARD for spot in decision.placements.get("new", ())} == cards
    assert codes(decision, "new") == ([] if cards else ["no_matching_spec"])


def test_a_project_keeps_to_its_pools():
    tree = [project("alder", allowed_pools=("npu",))]
    decision = decide(snapshot(SITE, job("any", gpus=8), job("h100", models=("H100",)), tree=tree), Policy())
    assert decision.placements["any"][0].node_id == "x0"
    assert codes(decision, "h100") == ["quota"]


def test_a_snapshot_that_overfills_a_node_or_names_an_unknown_one_starts_nothing_there():
    runs = running("1"), running("2", gpus=4), running("3", on="gone")
    assert decide(snapshot(nodes(1), *runs, job("new")), Policy()).actions == ()


def sick(cards=(3,), **extra):
    return Node(id="bad", cards=8, sick_cards=cards, **extra)


def test_a_sick_card_is_left_out_alone():
    decision = decide(snapshot([sick(), *nodes(2)], job("new", gpus=7)), Policy())
    assert decision.actions[0] == Cordon(node_id="bad", cards=(3,), whole_node=False)
    assert starts(decision)["new"].spots == (Spot("bad", 7 * CARD, (0, 1, 2, 4, 5, 6, 7)),)


def test_otherwise_its_node_empties_as_protections_end():
    runs = running("young", gpus=2, on="bad"), running("old", gpus=2, on="bad", hours=9)
    decision = decide(snapshot([sick(), *nodes(19)], *runs, job("new"), cordons_single_cards=False), Policy())
    assert decision.actions[0] == Cordon(node_id="bad", cards=tuple(range(8)), whole_node=True)
    assert (decision.preempted, decision.actions[1].cause) == (["old"], Cause.SICK)
    assert starts(decision)["new"].spots[0].node_id != "bad"


def test_automatic_cordons_stop_at_five_percent_of_a_cluster():
    hardware = nodes(5, sick_cards=(0,)) + nodes(100, prefix="far", cluster="other")
    decision = decide(snapshot(hardware), Policy())
    assert [action.node_id for action in decision.actions] == ["n0", "n1"]
    assert decision.over_cordon_cap == ("n2", "n3", "n4")


def test_a_small_cluster_may_cordon_one_node_unless_that_is_most_of_it():
    def cordoned(healthy, **settings):
        hardware = [*nodes(2, sick_cards=(0,)), *nodes(healthy, prefix="ok")]
        return [
            each.node_id for each in decide(snapshot(hardware, cordons_single_cards=False), Policy(**settings)).actions
        ]

    assert (cordoned(2), cordoned(1), cordoned(2, cordon_cap=0)) == (["n0"], [], [])


def test_a_cordon_lifts_when_the_card_recovers():
    decision = decide(snapshot([sick((), cordoned_cards=(3,))], job("new", gpus=8)), Policy())
    assert decision.actions[0] == Uncordon(node_id="bad", cards=(3,))
    assert "new" in starts(decision)


REASONS = {
    "held": (nodes(1), [job("new", held=True)], ["held"]),
    "dependency": (nodes(1), [job("new", awaits_dependency=True)], ["dependency"]),
    "scheduler": (nodes(1), [job("new", scheduler_reason="{BeginTime}")], ["scheduler"]),
    "down": (nodes(1, status=NodeStatus.DOWN), [job("new")], ["health"]),
    "full": (nodes(1), [running("secret"), job("new")], ["higher_priority"]),
    "no CPUs left": (
        nodes(1, cpus=8),
        [running("secret", gpus=1, cpus_per_node=8), job("new", cpus_per_node=1)],
        ["fragmentation"],
    ),
    "several at once": (
        nodes(1),
        [running("secret"), job("new", "cedar", held=True)],
        ["held", "quota", "higher_priority"],
    ),
}


@pytest.mark.parametrize(("hardware", "jobs", "expected"), REASONS.values(), ids=list(REASONS))
def test_why_a_job_waits(hardware, jobs, expected):
    tree = [project("alder"), project("birch"), project("cedar", left=0, when_spent=WhenSpent.STOP)]
    decision = decide(snapshot(hardware, *jobs, tree=tree), Policy())
    assert codes(decision, "new") == expected
    assert "secret" not in repr(decision.queue) and "birch" not in repr(decision.queue)


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent: it holds scattered.json")
def test_the_scattered_snapshot_gives_its_published_reasons():
    data = json.loads((SHARED / "data/snapshots/scattered.json").read_text())
    hardware = [
        Node(
            id=n["node"], cards=n["gpus"], model=n["model"], domain=n["domain"], sick_cards=n.get("degraded_cards", ())
        )
        for n in data["nodes"]
    ]
    jobs = []
    for row in data["jobs"]:
        new = job(row["job"], row["account"], row["gpus"], models=(row["model"],), same_domain="same_domain" in row)
        if "start" in row:
            age = datetime.fromisoformat(data["time"]) - datetime.fromisoformat(row["start"])
            spots = tuple(Spot(name, cards * CARD) for name, cards in row["nodes"].items())
            new = Run(job=new, spots=spots, started_at_s=NOW_S - age.seconds, funded=True)
        jobs.append(new)
    decision = decide(snapshot(hardware, *jobs, tree=[project("ocr"), project("asr")]), Policy())
    reasons = {waiting.job_id: waiting.reasons[0] for waiting in decision.queue}
    assert {name: reason.code for name, reason in reasons.items()} == {
        "10": "fragmentation",
        "11": "health",
        "12": "topology",
        "13": "no_matching_spec",
    }
    assert reasons["10"].facts.items() >= {"free_cards": 8, "most_on_one_node": 5, "cards": 8}.items()
