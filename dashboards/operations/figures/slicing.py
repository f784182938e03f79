"""How many of a model's cards should be sliced, by the demand that was seen."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dashboards.operations.figures.records import Records
from engine.units import CARD
from scheduler_bridge.models import Node
from tabular.faults import counted

BUSY_QUANTILE = 0.9


class Split(NamedTuple):
    """In cards. Demand is what ran or waited."""

    model_id: int
    whole: float
    sliced: float
    whole_demand: float  # On average.
    sliced_demand: float
    sliced_peak: float  # Not passed for nine tenths of the time.

    @property
    def advised(self) -> int:
        """Enough for the peak; but where cards are short, no more than slices' share of all demand."""
        installed, demand = self.whole + self.sliced, self.whole_demand + self.sliced_demand
        fair = installed * self.sliced_demand / demand if demand > installed else installed
        return min(math.ceil(installed), round(min(max(math.ceil(self.sliced_peak), self.sliced_demand), fair)))

    @property
    def advice(self) -> str:
        change = self.advised - math.ceil(self.sliced)
        if not self.whole_demand + self.sliced_demand:
            return "No demand to judge by"
        if not self.advised and not self.sliced:
            return "Keep all whole"
        if change > 0:
            return (
                f"Slice {counted(change, 'more card')}" if self.sliced else f"Open {counted(change, 'card')} to slices"
            )
        return f"Make {counted(-change, 'card')} whole again" if change else "Keep the split"


def splits(records: Records) -> Iterator[Split]:
    length_s = records.end_s - records.start_s
    installed: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for node in records.cluster.nodes.exclude(state=Node.State.REMOVED).select_related("model"):
        installed[node.model_id][0] += node.gpus * CARD
        installed[node.model_id][1] += node.sliced_parts
    asked = [(stay, 1.0, [stay.model_id]) for stay in records.stays]
    for wait in records.waits:  # A job that takes any of several models is shared among them.
        suited = [model_id for model_id in installed if not wait.model_ids or model_id in wait.model_ids]
        asked.append((wait, wait.copies / (len(suited) or 1), suited))  # type: ignore[arg-type]
    for model_id, (whole, sliced) in installed.items() if length_s else ():
        whole_s = sliced_s = 0.0
        steps = [(records.start_s, 0.0), (records.end_s, 0.0)]
        for stretch, copies, model_ids in asked:
            if model_id in model_ids and (seconds := records.seconds(stretch)):
                cards = stretch.parts * copies / CARD
                if stretch.parts % CARD:
                    sliced_s += cards * seconds
                    steps += (max(stretch.start_s, records.start_s), cards), (min(stretch.end_s, records.end_s), -cards)
                else:
                    whole_s += cards * seconds
        yield Split(
            model_id, whole / CARD, sliced / CARD, whole_s / length_s, sliced_s / length_s, _peak(sorted(steps))
        )


def _peak(steps: list[tuple[int, float]]) -> float:
    seconds_at: dict[float, int] = defaultdict(int)
    level, last_s = 0.0, steps[0][0]
    for at_s, change in steps:
        seconds_at[round(level, 6)] += at_s - last_s
        level, last_s = level + change, at_s
    left_s = BUSY_QUANTILE * sum(seconds_at.values())
    for level, seconds in sorted(seconds_at.items()):
        if (left_s := left_s - seconds) <= 0:
            return level
    return 0
