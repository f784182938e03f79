"""Puts the parts of a plan in order, the most urgent first, and says which rules they enforce."""

from collections.abc import Iterator
from dataclasses import replace

from engine.actions import Cordon, SetFunding, Uncordon
from engine.policy import PolicyName
from scheduler_bridge.backends.base import MODELS_RULE, Change, Enforcement, Plan, RuleStatus
from scheduler_bridge.backends.slurm.kinds import HEADROOM, Rule
from scheduler_bridge.backends.slurm.planning.accounts import account_changes
from scheduler_bridge.backends.slurm.planning.admission import admitting_changes, barring_changes, standing_promises
from scheduler_bridge.backends.slurm.planning.bounds import kept_to_pilot
from scheduler_bridge.backends.slurm.planning.comments import comment_changes
from scheduler_bridge.backends.slurm.planning.context import Context, machines
from scheduler_bridge.backends.slurm.planning.funding import funding_changes
from scheduler_bridge.backends.slurm.planning.gate import Gate
from scheduler_bridge.backends.slurm.planning.headroom import headroom_changes
from scheduler_bridge.backends.slurm.planning.order import order_changes
from scheduler_bridge.backends.slurm.planning.pace import within_pace
from scheduler_bridge.backends.slurm.planning.qoses import qos_changes
from scheduler_bridge.backends.slurm.planning.repacks import repack_changes
from scheduler_bridge.backends.slurm.planning.stops import due_changes, stop_changes
from scheduler_bridge.backends.slurm.planning.weights import NOT_ASKED, weight_changes
from scheduler_bridge.backends.slurm.requirements import findings
from scheduler_bridge.backends.wording import change_for

NO_COMMANDS = "It is connected through slurmrestd alone, which cannot requeue. Connect it with Slurm's commands too."
MODELS = (
    "A job is kept off the models that its project would not pay for. Among the others Slurm chooses, "
    "and order and preemption restore the shares."
)


def plan_changes(context: Context, gate: Gate) -> Plan:
    if not context.connection.commands:
        return Plan([], [RuleStatus(rule, Enforcement.NOT_ENFORCED, NO_COMMANDS) for rule in Rule])
    unmet = [finding for finding in findings(context.site, context.connection) if not finding.is_met]
    context.faults |= {Rule(rule): f"{each.why} See the doctor." for each in unmet for rule in each.rules}
    can_order = not any(Rule.ORDER in finding.rules for finding in unmet if finding.place)
    admitted = gate.admissions
    barring = list(barring_changes(context, gate))
    leaving = [each for each in barring if each.rule == Rule.RESERVATIONS]
    excluding = [each for each in barring if each.rule != Rule.RESERVATIONS]
    has_open_nodes = context.scope.is_pilot or context.steered_nodes - gate.nodes
    order = order_changes(context, {*admitted, *gate.kept_for}) if can_order and has_open_nodes else ()
    changes = [
        # Before any run is stopped, or Slurm would give its cards to the first job that fits.
        *gate.changes(),
        *leaving,
        *admitting_changes(context, gate),
        *due_changes(context),
        *(() if gate.is_in_the_way_of_repack else repack_changes(context)),
        *stop_changes(context, gate.dropped_claims),
        *_health_changes(context),
        *qos_changes(context),
        *_run_funding_changes(context),
        *funding_changes(context, admitted),
        *account_changes(context),
        *headroom_changes(context),
    ]
    comments = comment_changes(context, {*admitted, *(each.job_id for each in barring)})
    changes += within_pace(context, [*kept_to_pilot(context, order), *excluding, *comments], len(changes))
    changes += weight_changes(context)
    changes = kept_to_pilot(context, changes)
    if context.decision.over_cordon_cap:
        context.faults[Rule.HEALTH] = "The cap on cordons leaves sick nodes open."
    may_write = context.site.is_admin or context.cluster.mode != context.cluster.Mode.ENFORCE
    rules = list(_rules(context))
    return Plan(changes, rules, standing_promises(context, gate)) if may_write else Plan([], rules)


def _run_funding_changes(context: Context) -> Iterator[Change]:
    for action in context.decision.actions:
        if isinstance(action, SetFunding) and (job := context.site.jobs.get(action.job_id)) and job.runs:
            change = change_for(action)
            yield replace(change, rule=Rule.SPENT, data={**change.data, "start_s": job.start_s})


def _health_changes(context: Context) -> Iterator[Change]:
    drained = {node.name for node in context.site.nodes if "DRAIN" in node.states}
    by_machine = {
        name: replace(action, node_id=name)
        for action in context.decision.actions
        if isinstance(action, Cordon | Uncordon)
        for name in machines([action.node_id])
    }
    for name, action in by_machine.items():
        # Draining a node that an admin drained would replace their reason, and later lift their drain.
        if isinstance(action, Uncordon) or name not in drained:
            yield replace(change_for(action), rule=Rule.HEALTH)


def _rules(context: Context) -> Iterator[RuleStatus]:
    for rule in Rule:
        if rule == Rule.PLACEMENT and not context.connection.node_weights:
            yield RuleStatus(rule, Enforcement.SCHEDULER, NOT_ASKED)
        elif rule in context.faults:
            yield RuleStatus(rule, Enforcement.NOT_ENFORCED, context.faults[rule])
        elif rule in context.left_to_slurm:
            yield RuleStatus(rule, Enforcement.SCHEDULER, context.left_to_slurm[rule])
        else:
            yield RuleStatus(rule, Enforcement.ENFORCED, context.remarks.get(rule, ""))
    if any(node.earmarks for node in context.snapshot.tree):
        lacking = next((context.faults[rule] for rule in (Rule.SPENT, Rule.ORDER) if rule in context.faults), "")
        yield RuleStatus(MODELS_RULE, Enforcement.NOT_ENFORCED if lacking else Enforcement.ENFORCED, lacking or MODELS)
    if context.policy.name == PolicyName.PLANNER:
        yield RuleStatus(HEADROOM, Enforcement.ENFORCED, "As reservations of whole nodes.")
