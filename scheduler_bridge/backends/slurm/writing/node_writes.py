"""Drains sick nodes, and sets weights. The reason marks a drain as gpufolio's, and no other is ever lifted."""

from collections.abc import Sequence

from scheduler_bridge.backends.slurm.programs import plain
from scheduler_bridge.backends.slurm.reading.node_records import MARK, is_cordoned
from scheduler_bridge.backends.slurm.writing.write import Declined, FreshView, View, Write


class Drain(Write):
    def shows(self, view: View) -> bool:
        return any(node.name == self.data["node_id"] and is_cordoned(node) for node in view.nodes)

    def prepare(self, view: FreshView) -> Sequence[str]:
        if any(node.name == self.data["node_id"] and node.reason for node in view.nodes):
            raise Declined("Someone else has taken the node out of service.")
        return ["scontrol", "update", f"NodeName={plain(self.data['node_id'])}", "State=DRAIN", f"Reason={MARK} sick"]


class Undrain(Write):
    def shows(self, view: View) -> bool:
        return not any(node.name == self.data["node_id"] and is_cordoned(node) for node in view.nodes)

    def prepare(self, view: FreshView) -> Sequence[str]:
        return ["scontrol", "update", f"NodeName={plain(self.data['node_id'])}", "State=UNDRAIN"]


class SetWeight(Write):
    def shows(self, view: View) -> bool:
        """A node that is gone has nothing to put back."""
        weight = self._weight(view)
        return weight == self.data["weight"] or (weight is None and bool(view.nodes) and "restores" in self.data)

    def prepare(self, view: FreshView) -> Sequence[str]:
        if (weight := self._weight(view)) is None:
            raise Declined("Slurm does not list the node.")
        self.notes.found_weights.setdefault(self.data["node_id"], weight)
        return ["scontrol", "update", f"NodeName={plain(self.data['node_id'])}", f"Weight={int(self.data['weight'])}"]

    def confirmed(self) -> None:
        if "restores" in self.data:
            self.notes.found_weights.pop(self.data["node_id"], None)

    def _weight(self, view: View) -> int | None:
        return next((node.weight for node in view.nodes if node.name == self.data["node_id"]), None)
