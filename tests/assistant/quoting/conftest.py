from datetime import date
from decimal import Decimal

import pytest

from budgets.pricing import set_rate
from tests.api.conftest import api
from tests.builders import load_nodes

__all__ = ["api"]


def rate(model, weight, price, since="2026-01-01", cluster=""):
    values = {"weight": Decimal(weight), "price": Decimal(price), "since": date.fromisoformat(since)}
    set_rate(actor=None, model=model, cluster=cluster, **values)


@pytest.fixture
def priced(lab):
    """`main` has 16 H100s and 8 A100s, and `annex` 8 H100s at a rate of its own."""
    load_nodes("n1,8,H100", "n2,8,H100", "n3,8,A100")
    load_nodes("x1,8,H100", cluster="annex")
    rate("H100", "2", "3.50")
    rate("A100", "1", "1.25")
    rate("H100", "1.5", "2", cluster="annex")
    return lab
