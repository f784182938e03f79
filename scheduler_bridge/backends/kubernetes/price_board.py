"""The price list as the webhook gets it: in an annotation of the bridge's lease, which no tenant can read."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

from budgets.rates import RateStep
from scheduler_bridge.backends.kubernetes.reading.survey import Site
from scheduler_bridge.state.price_list import Payer, PriceList

MOST_CHARS = 200_000  # An object's annotations may have 256 KiB in all.


class Unit(NamedTuple):
    """What one of a resource is on some nodes."""

    resource: str
    model: str
    pool: str
    parts: int


@dataclass(frozen=True, slots=True)
class PriceBoard:
    prices: PriceList
    units: list[Unit]
    accounts: dict[str, list[str]]  # By namespace, the others that its pods may choose.

    @classmethod
    def of(cls, prices: PriceList, site: Site) -> Self:
        units = {
            Unit(resource, node.record.model.casefold(), "".join(node.record.partitions), node.unit_parts(resource))
            for node in site.nodes.values()
            for resource in node.offers
        }
        used = {account for name in site.opted_in for account in site.namespaces[name]}
        payers = {account: payer for account, payer in prices.payers.items() if account in used}
        accounts = {name: sorted(others) for name in site.opted_in if (others := site.namespaces[name] - {name})}
        return cls(replace(prices, payers=payers, is_enforced=not site.manager), sorted(units), accounts)

    def encoded(self) -> str:
        """Where the balances are too many to fit, it gives the rates alone."""
        text = base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode())).decode()
        if len(text) <= MOST_CHARS or not (self.prices.payers or self.accounts):
            return text
        return PriceBoard(replace(self.prices, payers={}, balances_until_s=0), self.units, {}).encoded()

    @classmethod
    def decoded(cls, text: str) -> Self | None:
        """None if it is missing, damaged or of another release."""
        try:
            board = json.loads(zlib.decompress(base64.b64decode(text)))
            prices = board["prices"]
            prices["rates"] = {model: list(map(RateStep._make, steps)) for model, steps in prices["rates"].items()}
            prices["payers"] = {account: Payer(**payer) for account, payer in prices["payers"].items()}
            return cls(PriceList(**prices), list(map(Unit._make, board["units"])), board["accounts"])
        except (ValueError, LookupError, TypeError, AttributeError, zlib.error):
            return None
