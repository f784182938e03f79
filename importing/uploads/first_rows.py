"""A file's first rows as they were understood, so that a wrong zone or decimal mark shows before the import."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from budgets.imports.importer import rows_for
from budgets.imports.members import NONE, read_members
from budgets.imports.rates import read_rates
from budgets.quarters import Quarter
from common.templatetags.figures import cards, when
from engine.units import HOUR_S
from importing.node_rows import read_nodes
from tabular import Source

SHOWN = 10


def first_rows(kind: str, source: Source, quarter: Quarter | None = None) -> list[list[str]]:
    """The first row is the header."""
    readers: dict[str, Callable[[Source], Iterator[list[str]]]] = {
        "budgets": partial(_budgets, quarter=quarter),
        "rates": _rates,
        "members": _members,
        "nodes": _nodes,
        "jobs": _jobs,
    }
    return list(islice(readers[kind](source), SHOWN + 1))


def _budgets(source: Source, quarter: Quarter | None) -> Iterator[list[str]]:
    rows = rows_for(source, quarter)
    has_limits = not all(row.is_ordinary for row in rows)
    yield ["Project", "Accounts", "Period", *["Award", "Models"] * has_limits, "GPU-hours"]
    for row in rows:
        exact = f"{row.gpu_seconds / HOUR_S:,.3f}".rstrip("0").rstrip(".")
        yield [
            "/".join(row.path),
            ", ".join(row.accounts),
            row.period,
            *[row.award, ", ".join(row.model_keys)] * has_limits,
            exact,
        ]


def _rates(source: Source) -> Iterator[list[str]]:
    yield ["Model", "Cluster", "From", "Price", "Weight"]
    for rate in read_rates(source):
        price = "" if rate.price is None else f"{rate.price.normalize():,f}"
        yield [
            rate.model,
            rate.cluster or "all",
            str(rate.since or "first usage"),
            price,
            f"{rate.weight.normalize():,f}",
        ]


def _members(source: Source) -> Iterator[list[str]]:
    yield ["Project or portfolio", "Person", "Role", "Cap, in percent", "Card cap"]
    for row in read_members(source):
        cells = [row.values.get(name, "") for name in ("role", "cap_percent", "max_cards")]
        yield [row.path, row.user, *(NONE if cell is None else str(cell) for cell in cells)]


def _nodes(source: Source) -> Iterator[list[str]]:
    yield ["Node", "Model", "Slices", "Domain", "State", "Whole cards"]
    for node in read_nodes(source):
        for model, gpus, sliced in node.by_model:
            slices = ", ".join(f"{count} × {profile}" for profile, count in sliced.items())
            yield [node.name, model or "not named", slices, node.domain, node.state, str(gpus)]


def _jobs(source: Source) -> Iterator[list[str]]:
    from importing.job_rows import read_jobs  # It loads pandas, which takes half a second.

    yield ["Job", "Account", "User", "State", "Start", "End", "Model", "Cards"]
    for job in read_jobs(source):
        times = ["" if at_s is None else when(at_s) for at_s in (job.start_s, job.end_s)]
        models = ", ".join(holding.model for holding in job.holdings if holding.model)
        parts, shards = sum(h.parts for h in job.holdings), sum(h.shards for h in job.holdings)
        size = f"{shards} shards" if shards and not parts else cards(parts)
        yield [job.job_id, job.account, job.user, job.state.replace("_", " "), *times, models, size]
