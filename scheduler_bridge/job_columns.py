"""Job records by column, as a long history passes from its file to the database faster in that form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import compress
from operator import attrgetter
from typing import Any

from scheduler_bridge.records import JobRecord

_DEFAULTS = {field.name: field.default for field in fields(JobRecord)}


@dataclass(slots=True)
class JobColumns:
    stated: dict[str, list[Any]]  # By field of `JobRecord`. A field that is left out has its default.

    @classmethod
    def of(cls, records: Sequence[JobRecord]) -> "JobColumns":
        return cls({name: list(map(attrgetter(name), records)) for name in _DEFAULTS})

    def __len__(self) -> int:
        return len(self.stated["job_id"])

    def __getitem__(self, name: str) -> list[Any]:
        return self.stated[name] if name in self.stated else [_DEFAULTS[name]] * len(self)

    def each(self, *names: str) -> Iterator[tuple[Any, ...]]:
        return zip(*(self[name] for name in names), strict=True)

    def record(self, place: int) -> JobRecord:
        return JobRecord(**{name: values[place] for name, values in self.stated.items()})

    def records(self) -> Iterator[JobRecord]:
        return map(self.record, range(len(self)))

    def where(self, wanted: Sequence[object]) -> "JobColumns":
        if all(wanted):
            return self
        return JobColumns({name: list(compress(values, wanted)) for name, values in self.stated.items()})

    def replace(self, changes: Mapping[int, Sequence[JobRecord]]) -> None:
        """Put any number of records in the place of each of some."""
        last_first = sorted(changes.items(), reverse=True)
        for name, values in self.stated.items():
            read = attrgetter(name)
            for place, records in last_first:
                values[place : place + 1] = map(read, records)


def joined(blocks: Iterable[JobColumns], size: int) -> Iterator[JobColumns]:
    """Blocks that state the same fields, regrouped into ones of `size` records."""
    gathered: dict[str, list[Any]] = {}
    for block in blocks:
        for name, values in block.stated.items():
            gathered.setdefault(name, []).extend(values)
        while len(gathered["job_id"]) >= size:
            full = JobColumns({name: values[:size] for name, values in gathered.items()})
            gathered = {name: values[size:] for name, values in gathered.items()}
            yield full
    if gathered.get("job_id"):
        yield JobColumns(gathered)
