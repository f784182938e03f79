"""Many jobs: those that wait or run, those of a period, and those that cost most or were preempted."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce

from assistant.answer import Answer, Link, are
from assistant.asked import Asked
from assistant.money import money
from assistant.topics.choosing import in_state, size_of
from assistant.topics.tables import CARD_HOURS, COST, SHOWN, Column, Group, ranked, ratio, share, table_of
from budgets.periods import Month
from budgets.quarters import Quarter
from common import clock
from common.database import InList
from common.errors import Refused
from common.links import address
from common.templatetags.figures import amount, cards, percent, span, when
from engine.reasons import LABELS
from engine.units import CARD
from scheduler_bridge.models import Job, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.spans import jobs_alive
from tabular.faults import counted

COLUMNS = {
    "jobs": Column("jobs", amount),
    "cards": Column("cards", amount),
    "wait": Column("waited", span, "time waited"),
}
COLUMNS |= {"runtime": Column("ran", span, "time run"), "about": Column("", str), "newest": Column("submitted", when)}


class Active(NamedTuple):
    job: Job
    state: str
    parts: int
    for_s: int
    reason: str
    nodes: list[str]


def queue(asked: Asked) -> Answer:
    query, found = asked.query, _active_then(asked) if asked.at_s else _active_now(asked)
    found = [item for item in found if not asked.node or asked.node.name in item.nodes]
    states = [query.state] if query.state else [JobState.WAITING, JobState.RUNNING]
    figures: dict[str, float] = {}
    clauses = []
    for state in states:
        own = [item for item in found if item.state == state]
        parts, verb = (
            sum(item.parts for item in own),
            ("was" if len(own) == 1 else "were") if asked.at_s else are(len(own)),
        )
        figures |= {state: len(own), f"{state}_cards": parts / CARD}
        clauses.append(
            f"{counted(len(own), 'job')} {verb} {state}, {'for' if state == 'waiting' else 'on'} {cards(parts)} cards"
        )
    found = [item for item in found if item.state in states]
    lead = (
        f"{_whose_jobs(asked)}, "
        f"{', and '.join(clauses)}{f' {asked.when}' if asked.at_s else ''}.{_of_everyone(asked, states)}"
    )
    if query.by in ("", "job"):
        figure = query.figure if query.figure in ("wait", "runtime") else "cards"
        groups = [_active_group(asked, item) for item in found]
        columns = {key: COLUMNS[key] for key in (figure, "about")}
        if query.by:
            answer = ranked(asked, "job", groups, columns, figure, lead)
        else:
            more = [f"The first {SHOWN}:"] if len(groups) > SHOWN else []
            answer = Answer(
                lines=[lead, *_reasons(found), *more],
                table=table_of("job", groups[:SHOWN], {"about": COLUMNS["about"]}),
            )
    else:
        named = defaultdict(list)
        for item in found:
            named[_label(item.reason) if query.by == "reason" else _name_by(asked, item.job)].append(item)
        groups = [Group(name, _active_figures(items)) for name, items in named.items()]
        figure = query.figure or "jobs"
        if query.by == "cluster" and figure in ("jobs", "cards") and _is_of_everyone(asked):
            groups = _everyones_by_cluster(asked, states)
        answer = ranked(asked, query.by, groups, {key: COLUMNS[key] for key in (figure, "jobs", "cards")}, figure, lead)
    answer.figures = {"jobs": len(found), **figures}
    url = address("jobs", **asked.list_filters(), state=query.state or "active")
    answer.links = [Link("That moment", asked.moment_url()) if asked.at_s else Link("These jobs", url)]
    return answer


def history(asked: Asked) -> Answer:
    query, jobs = asked.query, _on_node(asked, asked.jobs())
    figures: dict[str, Any]
    if query.figure == "newest" and not asked.period:
        chosen = in_state(jobs, query.state) if query.state not in ("", "submitted", "started", "ran") else jobs
        lead, figures = f"{_whose_jobs(asked)}, {counted(chosen.count(), 'job')} on record.", {}
    else:
        period = asked.period_or_quarter()
        alive = jobs.filter(jobs_alive(period.start_s, period.end_s))
        chosen, lead, figures = _counted(asked, alive, period.start_s, period.end_s)
    if query.by in ("", "job"):
        answer = _listed(asked, chosen, lead)
    else:
        fields = {"project": "project", "user": "user__name", "cluster": "cluster__name", "class": "job_class"}
        sums: dict[str, Counter[str]] = defaultdict(Counter)
        for key, count, parts in (
            chosen.order_by().values_list(fields.get(query.by, "state")).annotate(Count("pk"), Sum("parts"))
        ):
            name = (
                asked.paths.get(key, "Another project")
                if query.by == "project"
                else key or ("batch" if query.by == "class" else "unknown")
            )
            sums[name].update(jobs=count, parts=int(parts))
        if query.figure not in ("", "jobs", "cards"):
            raise Refused(f"By {query.by} I can count jobs and their cards, and no more.")
        groups = [Group(name, {"jobs": own["jobs"], "cards": own["parts"] / CARD}) for name, own in sums.items()]
        answer = ranked(
            asked, query.by, groups, {key: COLUMNS[key] for key in ("jobs", "cards")}, query.figure or "jobs", lead
        )
    listed = asked.period if isinstance(asked.period, Quarter | Month) else None
    state = query.state if query.state in list(JobState) else None
    answer.figures, answer.links = (
        figures,
        [Link("Jobs", address("jobs", **asked.list_filters(), period=listed, state=state))],
    )
    return answer


def report(asked: Asked) -> Answer:
    from dashboards.job_report.rows import JobRows  # It loads pandas.

    query, period = asked.query, asked.period_or_quarter()
    rows, figure = JobRows(asked.jobs(), period), query.figure or "card_hours"
    fields = {"card_hours": "card_hours", "cost": "cost", "idle": "idle_card_hours", "utilization": "utilization"}
    rows.order_by(f"{'' if query.order == 'least' else '-'}{fields[figure]}")
    is_bounded = query.above is not None or query.below is not None
    groups = [
        Group(
            f"Job {row['job']} ({row['user'] or 'unknown'}, {row['cluster']})",
            {key: row[name] for key, name in fields.items()},
            _job_url(row["id"]),
        )
        for row in (rows if is_bounded else rows[: max(query.limit or 0, SHOWN)])
    ]
    columns = {
        "card_hours": CARD_HOURS,
        "cost": COST,
        "idle": Column("idle card-hours", amount),
        "utilization": Column("utilization", percent),
    }
    lead = (
        f"{_whose_jobs(asked)}, {len(rows):,} held {amount(rows.total.card_hours)} card-hours {asked.when}, and "
        f"cost {money(rows.total.cost)}."
    )
    answer = ranked(asked, "job", groups, columns, figure, lead)
    if groups and not is_bounded and len(rows) > len(groups):
        answer.lines[-1] = f"The first of {counted(len(rows), 'job')}:"
    listed = period if isinstance(period, Quarter | Month) else Quarter.containing(period.first_day)
    answer.links = [Link("Jobs by waste", address("job-report", **asked.list_filters(), period=listed))]
    return answer


def preemptions(asked: Asked) -> Answer:
    period, by = asked.period_or_quarter(), asked.query.by or "job"
    runs = Run.objects.preempted().filter(job__in=asked.jobs(), end_s__gte=period.start_s, end_s__lt=period.end_s)
    found = [run.job for run in runs.select_related("job__user", "job__cluster").order_by("-end_s")]
    jobs = len({job.pk for job in found})
    lead = (
        f"{_whose_jobs(asked)}, there {'was' if len(found) == 1 else 'were'} {counted(len(found), 'preemption')} "
        f"{asked.when}, of {counted(jobs, 'job')}."
    )
    counts = Counter(f"{job} on {job.cluster}" if by == "job" else _name_by(asked, job) for job in found)
    groups = [Group(name, {"preemptions": count}) for name, count in counts.items()]
    answer = ranked(asked, by, groups, {"preemptions": Column("preemptions", amount)}, "preemptions", lead)
    answer.figures, answer.links = (
        {"preemptions": len(found), "jobs": jobs},
        [Link("Jobs", address("jobs", **asked.list_filters()))],
    )
    return answer


def _whose_jobs(asked: Asked) -> str:
    who = asked.who
    whose = {"You": "your jobs", "All projects": "all jobs", "All that you can see": "the jobs that you can see"}.get(
        who, f"the jobs of {who}"
    )
    return f"Of {whose}" + "".join(f" on {place}" for place in (asked.model, asked.node or asked.cluster) if place)


def _is_of_everyone(asked: Asked) -> bool:
    """Counts of hidden jobs give nothing of them away, and the length of the line concerns all who stand in it."""
    narrowing = asked.query.given().keys() & {"project", "user", "node", "model", "gpus", "job_class", "at"}
    return not (asked.asker.sees_everything or narrowing)


def _everyones_by_cluster(asked: Asked, states: list[Any]) -> list[Group]:
    sums = (
        (c, c.jobs.filter(state__in=states).aggregate(n=Count("pk"), parts=Sum("parts", default=0)))
        for c in asked.clusters
    )
    return [Group(cluster.name, {"jobs": own["n"], "cards": own["parts"] / CARD}) for cluster, own in sums]


def _of_everyone(asked: Asked, states: list[Any]) -> str:
    if not _is_of_everyone(asked):
        return ""
    counts = {state: Job.objects.filter(state=state, cluster__in=asked.clusters).count() for state in states}
    return (
        f" Across all projects, {' and '.join(f'{count:,} {are(count)} {state}' for state, count in counts.items())}."
    )


def _active_now(asked: Asked) -> list[Active]:
    jobs = list(
        asked.jobs()
        .filter(state__in=(JobState.WAITING, JobState.RUNNING))
        .order_by(F("place").asc(nulls_last=True), "-submit_s")
    )
    runs, now_s = (
        {run.job_id: run for run in Run.objects.running().filter(job__in=InList(job.pk for job in jobs))},
        clock.now_s(),
    )
    return [
        Active(job, job.state, run.parts, now_s - run.start_s, "running", run.node_names)
        if (run := runs.get(job.pk))
        else Active(
            job,
            job.state,
            job.parts * job.needed.copies,
            now_s - job.last_s,
            job.reasons[0]["code"] if job.reasons else "unknown",
            [],
        )
        for job in jobs
    ]


def _active_then(asked: Asked) -> list[Active]:
    keys = InList(key for moment in asked.moments for key in moment.past.jobs)
    jobs, found = {job.pk: job for job in asked.jobs().filter(pk__in=keys)}, []
    for moment in asked.moments:
        for wait in moment.waits if asked.query.state != JobState.RUNNING else ():
            if job := jobs.get(wait.job.pk):
                found.append(
                    Active(job, "waiting", job.parts * job.needed.copies, moment.at_s - wait.since_s, wait.code, [])
                )
        found += [
            Active(jobs[run.job_id], "running", run.parts, moment.at_s - run.start_s, "running", run.node_names)
            for run in moment.past.runs
            if run.job_id in jobs
        ]
    return found


def _active_figures(items: list[Active]) -> dict[str, Any]:
    times = {
        key: max((i.for_s for i in items if i.state == state), default=None)
        for key, state in (("wait", "waiting"), ("runtime", "running"))
    }
    return {"jobs": len(items), "cards": sum(item.parts for item in items) / CARD, **times}


def _active_group(asked: Asked, item: Active) -> Group:
    job, reason = item.job, f" ({_label(item.reason)})" if item.state == JobState.WAITING else ""
    about = f"{_owner(asked, job)}, {size_of(job)} on {job.cluster}, {item.state} for {span(item.for_s)}{reason}"
    return Group(str(job), _active_figures([item]) | {"about": about}, job.get_absolute_url())


def _reasons(found: list[Active]) -> list[str]:
    counts = Counter(_label(item.reason) for item in found if item.state == JobState.WAITING)
    return (
        [f"Why they wait: {', '.join(f'{reason} {count:,}' for reason, count in counts.most_common())}."]
        if counts.total() > 1
        else []
    )


def _label(reason: str) -> str:
    return next((label.lower() for code, label in LABELS.items() if code == reason), reason)


def _owner(asked: Asked, job: Job) -> str:
    return f"{job.user or 'unknown'} in {asked.paths.get(job.project_id, 'another project').rpartition('/')[2]}"


def _name_by(asked: Asked, job: Job) -> str:
    names = {
        "project": asked.paths.get(job.project_id, "Another project"),
        "user": job.user or "unknown",
        "cluster": job.cluster,
        "model": job.model_names.replace("|", " or ") or "any",
        "class": job.job_class or "batch",
    }
    return str(names[asked.query.by])


def _on_node(asked: Asked, jobs: QuerySet[Job]) -> QuerySet[Job]:
    if not asked.node:
        return jobs
    runs = Run.objects.filter(job__cluster=asked.node.cluster_id, nodes__contains=asked.node.name)
    if period := asked.period_or_quarter():
        runs = runs.filter(Q(end_s=None) | Q(end_s__gt=period.start_s), start_s__lt=period.end_s)
    return jobs.filter(
        pk__in=InList(key for key, nodes in runs.values_list("job", "nodes") if asked.node.name in nodes.split(","))
    )


def _counted(asked: Asked, alive: QuerySet[Job], start_s: int, end_s: int) -> tuple[QuerySet[Job], str, dict[str, Any]]:
    """The list of jobs counts all that waited or ran in the period. Where a count differs, both are given."""
    state, in_all = asked.query.state, alive.count()
    held = Run.objects.filter(Q(end_s=None) | Q(end_s__gt=start_s), job=OuterRef("pk"), start_s__lt=end_s)
    kinds = {"submitted": alive.filter(submit_s__gte=start_s), "ran": alive.filter(Exists(held))}
    if state == "started":
        kinds[state] = kinds["ran"].filter(~Exists(Run.objects.filter(job=OuterRef("pk"), start_s__lt=start_s)))
    opening = f"{_whose_jobs(asked)},"
    if state in ("", *kinds):
        counts = {"": in_all} | {name: jobs.count() for name, jobs in kinds.items()}
        verbs = {"": "waited or ran", "submitted": "were submitted", "started": "first started", "ran": "ran"}
        others = ", and ".join(f"{count:,} {verbs[name]}" for name, count in counts.items() if name != state)
        return (
            kinds.get(state, alive),
            f"{opening} {counts[state]:,} {verbs[state]} {asked.when}. In that time {others}.",
            {"jobs": counts[state]},
        )
    chosen = in_state(alive, state).filter(last_s__lt=end_s)
    count, listed = chosen.count(), in_state(alive, state).count()
    verb = {
        "timeout": "timed out",
        "node_failed": "lost their node",
        "cancelled": "were cancelled",
        "stopped": "were cut short",
    }.get(state, state)
    lead = (
        f"{opening} {count:,} {verb} {asked.when}: {share(ratio(count, in_all))} of the {in_all:,} that waited or "
        "ran then."
    )
    lead += f" With those that ended later, it is {listed:,}." if listed > count else ""
    if state == JobState.FAILED:  # Such a job is usually requeued, and may yet complete.
        lost = Run.objects.filter(job__in=alive, state=JobState.NODE_FAILED, end_s__gte=start_s, end_s__lt=end_s)
        lead += f" Besides, failed nodes ended {counted(runs, 'run')}." if (runs := lost.count()) else ""
    return chosen, lead, {"jobs": count, "share": ratio(count, in_all)}


def _listed(asked: Asked, jobs: QuerySet[Job], lead: str) -> Answer:
    query = asked.query
    figure = query.figure if query.figure in ("cards", "runtime", "wait") else "newest"
    if query.by and figure == "newest" and query.figure != "newest" and (query.order or not query.limit):
        raise Refused("Say what to rank the jobs by: cards, run time, wait, cost or idle time.")
    values: dict[str, Any] = {
        "newest": F("submit_s"),
        "cards": F("parts") / float(CARD),
        "runtime": Sum(Coalesce("runs__end_s", "runs__seen_until_s", Value(clock.now_s())) - F("runs__start_s")),
        "wait": Min("runs__start_s") - F("submit_s"),
    }
    is_bounded = query.above is not None or query.below is not None
    ordered = (
        jobs.annotate(value=values[figure])
        .exclude(value=None)
        .order_by("value" if query.order == "least" else "-value", "-pk")
    )
    groups = [
        Group(
            str(job),
            {
                figure: job.value,
                "about": f"{_owner(asked, job)}, {size_of(job)} on {job.cluster}, {job.get_state_display()}",
            },
            job.get_absolute_url(),
        )
        for job in (ordered if is_bounded else ordered[: query.limit or 10])
    ]
    columns = {key: COLUMNS[key] for key in (figure, "about")}
    if figure == "newest":
        return Answer(
            lines=[lead, *(["The latest:"] if groups else [])],
            table=table_of("job", groups, {"about": columns["about"]} | columns),
        )
    answer = ranked(asked, "job", groups, columns, figure, lead)
    if groups and not is_bounded:
        answer.lines[-1] = "The first of them:"
    return answer


def _job_url(key: int) -> str:
    return Job(pk=key).get_absolute_url()
