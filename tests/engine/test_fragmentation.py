import pytest

from engine.cluster import Node, NodeStatus, Request
from engine.fragmentation import fit
from engine.units import CARD
from tests.engine.builders import nodes, running, snapshot


def held(*cards):
    return [running(f"j{index}", gpus=count, on=f"n{index}") for index, count in enumerate(cards) if count]


CASES = {  # hardware; what runs; the request; free and deployable cards
    "small jobs take every card": (nodes(2), held(3, 5), {"gpus": 1}, 8, 8),
    "a remainder is stranded": (nodes(2), held(3, 5), {"gpus": 4}, 8, 4),
    "no node is whole": (nodes(2), held(3, 5), {"gpus": 8}, 8, 0),
    "two remainders share a node": (nodes(3), [], {"gpus": 12}, 24, 24),
    "a spread draws on the emptiest": (nodes(3), held(0, 4, 4), {"gpus": 8, "nodes": 2}, 16, 16),
    "racks apart": ([Node(id=d, cards=8, domain=d) for d in "ab"], [], {"gpus": 16, "same_domain": True}, 16, 0),
    "a sick card is not free": (nodes(1, sick_cards=(7,)), [], {"gpus": 8}, 7, 0),
    "nor is a draining node": (nodes(1, status=NodeStatus.DRAINING), [], {"gpus": 1}, 0, 0),
    "CPUs run out first": (nodes(1, cpus=20), [], {"gpus": 1, "cpus_per_node": 8}, 8, 2),
    "slices use the rest of a shared card": (nodes(1, 2), held(0.25), {"gpus": 0.5}, 1.75, 1.5),
    "whole cards do not": (nodes(1, 2), held(0.25), {"gpus": 1}, 1, 1),
    "another model": (nodes(1, model="A100"), [], {"gpus": 1, "models": ("H100",)}, 0, 0),
}


@pytest.mark.parametrize(("hardware", "runs", "asked", "free", "deployable"), CASES.values(), ids=list(CASES))
def test_free_against_deployable(hardware, runs, asked, free, deployable):
    request = Request(parts=round(asked["gpus"] * CARD), **{k: v for k, v in asked.items() if k != "gpus"})
    found = fit(snapshot(hardware, *runs), request)
    assert (found.free_parts / CARD, found.deployable_parts / CARD) == (free, deployable)
