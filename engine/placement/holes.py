"""How much of a hole in a shared card will still be empty once the cluster is full.

A hole that fits the commonest slice may yet be worthless, if larger holes use those slices up. So each size of slice
gets a price, fitted until a soft best packing of whole cards uses the sizes in the proportions in which they come.
That is the dual of the bin-packing program, smoothed by entropy and solved by iterative scaling.
"""

from collections import Counter
from functools import lru_cache
from math import exp, gcd, log

from engine.placement.demand import Mix
from engine.units import CARD

SHARPNESS = 150  # A packing that wastes 1% more of a card is e^1.5 times less likely.
LATE_ARRIVALS = 1.3  # Small slices go on finding room after large ones have stopped.
ROUNDS = 100
MAX_STEPS = 200  # Sizes that need a finer grid are rounded down to this one.
MAX_SIZES = 32


def expected_waste(mix: Mix) -> tuple[float, ...]:
    """In cards, for holes from nothing to a whole card in equal steps."""
    sizes: Counter[int] = Counter()
    for demand, count in mix:
        if demand.cards and demand.parts < CARD:
            sizes[demand.parts] += count
    if not sizes:
        return (0.0, 0.0)
    steps = min(MAX_STEPS, CARD // gcd(CARD, *sizes))
    on_grid: Counter[int] = Counter()
    for parts, count in sizes.items():
        on_grid[max(1, parts * steps // CARD)] += count
    return _fitted(steps, tuple(sorted(on_grid.most_common(MAX_SIZES))))


@lru_cache(maxsize=16)
def _fitted(steps: int, counts: tuple[tuple[int, int], ...]) -> tuple[float, ...]:
    cards = sum(size * count for size, count in counts) / steps
    wanted = {size: count / cards * (LATE_ARRIVALS if 2 * size < steps else 1) for size, count in counts}
    odds = {size: min(1.0, share) for size, share in wanted.items()}
    left_empty = [exp(-SHARPNESS * hole / steps) for hole in range(steps + 1)]
    exactly = [1.0] + [0.0] * steps
    for done in range(ROUNDS):
        before, after = _fillings(odds, exactly), _fillings(odds, left_empty)
        for size, odd in odds.items():
            used = odd * sum([a * b for a, b in zip(before, after[steps - size :: -1], strict=False)])
            # A card holds many small slices, so their odds must move in smaller steps.
            pace = 0.8 * size / steps if done < 10 else min(0.5, 1.2 * size / steps)
            odds[size] = odd * (wanted[size] / used) ** pace
    waste = [-log(weight) / SHARPNESS for weight in _fillings(odds, left_empty)]
    return (*(min(hole / steps, waste[hole]) for hole in range(steps)), 0.0)


def _fillings(odds: dict[int, float], ending: list[float]) -> list[float]:
    """For each hole, the total weight of the ways to fill it."""
    weights: list[float] = []
    for hole, weight in enumerate(ending):
        weights.append(weight + sum([odd * weights[hole - size] for size, odd in odds.items() if size <= hole]))
    return weights
