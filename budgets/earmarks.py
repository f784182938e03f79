"""From the names of GPU models, as people give them, to earmarks and amounts."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from budgets.models import Earmark, GpuModel
from budgets.models.hardware import UNKNOWN_MODEL, WEIGHT_ONE
from budgets.rates import RateCard
from budgets.supply import pools
from common.errors import Refused


def known_models() -> list[GpuModel]:
    return list(GpuModel.objects.exclude(key=UNKNOWN_MODEL))


def keys_of(names: Iterable[str]) -> list[str]:
    """A slip of the pen would make time that no card can spend, so each model must be known, if any is."""
    if not (names := [name.strip() for name in names]):
        return []
    known = {model.key: model.name for model in known_models()}
    for name in names:
        if (known and name.casefold() not in known) or not (0 < len(name) <= 200 and name.isprintable()) or "," in name:
            advice = f"Choose from {', '.join(known.values()) or 'its own'}, or first import its nodes or set its rate."
            raise Refused(f'"{name[:60]}" is not a GPU model of this site. {advice}', field="models")
    return sorted({name.casefold() for name in names})


def earmark_for(names: Iterable[str]) -> Earmark | None:
    return Earmark.of(keys_of(names))


def weight_of(names: Iterable[str], day: date) -> Decimal:
    """The GPU-hours in a card-hour of these models on that day, if all their cards agree."""
    rates, cards = RateCard(), pools()
    weights = {
        rates.on(day, cluster, model.pk).weight_milli
        for model in GpuModel.objects.filter(key__in=keys_of(names))
        for cluster in {pool.cluster for pool in cards if pool.model == model} or {""}
    }
    if len(weights) != 1:
        cause = "These cards differ in weight" if weights else "Card-hours need a model that the site knows"
        raise Refused(f"{cause}, so give the amount in GPU-hours.", field="gpu_hours")
    return Decimal(weights.pop()) / WEIGHT_ONE
