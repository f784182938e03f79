"""Label selectors, node affinity and tolerations, as Kubernetes matches them."""

from collections.abc import Mapping, Sequence

from scheduler_bridge.backends.kubernetes.names import Json


def selects(selector: Json | None, labels: Mapping[str, str]) -> bool:
    """No selector matches nothing, and an empty one everything."""
    if selector is None:
        return False
    exact = (selector.get("matchLabels") or {}).items() <= labels.items()
    return exact and all(_holds(each, labels) for each in selector.get("matchExpressions") or ())


def meets_terms(terms: Sequence[Json], name: str, labels: Mapping[str, str]) -> bool:
    return not terms or any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(_holds(each, labels) for each in term.get("matchExpressions") or ())
        and all(_holds(each, {"metadata.name": name}) for each in term.get("matchFields") or ())
        for term in terms
    )


def tolerates(tolerations: Sequence[Json], taint: Json) -> bool:
    return any(
        each.get("effect", "") in ("", taint["effect"])
        and each.get("key", "") in ("", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in tolerations
    )


def _holds(requirement: Json, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values") or []
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator:
            try:
                difference = int(value or "") - int(values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if operator == "Gt" else difference < 0
    return False
