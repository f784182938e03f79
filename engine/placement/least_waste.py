"""The default policy: go where the GPU expected to be left unused on a full cluster grows least.

FGD asks what the next job could use. This asks what all the jobs to come will leave: in holes, for want of CPU or
memory, and by breaking a node that a large job needs. The weights serve every site; only the mix differs.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from math import inf

from engine.placement.board import Board, Cards, Room, after
from engine.placement.demand import Demand, Mix
from engine.placement.holes import expected_waste
from engine.placement.placer import RankingPlacer
from engine.placement.tuning import Tuning
from engine.units import CARD

STRANDED = 0.25  # For GPU beyond what the node's CPU or memory could feed.
STARVED = 0.15  # For a hole beside too little CPU for the jobs that fit it.
WHOLE_NODE = 0.025  # For each card of an idle node that is broken, if every job needed such a node.
SOUGHT_MODEL = 0.01  # For a card of a model that other jobs insist on.
PRECISION = 1e6  # Costs closer than a millionth of a card are equal.


class _Needs:
    """How much of the demand for GPU needs more than a given amount of CPU or memory."""

    def __init__(self, needs: Iterable[tuple[float, float]]) -> None:
        ordered = sorted((need, weight) for need, weight in needs)
        total = sum(weight for _, weight in ordered)
        shares = [(need, weight / total) for need, weight in ordered if need]
        self.needs = [need for need, _ in shares]
        self.most = self.needs[-1] if shares else -inf
        self.above = [*accumulate((share for _, share in reversed(shares)), initial=0.0)][::-1]
        self._per_unit = [*accumulate((share / need for need, share in reversed(shares)), initial=0.0)][::-1]
        self.nearly_all_above = [share**3 for share in self.above]  # A hole is lost only if hardly any job suits.

    def stranded(self, cards: float, amount: float) -> float:
        """How many of the cards stay empty if jobs of one shape, drawn from the mix, use up the amount."""
        if amount >= cards * self.most:
            return 0.0
        rank = bisect_right(self.needs, amount / cards)
        return cards * self.above[rank] - amount * self._per_unit[rank]


# Of a node's cards: the waste in their holes, the GPU that is left to use, and that GPU by the jobs that fit it.
_Summary = tuple[float, float, tuple[tuple[float, list[float], list[float]], ...]]


class _Outlook:
    """What a mix of shapes makes of free resources."""

    def __init__(self, mix: Mix) -> None:
        self.weighted = [(d, count * d.cards * d.parts / CARD) for d, count in mix if d.cards and d.parts]
        self.total = sum(weight for _, weight in self.weighted) or 1
        self.cpu = _Needs((d.cpu * CARD / (d.cards * d.parts), weight) for d, weight in self.weighted)
        self.memory = _Needs((d.memory * CARD / (d.cards * d.parts), weight) for d, weight in self.weighted)
        self._waste = expected_waste(mix)
        self._sizes = sorted({demand.parts for demand, _ in self.weighted})
        self._cpu_of_smallest = lru_cache(maxsize=None)(self._cpu_of_smallest_uncached)
        self.summary = lru_cache(maxsize=50_000)(self._summary)
        self.take = lru_cache(maxsize=200_000)(self._take)
        self.whole_node = lru_cache(maxsize=None)(self._whole_node)

    def waste(self, hole: int) -> float:
        return self._waste[hole * (len(self._waste) - 1) // CARD]

    def _cpu_of_smallest_uncached(self, sizes: int) -> _Needs:
        return _Needs((d.cpu / d.cards, w) for d, w in self.weighted if sizes and d.parts <= self._sizes[sizes - 1])

    def _summary(self, cards: Cards) -> _Summary:
        waste = useful = 0.0
        by_users: dict[int, float] = {}
        for hole in filter(None, cards):
            lost = self.waste(hole)
            waste += lost
            useful += hole / CARD - lost
            users = bisect_right(self._sizes, hole)
            by_users[users] = by_users.get(users, 0) + hole / CARD - lost
        starving = ((amount, self._cpu_of_smallest(users)) for users, amount in by_users.items() if amount > 1e-6)
        return waste, useful, tuple((STARVED * n, cpu.needs, cpu.nearly_all_above) for n, cpu in starving if cpu.needs)

    def _take(self, cards: Cards, count: int, parts: int, joins: bool) -> tuple[int, _Summary]:
        """The best hole, and the cards afterwards."""
        hole = CARD
        if count and parts < CARD:
            holes = (free for free in cards if parts <= free <= CARD - joins)
            hole = min(holes, key=lambda free: round(PRECISION * (self.waste(free - parts) - self.waste(free))))
        return hole, self.summary(after(cards, count, parts, hole))

    def _whole_node(self, size: int) -> float:
        large = sum(weight for d, weight in self.weighted if max(1, size // 2) < d.cards <= size)
        return WHOLE_NODE * size * (large / self.total) ** 0.5

    def loss(self, summary: _Summary, cpu: float, memory: float) -> float:
        loss, useful, starving = summary
        if useful > 1e-6:
            loss += STRANDED * (self.cpu.stranded(useful, cpu) + self.memory.stranded(useful, memory))
            for amount, needs, shares in starving:
                loss += amount * shares[bisect_right(needs, cpu)]
        return loss


_outlook = lru_cache(maxsize=4)(_Outlook)


class LeastWaste(RankingPlacer):
    def __init__(self, board: Board, mix: Mix, tuning: Tuning) -> None:
        super().__init__(board, mix, tuning)
        self._outlook = outlook = _outlook(self.mix)
        insisting: dict[tuple[str, ...], float] = Counter()  # type: ignore[assignment]
        for demand, weight in outlook.weighted:
            insisting[demand.models] += weight / outlook.total
        self._price = dict.fromkeys(board.installed, 0.0)  # For each part.
        for models, share in insisting.items():
            if supply := sum(board.installed[model] for model in set(models)):
                for model in self._price.keys() & models:
                    self._price[model] += SOUGHT_MODEL * share * board.installed.total() / supply / CARD

    def score(self, room: Room, demand: Demand) -> tuple[int, int]:
        outlook, (cards, parts, cpu, memory, _, joins) = self._outlook, demand
        if room.worth is None:
            room.worth = -outlook.loss(outlook.summary(room.cards), room.cpu, room.memory)
        hole, summary = outlook.take(room.cards, cards, parts, joins)
        cost = outlook.loss(summary, room.cpu - cpu, room.memory - memory) + room.worth
        cost += self._price[room.model] * cards * parts
        if room.idle and cards:
            cost += outlook.whole_node(room.size)
        # Best-fit settles ties, so whole-card jobs that need nothing else are placed by best-fit alone.
        return (round(cost * PRECISION) << 32) + room.free, hole
