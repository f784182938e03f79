"""What each project was owed and delivered, worked out from the records. Amounts are weighted part-seconds.

It counts as `engine.shares.ShareMeter` does, for a whole day at once. Each day is stored under a digest of all that it
follows from, and is worked out afresh where none matches.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from budgets.models import GpuModel, TreeNode
from budgets.models.hardware import WEIGHT_ONE
from budgets.quarters import Quarter
from budgets.rates import RateCard
from budgets.supply import capacity_from
from common.database import InList, consistent_read, once_a_read
from dashboards.summaries.calendar import Calendar, calendar_of, day_at, midnight_s
from dashboards.summaries.claims import claim_rows, models_in
from dashboards.summaries.levels import Claims, Levels
from dashboards.summaries.models import OwedByDay, OwedByQuarter
from dashboards.summaries.period import OutdatedDay, Period, read_sheet
from dashboards.summaries.records import Records
from dashboards.summaries.sheets import LAYOUTS
from dashboards.summaries.storage import unpack_numbers
from engine.earmarks import named_models, supply_by_model
from engine.shares import Allowance, ModelAllowance, allowances, allowances_by_model
from engine.tree import OTHER_MODELS, Demand, owed_by_model, owed_rate
from engine.units import CARD
from scheduler_bridge.models import Cluster, Run
from scheduler_bridge.spans import runs_alive
from scheduler_bridge.state.ledger import QuarterHistory, digest_of

# Each day is stored in pieces of these lengths. Charts with finer steps cover few days, which are quickly worked out.
STORED_HOURS = (24, 6)
AMOUNTS = ("asked", "owed", "delivered", "behind_s")
FEW_RUNS = 1_000  # A page can wait while so many are read from the records.
ALL_MODELS = -1  # In the column `model`, which otherwise has a model's id, or 0 for time for any model.


class Delivery(NamedTuple):
    """The amounts have a column for each project, and a row for each edge but the first, counted from the first."""

    projects: np.ndarray
    asked: np.ndarray  # What its jobs ran on and waited for.
    owed: np.ndarray
    delivered: np.ndarray
    behind_s: np.ndarray  # For how long it held less than it was owed.


class ProjectTotals(NamedTuple):
    """As in `Delivery`, but in weighted GPU-seconds."""

    asked: int
    owed: int
    delivered: int
    behind_s: int


class RecordedDelivery(NamedTuple):
    covered: tuple[int, int] | None  # None, and no projects, if no cluster has both nodes and jobs on record then.
    projects: dict[int, ProjectTotals]


def delivery_between(
    calendars: Sequence[Calendar], edges_s: Sequence[int], rates: RateCard, *, exact: bool = False
) -> Delivery:
    """Use it within `consistent_read`. With `exact`, days that lag are read from the records, which is slow."""
    # A project is owed no more than its budget in a quarter, so the count begins with the quarter.
    first_day = quarter_of(day_at(edges_s[0])).first_day.toordinal()
    period = Period(calendars, first_day, day_at(edges_s[-1] - 1))
    days = OwedDays(period, edges_s, rates, list(period.lags()) if exact else ())
    keys = TreeNode.objects.filter(kind=TreeNode.Kind.PROJECT).order_by("pk").values_list("pk", flat=True)
    projects = np.array(keys, np.int64)
    place_of = np.full(projects.max(initial=0) + 2, -1)  # By key. The last stands for all higher keys.
    place_of[projects] = np.arange(len(projects))
    amounts = np.zeros((len(AMOUNTS), len(edges_s) - 1, len(projects)))
    owed_in: dict[tuple[Quarter, int], np.ndarray] = defaultdict(lambda: np.zeros(len(projects)))
    for day, pieces in days.pieces():
        quarter = quarter_of(day)
        models = pieces["model"] if "model" in (pieces.dtype.names or ()) else np.full(len(pieces), ALL_MODELS)
        places = place_of.take(pieces["project"], mode="clip")
        starts_s = pieces["start_s"]
        figures = np.array([pieces[name] for name in (*AMOUNTS, "ceiling")])
        whole_last = np.unique(models)[::-1].tolist()
        for start_s in np.unique(starts_s).tolist():
            beyond_budgets = np.zeros(len(projects))
            for model in whole_last:  # What passes the budget for one model is not owed in the whole either.
                rows, so_far = (starts_s == start_s) & (places >= 0) & (models == model), owed_in[quarter, model]
                columns, (asked, accrued, delivered, behind_s, ceiling) = places[rows], figures[:, rows]
                if model == ALL_MODELS:
                    accrued = accrued - beyond_budgets[columns]
                owed = np.minimum(accrued, ceiling - so_far[columns])
                so_far[columns] += owed
                beyond_budgets[columns] += accrued - owed
            stretch = bisect_right(days.edges_s, midnight_s(day) + start_s) - 1
            if 0 <= stretch < len(edges_s) - 1:
                amounts[:, stretch, columns] += asked, owed, delivered, behind_s
    return Delivery(projects, *amounts.cumsum(1).clip(0))


def recorded_delivery(
    start_s: int, end_s: int, clusters: Sequence[Cluster] | None = None, *, exact: bool = True
) -> RecordedDelivery:
    """By project id, for the jobs of those clusters or of all. Shares are those of the whole site either way."""
    with consistent_read():
        rates = RateCard()
        calendars = [calendar_of(cluster) for cluster in clusters or Cluster.objects.all()]
        spans = [calendar.span for calendar in calendars if calendar.span and calendar.ever_installed]
        spans = [(max(start_s, first_s), min(end_s, last_s)) for first_s, last_s in spans]
        if not (spans := [span for span in spans if span[0] <= span[1] and span[0] < end_s and span[1] > start_s]):
            return RecordedDelivery(None, {})
        found = delivery_between(calendars, [start_s, end_s], rates, exact=exact)
    totals = np.rint([found.asked[0] / CARD, found.owed[0] / CARD, found.delivered[0] / CARD, found.behind_s[0]])
    projects = dict(zip(found.projects.tolist(), map(ProjectTotals._make, totals.T.astype(int).tolist()), strict=True))
    return RecordedDelivery((min(span[0] for span in spans), max(span[1] for span in spans)), projects)


def summed_delivery(quarter: Quarter) -> RecordedDelivery:
    """As of the last summary, in one query. A quarter that has none yet is worked out if small, or else unknown."""
    if (row := OwedByQuarter.objects.filter(period=str(quarter)).first()) is None:
        if Run.objects.filter(runs_alive(quarter.start_s, quarter.end_s))[FEW_RUNS:].exists():
            return RecordedDelivery(None, {})
        return recorded_delivery(quarter.start_s, quarter.end_s)
    projects = {int(key): ProjectTotals(*totals) for key, totals in row.projects.items()}
    return RecordedDelivery(tuple(row.covered) if row.covered else None, projects)


def owed_and_delivered(
    start_s: int, end_s: int, clusters: Sequence[Cluster] | None = None
) -> dict[int, dict[str, int]]:
    """For the layers below, which show it in a quarter's report and in a replay."""
    projects = recorded_delivery(start_s, end_s, clusters).projects
    return {key: {"owed": totals.owed, "delivered": totals.delivered} for key, totals in projects.items()}


class OwedDays:
    """The days of a period, each cut into pieces at the edges that fall in it."""

    def __init__(
        self, period: Period, edges_s: Sequence[int], rates: RateCard, lags: Sequence[OutdatedDay] = ()
    ) -> None:
        self.edges_s = list(edges_s)
        # Nothing runs or waits outside the covered time, so the outer edges can move to midnight and use stored days.
        if covered := period.covered:
            if edges_s[0] <= covered[0]:
                self.edges_s[0] = midnight_s(day_at(edges_s[0]))
            if edges_s[-1] >= covered[1]:
                self.edges_s[-1] = midnight_s(day_at(edges_s[-1] - 1) + 1)
        self._lags: dict[int, list[OutdatedDay]] = defaultdict(list)
        for lag in lags:
            self._lags[lag.day.number].append(lag)
        self._summaries: dict[int, list[tuple[str, int]]] = defaultdict(list)  # Each with its cluster's name.
        for row in sorted(period.days):
            if all(lag.calendar.cluster.pk != row.cluster_id for lag in self._lags[row.first_day]):
                self._summaries[row.first_day].append((period.calendars[row.cluster_id].cluster.name, row.pk))
        self.numbers = sorted(self._lags.keys() | self._summaries.keys())
        self._weights_on = cache(lambda day, cluster: rates.weights_on(date.fromordinal(day), cluster))
        self._history_of = cache(once_a_read(QuarterHistory))
        self._tree_from = cache(_Tree)
        self._model_keys = cache(lambda: dict(GpuModel.objects.values_list("pk", "key")))
        self._healthy = _HealthyCards(midnight_s(period.first))

    def digest(self, day: int) -> str:
        start_s, end_s = midnight_s(day), midnight_s(day + 1)
        supply = [(at_s, self._supply(day, at_s)) for at_s in (start_s, *_inside(self._healthy.times_s, day))]
        ledger = self._history_of(quarter_of(day)).digest(start_s, end_s)
        weights = [self._weights_on(day, cluster) for cluster, _ in self._summaries[day]]
        return digest_of((AMOUNTS, self._summaries[day], weights, _inside(self.edges_s, day), supply, ledger))

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each day in order, with the rows of `work_out` as a record array."""
        digests = {day: self.digest(day) for day in self.numbers if not self._lags[day]}
        stored = dict(OwedByDay.objects.filter(digest__in=InList(digests.values())).values_list("digest", "frame"))
        for day in self.numbers:
            archive = stored.get(digests.get(day, ""))
            yield day, self.work_out(day).to_records(index=False) if archive is None else unpack_numbers(bytes(archive))

    def work_out(self, day: int) -> pd.DataFrame:
        """A row for each project and piece. In the piece, the quarter's owed grows by `owed`, up to `ceiling`.

        On a day when grants name models, further rows give these two for each `model`.
        """
        began_s, history = midnight_s(day), self._history_of(quarter_of(day))
        claims = self._claims(day)
        # A cut in budget lowers what a project is owed, even on a day when it asks for nothing.
        projects = np.union1d(claims.project, history.funded_between(began_s, midnight_s(day + 1))).astype(np.int64)
        # Within a step, no share, cap or budget changes.
        pieces_s = [began_s, *_inside(self.edges_s, day)]
        steps_s = sorted({*pieces_s, *_inside(history.turning_points, day), *_inside(self._healthy.times_s, day)})
        trees = [self._tree_from(history, history.last_change_s(at_s)) for at_s in steps_s]
        supplies = [self._supply(day, at_s) for at_s in steps_s]
        limits = [tree.allowances.reindex(projects, fill_value=0) for tree in trees]
        part_of_supply, cap_parts, budget = np.array(limits, float).transpose(2, 0, 1)
        share = part_of_supply * np.array([sum(supply.values()) for supply in supplies])[:, None]
        edges_s = np.array([*steps_s, midnight_s(day + 1)]) - began_s
        levels = Levels(claims, projects, edges_s)
        asked, asked_parts = levels.of(claims.rate) / WEIGHT_ONE, levels.of(claims.parts)
        held = levels.of(claims.rate * claims.is_held) / WEIGHT_ONE
        owed = owed_rate(asked, asked_parts, levels.at(share), levels.at(cap_parts), np.minimum)
        by_model = _by_model(levels, projects, trees, supplies, Demand(asked, asked_parts), levels.at(cap_parts))
        if by_model:
            names_models = np.array([bool(tree.named) for tree in trees])[levels.step]
            # Rounded, or the error of the sum could put a project behind that holds all that it asks for.
            owed = np.where(names_models, np.round(sum(rate for rate, _ in by_model.values()), 3), owed)

        cuts = list(pairwise([*map(steps_s.index, pieces_s), len(steps_s)]))

        def rows(owed: np.ndarray, budget: np.ndarray, **others: np.ndarray) -> Iterator[pd.DataFrame]:
            owed, others = levels.integral(owed), {name: levels.integral(level) for name, level in others.items()}
            for first, stop in cuts:
                accrued = owed[first:stop].cumsum(0)
                amounts = {"owed": accrued[-1], "ceiling": (budget[first:stop] + accrued[-1] - accrued).min(0)}
                amounts |= {name: values[first:stop].sum(0) for name, values in others.items()}
                narrow = {name: values.astype(np.float32) for name, values in amounts.items()}
                yield pd.DataFrame({"project": projects, "start_s": edges_s[first], **narrow})

        pieces = list(rows(owed, budget, asked=asked, delivered=held, behind_s=held < owed))
        if by_model:
            ids = {key: model_id for model_id, key in self._model_keys().items()} | {OTHER_MODELS: 0}
            pieces = [piece.assign(model=ALL_MODELS) for piece in pieces]
            for model, (rate, ceiling) in by_model.items():
                if model in ids:  # A model that was never seen has no cards, and none of it is owed.
                    pieces += [piece.assign(model=ids[model]) for piece in rows(rate, ceiling)]
        return pd.concat(pieces)

    def _claims(self, day: int) -> Claims:
        sheets = [(cluster, read_sheet("claims", [key])) for cluster, key in self._summaries[day]]
        for lag in self._lags[day]:
            records = Records(lag.calendar.cluster, lag.day.start_s, lag.day.end_s)
            rows = list(claim_rows(records, lag.calendar.ever_installed, midnight_s(day)))
            sheets.append((lag.calendar.cluster.name, LAYOUTS["claims"].frame(rows)))
        parts, choices, keys = [], list[dict[str, int]](), self._model_keys()
        for cluster, frame in sheets:
            claims = {name: frame[name].to_numpy() for name in frame.columns}
            weights = self._weights_on(day, cluster)
            places, texts = pd.factorize(claims.pop("models"))
            models = [models_in(text) for text in texts]
            lightest = [min(weights.get(key, WEIGHT_ONE) for key in suited) for suited, _ in models]
            rate = claims["parts"] * np.array(lightest, np.int64)[places]
            parts.append(claims | {"rate": rate, "choice": places + len(choices)})
            choices += [{keys.get(key, ""): weights.get(key, WEIGHT_ONE) for key in usable} for _, usable in models]
        return Claims(choices=choices, **{name: np.concatenate([each[name] for each in parts]) for name in parts[0]})

    def _supply(self, day: int, at_s: int) -> dict[str, float]:
        """Healthy weighted parts by model, over all clusters. They are sorted, as they go into a day's digest."""
        supply: dict[str, float] = defaultdict(float)
        for (cluster, key), parts in sorted(self._healthy.at(at_s).items()):
            supply[self._model_keys()[key]] += parts * self._weights_on(day, cluster).get(key, WEIGHT_ONE) / WEIGHT_ONE
        return dict(supply)


class _Tree:
    """The budget tree from one change to the next."""

    def __init__(self, history: QuarterHistory, at_s: int) -> None:
        self.nodes = history.tree_at(at_s)
        self.named = tuple(named_models(self.nodes))
        self.allowances = _table(allowances(self.nodes), Allowance._fields)
        self.by_model = cache(self._by_model)

    def _by_model(self, supplies: tuple[tuple[str, float], ...]) -> dict[str, pd.DataFrame]:
        found = allowances_by_model(self.nodes, supply_by_model(self.nodes, supplies))
        return {model: _table(each, ModelAllowance._fields) for model, each in found.items()}


def _table(found: Mapping[str, tuple[float, ...]], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(list(found.values()), index=list(map(int, found)), columns=list(columns))


def _by_model(
    levels: Levels,
    projects: np.ndarray,
    trees: Sequence[_Tree],
    supplies: Sequence[Mapping[str, float]],
    whole: Demand,
    cap_parts: np.ndarray,
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For the steps in which grants name models: the rate owed of each model, and its budget by step and project."""
    shape = len(trees), len(projects)
    shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(shape))
    budgets: dict[str, np.ndarray] = defaultdict(lambda: np.full(shape, np.inf))
    for step, (tree, supply) in enumerate(zip(trees, supplies, strict=True)):
        for model, table in tree.by_model(tuple(supply.items())).items() if tree.named else ():
            shares[model][step], budgets[model][step] = table.reindex(projects, fill_value=0).to_numpy(float).T
    rates = {model: np.zeros(len(cap_parts)) for model in shares}
    for named in {tree.named for tree in trees if tree.named}:
        models, holds = (*named, OTHER_MODELS), np.array([tree.named == named for tree in trees])[levels.step]
        demands = [Demand(*levels.demand_on(model, named)) for model in models]
        owed = owed_by_model(whole, demands, [levels.at(shares[model]) for model in models], cap_parts, np.minimum)
        for model, rate in zip(models, owed, strict=True):
            rates[model] += rate * holds
    return {model: (rate, budgets[model]) for model, rate in rates.items()}


class _HealthyCards:
    """The site's healthy parts by cluster and model, at any time from `start_s` on."""

    def __init__(self, start_s: int) -> None:
        changes = capacity_from(start_s)
        self.times_s: list[int] = []
        self._levels: list[dict[tuple[str, int], int]] = [{}]
        for cluster, model_id, since_s, parts in changes.values_list("cluster", "model", "since_s", "healthy_parts"):
            self.times_s.append(since_s)
            self._levels.append(self._levels[-1] | {(cluster, model_id): parts})

    def at(self, at_s: int) -> dict[tuple[str, int], int]:
        return self._levels[bisect_right(self.times_s, at_s)]


def _inside(times_s: Sequence[int], day: int) -> Sequence[int]:
    """Those of the sorted times that fall in the day, after its first moment."""
    return times_s[bisect_right(times_s, midnight_s(day)) : bisect_left(times_s, midnight_s(day + 1))]


def quarter_of(day: int) -> Quarter:
    return Quarter.containing(date.fromordinal(day))
