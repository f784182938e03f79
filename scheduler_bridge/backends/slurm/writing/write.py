"""What every kind of write has in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Protocol

from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.facts import Association, SlurmJob, SlurmNode, SlurmReservation
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.reading.command_reader import CommandReader

SACCTMGR = ("sacctmgr", "--immediate")


class View(Protocol):
    """A `Site`, or a `FreshView`."""

    @property
    def jobs(self) -> Mapping[str, SlurmJob]: ...
    @property
    def nodes(self) -> Sequence[SlurmNode]: ...
    @property
    def associations(self) -> Sequence[Association]: ...
    @property
    def qoses(self) -> Mapping[str, Mapping[str, str]]: ...
    @property
    def reservations(self) -> Mapping[str, SlurmReservation]: ...


class FreshView:
    """Reads each part of the cluster once, and only if it is asked for."""

    def __init__(self, connection: Connection, families: Collection[str]) -> None:
        self.reader, self._cluster, self._families = CommandReader(connection), connection.slurm_cluster, families

    @cached_property
    def jobs(self) -> dict[str, SlurmJob]:
        return {job.id: job for job in self.reader.queue(self._families)}

    @cached_property
    def nodes(self) -> list[SlurmNode]:
        return self.reader.nodes()

    @cached_property
    def associations(self) -> list[Association]:
        return self.reader.associations(self._cluster)

    @cached_property
    def qoses(self) -> dict[str, dict[str, str]]:
        return self.reader.qoses()

    @cached_property
    def reservations(self) -> dict[str, SlurmReservation]:
        return self.reader.reservations()


class Declined(Exception):
    """The write is no longer right, or never was safe."""


class Write(ABC):
    def __init__(self, change: Change, notes: Notes, connection: Connection) -> None:
        self.change, self.data, self.notes, self.connection = change, change.data, notes, connection

    @abstractmethod
    def shows(self, view: View) -> bool: ...

    @abstractmethod
    def prepare(self, view: FreshView) -> Sequence[str]:
        """Note what must be put back, and return the command. Raises Declined."""

    def accepted(self) -> None:  # noqa: B027  Most writes have nothing to note.
        """Slurm took the command."""

    def confirmed(self) -> None:  # noqa: B027
        """Reading back showed the change."""

    def is_moot(self, view: View) -> bool:
        return False


def include(names: list[str], name: str) -> None:
    if name not in names:
        names.append(name)


def discard(names: list[str], name: str) -> None:
    if name in names:
        names.remove(name)
