"""A scenario from three files, with no database."""

from dataclasses import replace

from budgets.imports.rows import read_budgets
from budgets.periods import quarters_between
from common.errors import Refused
from common.templatetags.figures import when
from engine.simulation.scenario import Scenario, ServingCurve
from engine.units import DAY_S
from importing.node_rows import read_nodes
from replays.inputs.funding import NO_PROJECT, Funding
from replays.inputs.hardware import ReplayNodes
from replays.inputs.scenarios import build_scenario
from replays.inputs.serving_curve import read_curve
from replays.inputs.trace import Trace
from replays.inputs.whole_jobs import whole_jobs
from tabular import Source
from tabular.faults import counted

MAX_YEARS = 10  # More is a mistyped year, which would take hours to find out.


def read_scenario(
    *, jobs: Source, nodes: Source, budgets: Source, until_s: int, checkpoint_percent: int
) -> tuple[Scenario, Trace]:
    """Warnings go to the source that they concern."""
    from importing.job_rows import read_jobs  # It loads pandas, which takes half a second.

    hardware = ReplayNodes({"": read_nodes(nodes)})
    if not hardware.nodes:
        raise Refused(f"{nodes.name}: every node is down. Set the state of those to replay on to up.")
    trace = Trace(hardware, until_s)
    for record in whole_jobs(read_jobs(jobs, replay=True), until_s, jobs):
        trace.add(record)
    reasons = [f"{counted(count, 'job')} {why.reason}" for why, count in trace.left_out.items()]
    if not trace.jobs:
        why_not = "; ".join(reasons) or "it holds no GPU jobs"
        raise Refused(f"{jobs.name}: no job is left to replay: {why_not}. Check --until and the files.")
    for reason in reasons:
        jobs.warn(f"left out: {reason}.")
    if trace.unstarted:
        jobs.warn(trace.note_on_unstarted)
    first_s = min(traced.job.submit_s for traced in trace.jobs)
    if until_s - first_s > MAX_YEARS * 366 * DAY_S:
        raise Refused(f"--until is more than {MAX_YEARS} years after the first job, of {when(first_s)}. Check both.")
    funding, quarters = Funding(), quarters_between(first_s, until_s)
    funding.add_rows(read_budgets(budgets, quarters), budgets.name)
    scenario = build_scenario(trace, funding, checkpoint_percent)
    named = {model for grant in scenario.grants for model in grant.models}
    if absent := sorted(named - {node.model_key for node in scenario.nodes}):
        budgets.warn(f"no node has the model {' or '.join(absent)}, so the time for it cannot be spent.")
    if unfunded := [str(q) for q in quarters if not any(q.start_s <= g.starts_at_s < q.end_s for g in scenario.grants)]:
        budgets.warn(f"has no budget for {', '.join(unfunded)}, so jobs run unfunded then.")
    if unassigned := sum(traced.job.project_id == NO_PROJECT for traced in scenario.jobs):
        budgets.warn(f"no project has the account of {counted(unassigned, 'job')}. Such jobs run unfunded.")
    return scenario, trace


def with_serving(scenario: Scenario, source: Source, peak: int | None, *, forecast: bool) -> Scenario:
    steps = read_curve(source)
    first_s, cards = min(traced.job.submit_s for traced in scenario.jobs), sum(node.cards for node in scenario.nodes)
    if steps[0][0] >= scenario.until_s:
        raise Refused(f"{source.name} begins at {when(steps[0][0])}, after --until. Check both.")
    if steps[-1][0] < first_s - DAY_S:
        source.warn(f"ends at {when(steps[-1][0])}, before the first job. Its last value holds from then on.")
    if (most := max(needed for time_s, needed in steps if time_s < scenario.until_s)) > cards:
        source.warn(f"asks for {most:,} GPUs, and the nodes have {cards:,}. The rest counts as shortfall.")
    if forecast and peak is None and steps[0][0] > first_s - DAY_S:
        source.warn(
            "has less than a day before the first job, so look-ahead scheduling protects no run until it has seen one. "
            "Add earlier rows, or give --serving-peak."
        )
    return replace(scenario, serving=ServingCurve(steps=steps, peak=peak))
