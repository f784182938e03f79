"""Which rules hold on this cluster. Every signed-in user reads these, so they name no job and no namespace."""

from collections.abc import Iterator, Sequence

from common.templatetags.figures import when
from engine.earmarks import named_models
from engine.tree import TreeNode
from scheduler_bridge.backends.base import MODELS_RULE, Enforcement, RuleStatus
from scheduler_bridge.backends.kubernetes.accounting import Gap
from scheduler_bridge.backends.kubernetes.kinds import Rule
from scheduler_bridge.backends.kubernetes.managers import MANAGERS
from scheduler_bridge.backends.kubernetes.planning.queues import adopted, flavor_models
from scheduler_bridge.backends.kubernetes.reading.survey import Site
from scheduler_bridge.backends.kubernetes.reading.whole import Details

YES, NO, THEIRS = Enforcement.ENFORCED, Enforcement.NOT_ENFORCED, Enforcement.SCHEDULER
GAPS_SHOWN = 3


def rules_of(details: Details, tree: Sequence[TreeNode]) -> list[RuleStatus]:
    rules = [*(_beside_manager(details.site) if details.site.manager else _with_gates(details))]
    if any(node.earmarks for node in tree):
        rules.append(_on_models(details.site, tree, next(rule for rule in rules if rule.rule == Rule.SPENT)))
    if details.site.manager and any(node.member_balances for node in tree):
        rules.append(
            RuleStatus(Rule.MEMBER_CAPS, NO, f"{MANAGERS[details.site.manager].title} has no quota for a user.")
        )
    if details.accounting.gaps:
        rules.append(RuleStatus(Rule.RECORD, THEIRS, describe_gaps(details.accounting.gaps[-GAPS_SHOWN:])))
    return rules


def _on_models(site: Site, tree: Sequence[TreeNode], spent: RuleStatus) -> RuleStatus:
    """It holds where spent budgets do, except beside a manager that cannot tell the models apart."""
    if not site.manager or spent.status == NO:
        return RuleStatus(MODELS_RULE, spent.status, spent.detail)
    if site.manager == "kai":
        return RuleStatus(MODELS_RULE, NO, "KAI has one quota for all models.")
    here = {model.casefold() for node in site.nodes.values() for model, _, _ in node.record.by_model}
    if lacking := sorted(here.intersection(named_models(tree)) - set(flavor_models(site, tree).values())):
        return RuleStatus(MODELS_RULE, NO, f"No flavor that gpufolio may list selects {' or '.join(lacking)} alone.")
    return RuleStatus(MODELS_RULE, YES, "A flavor's quota follows the budgets for its model. Kueue chooses the flavor.")


def describe_gaps(gaps: list[Gap]) -> str:
    spans = "; ".join(f"from {when(gap.from_s)} to {when(gap.to_s)}" for gap in gaps)
    text = f"The cluster had dropped its history {spans}. A pod that began and was deleted then was never charged."
    if vanished := sum(gap.vanished for gap in gaps):
        text += f" Running pods that vanished then are charged only until they were last seen: {vanished:,}."
    return text


def _with_gates(details: Details) -> Iterator[RuleStatus]:
    site = details.site
    lacks = [
        text
        for is_met, text in (
            (site.opted_in, "No namespace has opted in."),
            (site.has_webhook, "The webhook is not installed, so no pod is gated."),
            (site.has_watchdog, "The watchdog is not running, so no pod is gated."),
            (site.is_gating, "Pods are gated from the end of the first enforcing cycle."),
        )
        if not is_met
    ]
    runs = details.accounting.runs.values()
    outside = sum(not site.governs(details.pods_in(run)[0].namespace) for run in runs)
    past = sum(not run.was_released for run in runs) - outside
    order = [f"Runs outside the opted-in namespaces, which are only charged: {outside:,}."] if outside else []
    order += [f"Runs that began without a gate: {past:,}."] if past > 0 else []
    shielded = (
        f"Runs that cannot be evicted, as for a disruption budget, and so pay as funded: {len(details.shields):,}."
    )
    notes = {
        Rule.ORDER: " ".join(order),
        Rule.PROTECTION: "",
        Rule.PREEMPTION: shielded if details.shields else "",
        Rule.SPENT: "",
        Rule.RESERVATIONS: "",
        Rule.LANE: "An idle session is ended only where telemetry shows it.",
    }
    for rule, note in notes.items():
        yield RuleStatus(rule, NO, lacks[0]) if lacks else RuleStatus(rule, YES, note)
    yield (
        RuleStatus(Rule.HEALTH, YES)
        if site.has_webhook
        else RuleStatus(Rule.HEALTH, NO, "enforce.yaml is not applied.")
    )


def _beside_manager(site: Site) -> Iterator[RuleStatus]:
    title, count = MANAGERS[site.manager].title, adopted(site)
    is_kai = site.manager == "kai"
    kept = {
        Rule.ORDER: f"Weights and quotas follow the budgets in {count:,} of {len(site.queues):,} queues. "
        f"{title} orders jobs by its own record of use, which leaves out other clusters.",
        Rule.SPENT: "A spent project's queue keeps only the quota that its services need. It borrows idle cards, "
        "or under stop it admits nothing beyond that quota.",
    }
    if is_kai:
        kept[Rule.PROTECTION] = "Each queue has the default minimum runtime. KAI has none for a single job."
    for rule, text in kept.items():
        yield RuleStatus(rule, YES, text) if count else RuleStatus(rule, NO, f"No queue of {title}'s is adopted.")
    if not is_kai:
        yield RuleStatus(Rule.PROTECTION, THEIRS, "Kueue has no minimum runtime.")
    yield RuleStatus(
        Rule.PREEMPTION, THEIRS, f"{title} preempts by its own rules, and knows no funded or unfunded run."
    )
    yield RuleStatus(Rule.UNFUNDED, THEIRS, "Every run is charged in full.")
    for rule in (Rule.RESERVATIONS, Rule.LANE, Rule.HEALTH):
        yield RuleStatus(rule, THEIRS, f"gpufolio gates no pod and cordons no node beside {title}.")
