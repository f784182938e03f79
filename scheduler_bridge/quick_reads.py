"""Reads of thousands of nodes, runs or jobs, in a fraction of the time that the ORM takes to build them one by one."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import JSONField, QuerySet, TextField
from django.db.models.functions import Cast

from budgets.models import GpuModel
from scheduler_bridge.models import Node

OWN = ("id", "name", "domain")
SHARED = [field for field in Node._meta.fields if field.attname not in OWN]


def with_documents(rows: QuerySet[Any], documents: Sequence[str], *columns: Any) -> Iterator[tuple[Any, ...]]:
    """As `values_list(*documents, *columns)`. Each JSON column is parsed in one go."""
    found = list(zip(*rows.values_list(*(Cast(name, TextField()) for name in documents), *columns), strict=True))
    parsed = [json.loads(f"[{','.join(text or 'null' for text in texts)}]") for texts in found[: len(documents)]]
    return zip(*parsed, *found[len(documents) :], strict=True)


def present_nodes(nodes: QuerySet[Node]) -> Iterator[Node]:
    """With their models, and only to be read: nodes that are alike share their values."""
    models, kinds = GpuModel.objects.in_bulk(), dict[tuple[Any, ...], Node]()
    shared = [Cast(f.attname, TextField()) if isinstance(f, JSONField) else f.attname for f in SHARED]
    for row in nodes.exclude(state=Node.State.REMOVED).values_list(*OWN, *shared):
        if (kind := kinds.get(key := row[len(OWN) :])) is None:
            values = {
                f.attname: json.loads(v) if isinstance(f, JSONField) else v for f, v in zip(SHARED, key, strict=True)
            }
            kind = kinds[key] = Node(**values)
            kind.model = models.get(kind.model_id) or kind.model
        node = Node.__new__(Node)
        vars(node).update(vars(kind), id=row[0], name=row[1], domain=row[2])
        yield node
