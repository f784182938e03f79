"""One job: its state, its end, its cost and how well it used its cards. The figures are those of its page."""

from collections.abc import Callable
from functools import partial, wraps

from assistant.answer import ITEM, Answer, job_link
from assistant.asked import Asked
from assistant.job_status import protection_of, why_stopped
from assistant.money import money
from assistant.topics.choosing import for_one_job, last_stopped, no_such_job, size_of
from budgets.charges import accrue
from budgets.models import Segment
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from common.templatetags.figures import amount, percent, span, when
from engine.units import HOUR_S
from scheduler_bridge.models import Job
from scheduler_bridge.records import JobState
from scheduler_bridge.state.starts import likely_end
from scheduler_bridge.web.job_report.advice import advice_on
from scheduler_bridge.web.job_report.report import JobReport


def _of_one_job(about: Callable[[Asked, Job], Answer]) -> Callable[[Asked], Answer]:
    @wraps(about)
    def answer(asked: Asked) -> Answer:
        found = for_one_job(asked, partial(about, asked))
        found.links = found.links or ([job_link(found.job)] if found.job else [])
        return found

    return answer


@_of_one_job
def status(asked: Asked, job: Job) -> Answer:
    runs, now_s = list(job.runs.order_by("start_s")), clock.now_s()
    waited_s = (runs[0].start_s if runs else now_s if job.state == JobState.WAITING else job.last_s) - job.submit_s
    ran_s = sum((run.end_s or run.seen_until_s or now_s) - run.start_s for run in runs)
    nodes = f" on {', '.join(runs[-1].node_names[:8])}" if runs and runs[-1].nodes else ""
    if job.state == JobState.RUNNING and runs:
        state = f"{job} is running{nodes}, since {when(runs[-1].start_s)}. {protection_of(job, runs[-1])}".strip()
    elif job.state == JobState.WAITING:
        place = f", number {job.place:,} in line" if job.place else ""
        state = f"{job} is waiting{place}. {job.reasons[0]['text'] if job.reasons else ''}".strip()
    else:
        state = (
            f"{job} has ended as {job.get_state_display()}, at {when(job.last_s)}.{f' It ran{nodes}.' if nodes else ''}"
        )
    project = f" in {asked.paths[job.project_id]}" if job.project_id in asked.paths else ""
    called = f' "{job.name[:60]}",' if job.name else ""
    facts = f"It is{called} {job.user or 'an unknown user'}'s{project}, for {size_of(job)} on {job.cluster}."
    times = f"It was submitted at {when(job.submit_s)}, " + (
        f"waited {span(waited_s)}, first started at {when(runs[0].start_s)}, and has run for {span(ran_s)}"
        + (
            f" in {len(runs)} runs, the latest for {span((runs[-1].end_s or now_s) - runs[-1].start_s)}."
            if len(runs) > 1
            else "."
        )
        if runs
        else f"has waited {span(waited_s)}, and has not started."
    )
    if runs and job.state == JobState.WAITING and runs[-1].end_s:
        times += f" It has waited again for {span(now_s - runs[-1].end_s)}."
    suggestions = (
        ["When will it start?", "What would help?"] if job.state == JobState.WAITING else ["What did it cost?"]
    )
    lines = [times.replace("It", str(job), 1), state, facts] if asked.query.figure else [state, facts, times]
    return Answer(
        lines=lines, figures={"state": job.state, "wait_s": waited_s, "runtime_s": ran_s}, suggestions=suggestions
    )


def stopped(asked: Asked) -> Answer:
    if asked.query.job:
        return for_one_job(asked, partial(why_stopped, asked.asker), states=())
    if not (asked.query.user or asked.query.project):
        raise Refused("Which job? Give me its id, or say whose it is.")
    if job := last_stopped(asked):
        return why_stopped(asked.asker, job)
    how = {"failed": "has failed", "timeout": "has timed out"}.get(
        asked.query.state, f"was {asked.query.state or 'stopped'}"
    )
    return no_such_job(asked, f"{how} {asked.when}" if asked.period else how)


@_of_one_job
def finish(asked: Asked, job: Job) -> Answer:
    run, limit = job.runs.order_by("-start_s").first(), f"Its time limit is {span(job.time_limit_s)}"
    if job.state == JobState.WAITING:
        rest = f"{limit}, counted from its start." if job.time_limit_s else "It has no time limit."
        return Answer(lines=[f"{job} is waiting, so its end is not known. {rest}"], suggestions=["When will it start?"])
    if job.state != JobState.RUNNING or run is None:
        ended_s = run.end_s if run and run.end_s and job.state == run.state else job.last_s
        return Answer(
            lines=[
                f"{job} ended at {when(ended_s)}, as {job.get_state_display()}.",
                *([f"{limit}."] if job.time_limit_s else []),
            ]
        )
    estimate, lines = likely_end(job), []
    if estimate and estimate.likely_s:
        lines.append(f"{job} will likely finish at {when(estimate.likely_s)}, going by the run times of jobs like it.")
    if job.time_limit_s:
        end_s = run.start_s + run.suspended_s + job.time_limit_s
        lines.append(f"{job} ends by {when(end_s)} at the latest, in {span(end_s - clock.now_s())}. {limit}.")
    else:
        lines.append(f"{job} has no time limit, so its end is not {'certain' if lines else 'known'}.")
    return Answer(lines=[*lines, f"It has been running since {when(run.start_s)}."])


@_of_one_job
def cost(asked: Asked, job: Job) -> Answer:
    accrue()
    totals, rates = JobReport(job).totals, RateCard()
    funded = Segment.objects.filter(run_id__in=job.runs.values("pk"), funded=True)
    charged = sum(rates.gpu_ms(*row) for row in funded.values_list("cluster", "model_id", "parts", "start_s", "end_s"))
    figures = {"cost": totals.cost, "card_hours": totals.card_hours, "gpu_hours": charged / (1000 * HOUR_S)}
    if not totals.card_hours:
        return Answer(
            lines=[f"{job} has held no cards, so it has cost nothing. It asked for {size_of(job)}."], figures=figures
        )
    price = "has no price in money" if totals.cost is None else f"cost {money(totals.cost)}"
    lead = (
        f"{job} {price}{' so far' if job.state in (JobState.RUNNING, JobState.WAITING) else ''}. It held "
        f"{size_of(job)} "
        f"for {amount(totals.card_hours)} card-hours, and its budget was charged {amount(figures['gpu_hours'])} "
        "GPU-hours."
    )
    return Answer(lines=[lead], figures=figures, suggestions=["How well did it use its cards?"])


@_of_one_job
def efficiency(asked: Asked, job: Job) -> Answer:
    report = JobReport(job)
    totals = report.totals
    if totals.utilization is None:
        why = "none of its time was measured" if totals.card_hours else "it has held none"
        return Answer(lines=[f"How well job {job.job_id} used its cards is unknown: {why}."])
    worth = f", worth {money(totals.idle_cost)}" if totals.idle_cost else ""
    lines = [
        f"{job} had a utilization of {percent(totals.utilization)}. Of its {amount(totals.card_hours)} card-hours, "
        f"{amount(totals.idle_card_hours)} were idle{worth}, and {percent(totals.coverage)} were measured.",
        "Its memory was not measured."
        if report.peak_gib is None
        else f"Its peak memory was {amount(report.peak_gib)} GiB a card.",
        *(f"{ITEM}{advice.finding} {advice.remedy}" for advice in advice_on(report)),
    ]
    return Answer(
        lines=lines, figures={"utilization": totals.utilization, **totals._asdict(), "peak_gib": report.peak_gib}
    )
