"""Where the scheduler, job state, billing and telemetry disagree on whether cards are held."""

from statistics import median
from typing import Any

from django.db.models import F, Q, QuerySet

from common import clock
from dashboards.operations.blocks import Block, Column, Figure, Figures, Lead, Note, Rows, Table
from dashboards.operations.pages.parts import in_cards, job_link, telemetry_notes
from dashboards.operations.scope import Scope, card_hours
from engine.units import CARD, MINUTE_S
from scheduler_bridge.telemetry.mismatches import DESCRIPTIONS, GRACE_S
from scheduler_bridge.telemetry.models import Mismatch
from tabular.faults import counted


def mismatches_in(scope: Scope) -> QuerySet[Mismatch]:
    rows = Mismatch.objects.filter(cluster__in=scope.clusters, since_s__lte=clock.now_s() - GRACE_S)
    if scope.model:
        rows = rows.filter(Q(node__model=scope.model) | Q(run__model_names__iexact=scope.model.name))
    return rows.filter(run__job__project__in=scope.projects) if scope.project else rows


def build(scope: Scope) -> list[Block]:
    if not scope.monitors:
        return [Note("Nothing has been compared yet. `gpufolio serve`, or Celery's beat, does that every minute.")]
    found = mismatches_in(scope).select_related("cluster", "node", "run__job").order_by("since_s", "pk")
    unresolved = [_row(mismatch) for mismatch in found.filter(until_s=None)]
    over = found.filter(until_s__gte=scope.start_s, since_s__lt=scope.end_s).reverse()
    lengths_s = list(over.values_list(F("until_s") - F("since_s"), flat=True))
    resolved = Rows(over, _row, len(lengths_s))
    cards = sum(row["cards"] for row in unresolved)
    lead = f"The records disagree in {counted(len(unresolved), 'place')}, over {in_cards(cards)}."
    figures = [
        Figure("Cards in dispute", cards, "number", "now"),
        Figure("Card-hours in dispute", sum(row["card_hours"] for row in unresolved), "number", "so far"),
        Figure("Resolved", len(resolved), "number", scope.days_text),
    ]
    if resolved:
        figures.append(Figure("Time to resolve", median(lengths_s), "span", "median"))
    where = [Column("what", "What"), Column("where", "Where"), Column("job", "Job")]
    sides = [Column("scheduler", "Scheduler"), Column("state", "Job state"), Column("billing", "Billing")]
    sides += [Column("telemetry", "Telemetry"), Column("fix", "Fix")]
    size = [Column("cards", "Cards", "number"), Column("for", "For", "span")]
    note = f"A mismatch counts after {GRACE_S // MINUTE_S} minutes, as epilogs, scrapes and accounting all lag."
    return [
        Lead(lead if unresolved else "The records agree on which cards are held."),
        *telemetry_notes(scope),
        Figures(figures),
        Table("open", "Open", [*where, *sides, *size], unresolved, note, "None."),
        Table("resolved", "Resolved", [*where, *size, Column("until", "Until", "time")], resolved, empty="None."),
    ]


def _row(mismatch: Mismatch) -> dict[str, Any]:
    description, run = DESCRIPTIONS[Mismatch.Kind(mismatch.kind)], mismatch.run
    lasted_s = (mismatch.until_s or clock.now_s()) - mismatch.since_s
    return {
        "what": str(mismatch),
        "where": f"{mismatch.node} in {mismatch.cluster}" if mismatch.node else mismatch.cluster.name,
        "job": job_link(run.job) if run else "",
        "scheduler": description.scheduler,
        "state": description.job,
        "billing": description.billing,
        "telemetry": description.telemetry,
        "fix": description.fix,
        "cards": mismatch.parts / CARD,
        "for": lasted_s,
        "card_hours": card_hours(mismatch.parts * lasted_s),
        "until": mismatch.until_s,
    }
