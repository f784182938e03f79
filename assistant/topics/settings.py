"""What each cluster's own settings say, so that no answer gives a default for a value that was changed."""

from collections import defaultdict

from assistant.answer import ITEM, Answer, Link
from assistant.asked import Asked
from common.errors import Refused
from common.templatetags.figures import percent, span
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.policy import DEFAULTS, policy_of
from scheduler_bridge.telemetry.idle import options_of
from tabular.faults import counted

LINKED = 4
ANY_MODE = ("mode", "policy", "idle")


def setting(asked: Asked) -> Answer:
    name, clusters = asked.query.text, defaultdict(list)
    for cluster in asked.clusters:
        is_moot = name not in ANY_MODE and cluster.mode != Cluster.Mode.ENFORCE
        clusters[
            _text(cluster, name) + (f" That holds once it enforces; it is in {cluster.mode} mode." if is_moot else "")
        ].append(cluster.name)
    if not clusters:
        raise Refused("No cluster is known yet.")
    lines = [f"{ITEM if len(clusters) > 1 else ''}On {', '.join(names)}, {text}" for text, names in clusters.items()]
    return Answer(lines=lines, links=[Link(str(c), c.get_absolute_url()) for c in asked.clusters[:LINKED]])


def _text(cluster: Cluster, name: str) -> str:
    policy = policy_of(cluster)
    if name in DEFAULTS:
        value = getattr(policy, name)
        return f"{name} is {value}{f' ({span(value)})' if name.endswith('_s') else ''}."
    if name == "idle":
        options = options_of(cluster)
        reclaim = (
            f"The cards are reclaimed {span(options.reclaim_after_warning_s)} after that"
            if options.reclaim
            else "Reclaiming is off"
        )
        return (
            f"a card is idle below {percent(options.idle_below)} activity, and its owner is warned after "
            f"{span(options.warn_after_s)}. {reclaim}."
        )
    texts = {
        "mode": f"the mode is {cluster.mode}{', and it is paused' if cluster.paused else ''}.",
        "policy": f"the policy is {policy.name}, with {policy.placement} placement, in {cluster.mode} mode. "
        + (f"Its scheduler is {cluster.backend}." if cluster.backend else "Its records come from files."),
        "protection": f"a funded job is protected for {span(policy.default_min_runtime_s)} by default, and may "
        "declare up to "
        f"{span(policy.max_min_runtime_s)}. An unfunded job can be preempted at any time.",
        "grace": f"a job that is preempted gets {span(policy.grace_s)} from the signal to its end, or "
        f"{span(policy.lane_grace_s)} "
        "if it gives way to the fast lane.",
        "debug": f"a debug job may take {counted(policy.debug_max_cards, 'card')} for {span(policy.debug_max_s)}.",
        "interactive": f"an interactive session may take {counted(policy.interactive_max_cards, 'card')} for "
        f"{span(policy.interactive_max_s)}, and is ended after {span(policy.interactive_idle_s)} idle.",
    }
    if name not in texts:
        raise Refused(
            f'There is no setting "{name[:60]}". Ask for one of: idle, {", ".join(texts)}, or a name from the contract.'
        )
    return texts[name]
