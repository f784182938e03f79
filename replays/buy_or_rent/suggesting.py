"""The question that is offered before anything has been chosen."""

from collections import Counter
from math import ceil

from engine.capacity.changes import Action
from replays.buy_or_rent.checking import MOST_CARDS
from replays.buy_or_rent.question import Option, Step
from scheduler_bridge.models import Cluster, Node
from scheduler_bridge.store.nodes import record_of

SIZES = (0.125, 0.25, 0.5, 1)  # Of the cluster.


def suggested_options(cluster: Cluster) -> tuple[Option, ...]:
    """More of its commonest model, in whole nodes: four sizes to buy, and the second largest to rent."""
    stored = Node.objects.present().filter(cluster=cluster).select_related("model")
    groups = [(model, cards) for node in stored for model, cards, _ in record_of(node).by_model if cards]
    by_model: Counter[str] = Counter()
    for model, cards in groups:
        by_model[model] += cards
    if not by_model:
        return ()
    model = by_model.most_common(1)[0][0]
    node_cards = Counter(cards for name, cards in groups if name == model).most_common(1)[0][0]
    sizes = [node_cards * ceil(min(MOST_CARDS - node_cards, by_model.total() * share) / node_cards) for share in SIZES]
    steps = [Step(action=Action.BUY, cards=cards, model=model) for cards in dict.fromkeys(sizes)]
    return tuple((step,) for step in (*steps, Step(action=Action.RENT, cards=sizes[-2], model=model)))
