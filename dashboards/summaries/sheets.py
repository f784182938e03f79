"""The tables of a summary. Time is in part-seconds, and 0 stands for no model, user, project or run."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dashboards.summaries.sweep import PARTS
from scheduler_bridge.telemetry.job_totals import DAY_COLUMNS

FORMAT = 4  # Raise it with any change to a layout or to how a sheet is made, and all days are made again.
LEVEL = 1_000_000  # A level of demand is in millionths of a card.
GAVE_UP = -1  # The wait of a job that never started.
USE = ("held", "busy", "idle", "load")
CAPACITY = ("installed", "healthy", "held", "free", "unlisted", "explained", "measured", "load", *PARTS)
BILL = ("held", "funded", "priced", "cost_milli", "measured", "idle", "idle_cost")
TOKENS = ("input", "output", "held", "paid_input", "paid_output", "cost", "measured_cost", "idle_cost")
# The parts of the waterfall, by the sheet that has what is behind them.
BEHIND = {
    "nodes": ("installed", "down", "no_demand"),
    "waiters": ("fragmented", "head_of_line", "quota", "kept", "unexplained"),
    "holders": ("idle", "unmeasured", "busy"),
}
NOBODY = 0  # The key of a share that the records give to no job or node.
TEXTS = {"served_model", "kind", "model_names", "job_class", "models"}  # All other columns are numbers.


class Layout(NamedTuple):
    """A sheet's columns. Rows with the same keys are one, with their amounts added up."""

    keys: tuple[str, ...]
    amounts: tuple[str, ...] = ()

    def frame(self, rows: Sequence[Sequence[Any]] = ()) -> pd.DataFrame:
        columns = {}
        for place, name in enumerate((*self.keys, *self.amounts)):
            values = [row[place] for row in rows]
            if name in TEXTS:
                columns[name] = np.array(values, object)
            else:
                columns[name] = np.array(values) if values else np.zeros(0, np.int64)
        return pd.DataFrame(columns, copy=False)

    def totals(self, frame: pd.DataFrame) -> dict[str, Any]:
        """Column by column, so that integers stay exact beside floats."""
        return {name: frame[name].sum().item() for name in self.amounts}

    def summed(self, frame: pd.DataFrame, *by: str) -> pd.DataFrame:
        """One row for each value of these columns, or else of all the keys, in their order."""
        return frame.groupby(list(by or self.keys), as_index=False)[list(self.amounts)].sum()


LAYOUTS = {
    # `hour` is that of the local day.
    "capacity": Layout(("hour_s", "model", "day", "hour"), CAPACITY),
    # `model` is the run's. It is 0 for activity that was measured on another.
    "users": Layout(("project", "user", "model"), USE),
    # The first three keys tell the spec.
    "specs": Layout(("cluster", "run_model", "parts", "project", "model"), USE),
    "bills": Layout(("project", "model"), BILL),
    # What is paid covers only tokens whose cards are known and priced.
    "tokens": Layout(("cluster", "served_model", "kind", "project", "model", "run"), TOKENS),
    # Input and output tokens whose cards are known and priced, and what those cost.
    "token_days": Layout(("day", "served_model", "project", "model"), ("paid", "cost")),
    # All that was held by the runs which have tokens on any day.
    "token_runs": Layout(("run",), ("held",)),
    # For how long slices were wanted at each level, and all demand in card-seconds.
    "demand": Layout(("cluster", "model", "level"), ("seconds", "whole", "sliced")),
    # Each job that first started, or gave up.
    "waits": Layout(("cluster", "model_names", "parts", "job_class", "project", "user", "wait_s")),
    # Each run and wait, in seconds from midnight. `claims.models_in` reads `models`.
    "claims": Layout(("models", "project", "start_s", "end_s", "parts", "is_held")),
    # What each job held and left idle, from its charges.
    "jobs": Layout(DAY_COLUMNS),
    # Each node's or job's share of those parts, and since when it had each, or 0 where that is not kept.
    **{
        name: Layout(("key", "project", "model", *parts, *(f"{part}_s" for part in parts)))
        for name, parts in BEHIND.items()
    },
}
SUMMED = [name for name, layout in LAYOUTS.items() if layout.amounts]  # Blocks of days have only these.


def rows_of(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """As plain Python values."""
    return frame.itertuples(index=False, name=None)
