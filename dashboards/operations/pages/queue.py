"""What waits and why, how long jobs waited, and what that says of the split between whole and sliced cards."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from dashboards.operations import charts
from dashboards.operations.blocks import Block, Chart, Column, Figure, Figures, Lead, Link, Rows, SideBySide, Table
from dashboards.operations.figures.capacity import capacity_totals
from dashboards.operations.figures.slicing import splits
from dashboards.operations.figures.waiting import WaitingJob, waiting_in, waiting_jobs
from dashboards.operations.figures.waits import Waits, overall, waits_by_class, waits_by_spec, waits_in
from dashboards.operations.pages.parts import age_of, as_of, in_cards, job_link
from dashboards.operations.pages.waterfall import STEPS
from dashboards.operations.scope import Scope, card_hours
from dashboards.summaries.sheets import BEHIND
from engine.reasons import label_of
from engine.units import CARD
from tabular.faults import counted

MOST_BARS = 12


def build(scope: Scope) -> list[Block]:
    waiting, waits = [_row(scope, job) for job in waiting_jobs(scope, waiting_in(scope))], waits_in(scope)
    by_reason: Counter[str] = Counter()
    for row in waiting:
        by_reason[row["reason"]] += row["cards"]
    lead = "No job waits."
    if waiting:
        lead = f"{counted(len(waiting), 'job')} waiting for {in_cards(by_reason.total())}."
        lead += f" The main reason is “{by_reason.most_common(1)[0][0]}”."
    everyone = overall(waits)
    figures = [
        Figure("Cards wanted", by_reason.total(), "number", "by jobs that wait now"),
        Figure("Longest wait", max((row["waited"] for row in waiting), default=0), "span", "among those jobs"),
        Figure("Median wait", everyone.median, "span", f"of {counted(everyone.started, 'job')} that started"),
        Figure("p90 wait", everyone.p90, "span", "9 in 10 of them waited no longer"),
    ]
    by_spec = waits_by_spec(scope, waits)
    by_class = waits_by_class(waits)
    columns = [Column(key, key.capitalize()) for key in ("job", "cluster", "project", "spec", "class", "reason")]
    columns += [Column("cards", "Cards", "number"), Column("waited", "Waited", "span")]
    rows = Rows(waiting, lambda row: row | {"job": job_link(row["job"])})
    return [
        Lead(f"{lead} {as_of(scope)}"),
        *age_of(scope.period),
        Figures(figures),
        _losses(scope),
        *([_demand(waiting, by_reason)] if waiting else []),
        SideBySide([_wait_table(scope, "spec", by_spec), _wait_table(scope, "class", by_class)]),
        _advice(scope),
        Table("waiting", "Waiting jobs", columns, rows, empty="No job waits."),
    ]


def _row(scope: Scope, job: WaitingJob) -> dict[str, Any]:
    return {
        "job": job,
        "cluster": job.cluster.name,
        "project": job.project,
        "spec": scope.spec_names[job.cluster.pk].of(job.model_names, job.parts),
        "class": job.job_class or "batch",
        "reason": label_of(job.reason),
        "cards": job.parts * job.copies / CARD,
        "waited": job.waited_s,
    }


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


def _wait_table(scope: Scope, by: str, groups: dict[str, Waits]) -> Table:
    ordered = sorted(groups.items(), key=lambda item: (-item[1].started, item[0]))
    rows = [{by: name} | waits._asdict() for name, waits in ordered]
    columns = [Column(by, by.capitalize()), Column("started", "Started", "number")]
    columns += [
        Column("gave_up", "Gave up", "number"),
        Column("median", "Median", "span"),
        Column("p90", "p90", "span"),
    ]
    note = f"From submission to first start, {scope.days_text}. Jobs that gave up or still wait are not in the times."
    return Table(f"wait-by-{by}", f"Wait by {by}", columns, rows, note)


def _losses(scope: Scope) -> Table:
    total = capacity_totals(scope)
    rows = [
        {"cause": Link(STEPS[part].label, scope.url("losses", part=part)), "card_hours": card_hours(total[part])}
        | {"meaning": STEPS[part].meaning}
        for part in sorted(BEHIND["waiters"], key=total.__getitem__, reverse=True)
        if total[part]
    ]
    columns = [Column("cause", "Cause"), Column("meaning", "Meaning"), Column("card_hours", "Card-hours", "number")]
    note = f"{scope.days_text}. Each cause opens its jobs."
    return Table("losses", "Cards that stood free while jobs waited", columns, rows, note, "None on these days.")


def _advice(scope: Scope) -> Table:
    rows = [
        {"cluster": cluster.name, "model": scope.model_names[split.model_id], "advice": split.advice} | split._asdict()
        for cluster in scope.clusters
        for split in splits(scope, cluster)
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
