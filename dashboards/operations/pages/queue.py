"""What waits and why, how long jobs waited, and what that says of the split between whole and sliced cards."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from django.db.models import Min

from dashboards.operations import charts
from dashboards.operations.blocks import Block, Chart, Column, Figure, Figures, Lead, Side, Table
from dashboards.operations.figures.floor import waiting_jobs
from dashboards.operations.figures.slicing import splits
from dashboards.operations.pages.parts import as_of, in_cards, job_link, waited_s
from dashboards.operations.scope import Scope
from engine.units import CARD
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.records import JobState
from tabular.faults import counted

MOST_BARS = 12


def build(scope: Scope) -> list[Block]:
    waiting, by_spec, by_class = _waiting(scope), *_waits(scope)
    by_reason: Counter[str] = Counter()
    for row in waiting:
        by_reason[row["reason"]] += row["cards"]
    lead = "No job waits."
    if waiting:
        lead = f"{counted(len(waiting), 'job')} waiting for {in_cards(by_reason.total())}."
        lead += f" The main reason is “{by_reason.most_common(1)[0][0]}”."
    waits_s = sorted(wait_s for waits in by_class.values() for wait_s in waits if wait_s is not None)
    started = f"of {counted(len(waits_s), 'job')} that started"
    figures = [
        Figure("Cards wanted", by_reason.total(), "number", "by jobs that wait now"),
        Figure("Longest wait", max((row["waited"] for row in waiting), default=0), "span", "among those jobs"),
        Figure("Median wait", median(waits_s) if waits_s else None, "span", started),
        Figure("p90 wait", _p90(waits_s), "span", scope.days_text),
    ]
    columns = [Column(key, key.capitalize()) for key in ("job", "cluster", "project", "spec", "class", "reason")]
    columns += [Column("cards", "Cards", "number"), Column("waited", "Waited", "span")]
    return [
        Lead(f"{lead} {as_of(scope)}"),
        Figures(figures),
        *([_demand(waiting, by_reason)] if waiting else []),
        Side([_wait_table(scope, "spec", by_spec), _wait_table(scope, "class", by_class)]),
        _advice(scope),
        Table("waiting", "Waiting jobs", columns, waiting, empty="No job waits."),
    ]


def _waiting(scope: Scope) -> list[dict[str, Any]]:
    return [
        {
            "job": job_link(job),
            "cluster": job.cluster.name,
            "project": job.project.path,
            "spec": scope.records(job.cluster).spec_name(job.model_names, job.parts),
            "class": job.job_class or "batch",
            "reason": job.reasons[0]["code"].replace("_", " ") if job.reasons else "unknown",
            "cards": job.parts * job.needed.copies / CARD,
            "waited": waited_s(job),
        }
        for job in waiting_jobs(scope).select_related("cluster", "project")
        if scope.accepts(job.model_names)
    ]


def _demand(waiting: Sequence[dict[str, Any]], by_reason: Counter[str]) -> Chart:
    wanted: dict[str, Counter[str]] = defaultdict(Counter)
    jobs = Counter((row["spec"], row["reason"]) for row in waiting)
    for row in waiting:
        wanted[row["spec"]][row["reason"]] += row["cards"]
    specs = sorted(wanted, key=lambda spec: -wanted[spec].total())
    series = {reason: [wanted[spec][reason] for spec in specs[:MOST_BARS]] for reason, _ in by_reason.most_common()}
    rows = [
        {"spec": spec, "reason": reason, "jobs": jobs[spec, reason], "cards": cards}
        for spec in specs
        for reason, cards in wanted[spec].most_common()
    ]
    columns = [Column("spec", "Spec"), Column("reason", "Reason")]
    table = Table("demand", "", [*columns, Column("jobs", "Jobs", "number"), Column("cards", "Cards", "number")], rows)
    figure = charts.bars(specs[:MOST_BARS], series, "cards wanted")
    return Chart("Waiting demand, by spec and reason", figure, table, charts.bar_height(len(specs[:MOST_BARS])))


def _waits(scope: Scope) -> tuple[dict[str, list[int | None]], dict[str, list[int | None]]]:
    """By spec and by class: the wait of each job that first started in the period, and None for each that gave up."""
    by_spec: dict[str, list[int | None]] = defaultdict(list)
    by_class: dict[str, list[int | None]] = defaultdict(list)
    records = {cluster.pk: scope.records(cluster) for cluster in scope.clusters}
    jobs = scope.jobs().filter(submit_s__lt=scope.end_s, last_s__gte=scope.start_s) | scope.jobs().filter(
        state__in=ACTIVE_STATES
    )
    for cluster_id, names, parts, job_class, state, submit_s, last_s, _, start_s in jobs.values_list(
        "cluster_id", "model_names", "parts", "job_class", "state", "submit_s", "last_s", "pk"
    ).annotate(first_s=Min("runs__start_s")):
        is_settled = start_s is not None or state != JobState.WAITING
        if is_settled and scope.start_s <= (start_s or last_s) < scope.end_s and scope.accepts(names):
            wait_s = None if start_s is None else max(0, start_s - submit_s)
            by_spec[records[cluster_id].spec_name(names, parts)].append(wait_s)
            by_class[job_class or "batch"].append(wait_s)
    return by_spec, by_class


def _p90(ordered: Sequence[int]) -> int | None:
    return ordered[math.ceil(0.9 * len(ordered)) - 1] if ordered else None


def _wait_table(scope: Scope, by: str, groups: dict[str, list[int | None]]) -> Table:
    rows: list[dict[str, Any]] = []
    for name, found in groups.items():
        waits_s = sorted(wait_s for wait_s in found if wait_s is not None)
        row = {by: name, "started": len(waits_s), "gave_up": len(found) - len(waits_s)}
        rows.append(row | {"median": median(waits_s) if waits_s else None, "p90": _p90(waits_s)})
    columns = [Column(by, by.capitalize()), Column("started", "Started", "number")]
    columns += [
        Column("gave_up", "Gave up", "number"),
        Column("median", "Median", "span"),
        Column("p90", "p90", "span"),
    ]
    note = f"From submission to first start, {scope.days_text}. Jobs that gave up or still wait are not in the times."
    return Table(f"wait-by-{by}", f"Wait by {by}", columns, sorted(rows, key=lambda row: -row["started"]), note)


def _advice(scope: Scope) -> Table:
    rows = [
        {"cluster": cluster.name, "model": scope.model_names[split.model_id], "advice": split.advice} | split._asdict()
        for cluster in scope.clusters
        for split in splits(scope.records(cluster))
        if scope.has_model(split.model_id)
    ]
    labels = {
        "whole": "Whole cards",
        "sliced": "MIG cards",
        "whole_demand": "Whole demand",
        "sliced_demand": "Slice demand",
        "sliced_peak": "Slice p90",
    }
    columns = [Column("cluster", "Cluster"), Column("model", "Model"), Column("advice", "Advice")]
    note = (
        f"Demand is every project's cards that ran or waited, on average over {scope.days_text}. "
        "Slices get enough for their p90, but no more than their share of demand where cards are short."
    )
    columns += [Column(key, label, "number") for key, label in labels.items()]
    return Table("split", "Whole or sliced?", columns, rows, note, "No record covers these days.")
