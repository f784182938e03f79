"""Imports a file of jobs."""

from collections.abc import Callable
from contextlib import nullcontext

from django.db.models import Sum

from budgets.imports.summary import Summary
from budgets.models import SiteUsage
from budgets.preview.foreseeing import Foresight
from common import clock
from common.database import lock
from common.errors import Refused
from common.templatetags.figures import amount
from engine.units import CARD, HOUR_S
from importing.job_rows import read_job_frame
from importing.jobs.rewriting import Rewrite, rewriting
from importing.jobs.storing import FileOfJobs
from importing.models import Import
from people.access import require_operator
from people.audit import audit
from people.models import User
from scheduler_bridge.forgetting import require_right_to_forget
from tabular import Source
from tabular.faults import counted

_READING_SHARE = 5  # Reading takes about one part in this many of the time.


def import_jobs(
    *,
    actor: User | None,
    source: Source,
    cluster: str,
    replace: bool = False,
    as_typed: bool = False,
    dry_run: bool = False,
    confirm: str | None = None,
    finish: Callable[[Summary], None] = lambda summary: None,
) -> Summary:
    """With `replace`, the file takes the place of all the cluster's jobs. `finish` runs in the last transaction."""
    require_operator(actor, "import jobs")
    if confirm is not None and not replace:
        raise Refused("Only --replace has a preview to confirm.", field="confirm")
    report = source.on_progress or (lambda done, total: None)
    source.on_progress = lambda done, total: report(done, _READING_SHARE * total)
    frame = read_job_frame(source)

    def progress(rows: int = 0) -> None:
        report(len(frame) + (_READING_SHARE - 1) * rows, _READING_SHARE * len(frame))

    def store(rewrite: Rewrite) -> Summary:
        target = rewrite.cluster
        if replace:
            require_right_to_forget(actor, target)
            if frame.empty:
                raise Refused(
                    f"{source.name} holds no GPU job to put in place of those of {target}. Nothing was removed."
                )
        entry = Import(kind="jobs", file=source.name, cluster_name=target.name, actor=actor, at_s=clock.now_s())
        file = FileOfJobs(rewrite, frame, entry, replace=replace, as_typed=as_typed)
        file.prepare(progress)
        summary = _summary(source, file, dry_run)
        foresight = Foresight(actor, f"The jobs of {cluster} were imported anew", rewrite.usage)
        summary.preview = foresight.preview()
        summary.preview.dry_run = dry_run
        if not replace:
            summary.preview.confirm = ""
        if not rewrite.stage:
            return summary
        has_changes = summary.new or summary.changed or file.findings.ended
        if has_changes or file.shown:  # What it has shown must outlast the undoing of an earlier import.
            entry.summary, entry.detail = str(summary), {**file.keys(), "made_cluster": target.batch == entry.batch}
            with rewrite.stage.turn():
                lock("budgets")
                foreseen = foresight.coming_true(confirm) if replace else nullcontext(summary.preview)
                with foreseen as summary.preview, rewrite.publishing() as charger:
                    file.publish(charger)
                if has_changes:
                    audit(actor, "import jobs", target, file=source.name, new=summary.new, changed=summary.changed)
                summary.import_id = entry.pk
                finish(summary)
        else:
            finish(summary)
        return summary

    return rewriting(cluster, store, dry_run=dry_run, waiting=progress)


def _summary(source: Source, file: FileOfJobs, dry_run: bool) -> Summary:
    counts, rewrite = file.findings.counts, file.rewrite
    for warning in file.findings.warnings():
        source.warn(warning)
    summary = Summary("run", dry_run, source.warnings, counts.new, counts.changed, counts.unchanged)
    stored = int(SiteUsage.objects.filter(cluster=file.cluster.name).aggregate(s=Sum("part_seconds", default=0))["s"])
    more = unassigned = 0
    for rollup in rewrite.usage:
        for _, dimensions, change in rollup.changes():
            more += change
            if dimensions.project_id == rewrite.directory.attribution.unassigned_id:
                unassigned += change
    total = stored + more
    if file.replace:
        summary.notes.append(f"Removed first: {counted(file.findings.removed, 'job')} with {_hours(stored)}.")
        more = total
    change_in_words = f"{_hours(abs(more))} {'fewer' if more < 0 else 'more'}"
    summary.notes.append(f"{change_in_words} on {file.cluster}, {amount(total / (CARD * HOUR_S))} in all.")
    if unassigned > 0:
        summary.notes.append(
            f"{amount(unassigned / (CARD * HOUR_S))} of them are Unassigned, as no project has their account. "
            "Assign each account on the Budgets page, or import budgets that name it. Its usage follows."
        )
    return summary


def _hours(part_seconds: int) -> str:
    return f"{amount(part_seconds / (CARD * HOUR_S))} card-hours"
