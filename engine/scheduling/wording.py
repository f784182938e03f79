"""Reasons as sentences with their figures. The engine knows no time zone, so times stay among the facts."""

from engine.scheduling.facts import Ahead, Facts


def unfit(facts: Facts) -> str:
    if facts["model"] and not (facts["suitable_cards"] or facts["cards_of_model"]):
        return f"It asks for {facts['model']}, and the cluster has none."
    if not facts["suitable_cards"]:
        kind = facts["model"] or "card"
        return f"The cluster has no {kind} on a node with the partition, CPUs and memory that it asks for."
    if facts["suitable_cards"] < facts["cards"]:
        return f"It asks for {_cards(facts, 'cards')}, and the cluster has only {facts['suitable_cards']:,}."
    return (
        f"Its {_cards(facts, 'cards')} cannot be laid out as it asks, even on an empty cluster: "
        f"the largest node has {facts['largest_node']}, and the largest domain {facts['largest_domain']:,}."
    )


def sick(facts: Facts) -> str:
    return (
        f"{_cards(facts, 'sick_cards')} {_are(facts['sick_cards'])} degraded, drained or down, and it would fit but "
        f"for that: it needs {facts['cards']:,}, with {facts['free_cards']:,} free."
    )


def split_domains(facts: Facts) -> str:
    return (
        f"{_free(facts)}, but no rack or switch domain has more than {facts['most_in_one_domain']:,}, and it "
        f"needs {facts['cards']:,} in one."
    )


def scattered(facts: Facts) -> str:
    if facts["most_on_one_node"] < facts["cards_per_node"]:
        why = f"no node has more than {facts['most_on_one_node']}, and it needs {facts['cards_per_node']} on one"
    elif facts["roomy_nodes"] < facts["nodes"]:
        why = f"it needs {facts['nodes']} nodes with {facts['cards_per_node']} free, and only "
        why += f"{facts['roomy_nodes']} can give that"
    else:
        why = "they lie in the wrong shapes or partitions, or on nodes that lack the CPUs or memory"
    return f"{_free(facts)}, but {why}."


def behind_the_head(facts: Facts, jobs_ahead: int) -> str:
    return f"{_free(facts)} and it fits, but it may not pass the {_counted(jobs_ahead, 'job')} ahead of it in line."


def kept(facts: Facts, *, by_plan: bool) -> str:
    if facts["reserved_from_s"]:
        return f"{_free(facts)}, but the nodes are reserved for a job ahead of it."
    if by_plan:
        return f"{_free(facts)}, but they are kept for serving, for a reservation or for the fast lane."
    return f"{_free(facts)}, but they are kept for the fast lane, where only debug jobs and sessions are protected."


def too_few(facts: Facts) -> str:
    free = facts["free_cards"]
    return f"It needs {_cards(facts, 'cards')}, and {f'{free:,} {_are(free)}' if free else 'none is'} free."


def holders(facts: Facts, *, protects: bool) -> str:
    """Who holds the cards that no claim can take."""
    healthy, parts = facts["healthy_cards"], []
    if healthy < facts["cards"]:
        return f"Only {healthy:,} {_are(healthy)} in service."
    if protects and facts["protected_cards"]:
        parts.append(f"Protected runs hold {facts['protected_cards']:,} of the {healthy:,}.")
    if not protects and (running := healthy - facts["free_cards"] - facts["promised_cards"]):
        parts.append(f"Running jobs hold {running:,} of the {healthy:,}.")
    if promised := facts["promised_cards"]:
        parts.append(f"Jobs that are about to start have been promised {promised:,}.")
    return " ".join(parts)


def standing(percent_of_share: int) -> str:
    if percent_of_share >= 300:
        return f"Its project holds {percent_of_share / 100:,.0f} times its share of the cluster."
    if percent_of_share > 100:
        return f"Its project is {percent_of_share - 100:,}% over its share of the cluster."
    return f"Its project holds {percent_of_share}% of its share of the cluster."


def rivals(ahead: Ahead) -> str:
    _, count, own = ahead
    if not count:
        return "No job ahead of it wants these cards."
    if count == 1:
        return f"One job of {'its own' if own else 'another'} project is ahead of it for these cards."
    whose = "all" if own == count else f"{own:,}" if own else "none"
    return f"{count:,} jobs are ahead of it for these cards, {whose} of its own project."


def _free(facts: Facts) -> str:
    return f"{_cards(facts, 'free_cards')} {_are(facts['free_cards'])} free"


def _cards(facts: Facts, name: str) -> str:
    noun = facts["model"] if facts["model"] and " or " not in facts["model"] else "suitable card"
    return _counted(facts[name], f"{noun} card" if noun.casefold().endswith("s") else noun)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
